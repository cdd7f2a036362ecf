/* Provides: __takt_classify __takt_less_or_greater __takt_unordered __builtin_isnan __builtin_isnanf __builtin_isnanl __builtin_isinf __builtin_isinff __builtin_isinfl __builtin_signbit __builtin_signbitf __builtin_signbitl __builtin_isfinite __builtin_isnormal */
#include <takt/float_bits.h>
#include <takt/twins.h>

#define TEST(name, value) \
    int name(float x) { return value; } \
    int name##f(float x) { return value; } \
    int name##l(long double x) { return value; }

TEST(__builtin_isnan, IS_NAN(bits_of(x)))
TEST(__builtin_isinf, MAGNITUDE(bits_of(x)) == INFINITY_BITS)
TEST(__builtin_signbit, SIGN(bits_of(x)) != 0)

int __builtin_isfinite(float x)
{
    return EXPONENT(bits_of(x)) != SPECIAL_EXPONENT;
}

int __builtin_isnormal(float x)
{
    return IS_ORDINARY(EXPONENT(bits_of(x)));
}

int __takt_classify(float x)
{
    uint32_t magnitude = MAGNITUDE(bits_of(x));
    if (magnitude >= INFINITY_BITS)
        return magnitude == INFINITY_BITS ? FP_INFINITE : FP_NAN;
    return magnitude >= HIDDEN_BIT ? FP_NORMAL : magnitude != 0 ? FP_SUBNORMAL : FP_ZERO;
}

int __takt_less_or_greater(float x, float y)
{
    return x < y || y < x;
}

int __takt_unordered(float x, float y)
{
    return IS_NAN(bits_of(x)) || IS_NAN(bits_of(y));
}
