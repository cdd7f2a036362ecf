/* Provides: floor floorf floorl ceil ceilf ceill trunc truncf truncl round roundf roundl rint rintf rintl nearbyint nearbyintf nearbyintl lround lroundf lroundl llround llroundf llroundl lrint lrintf lrintl llrint llrintf llrintl modf modff modfl */
#include <takt/float_bits.h>
#include <takt/twins.h>

#define HALF_BITS (ONE_BITS - HIDDEN_BIT)
#define LONG_OF_X(type, name) long name(type x)
#define LONG_LONG_OF_X(type, name) long long name(type x)
#define OF_X_AND_WHOLE(type, name) type name(type x, type *whole)

typedef enum { DOWN, UP, TOWARD_ZERO, NEAREST_AWAY, NEAREST_EVEN } Direction;

static float rounded(float x, Direction direction)
{
    uint32_t bits = bits_of(x);
    uint8_t exponent = EXPONENT(bits);
    if (exponent >= BIAS + 23)
        return x;
    _Bool outward = direction == (bits & SIGN_BIT ? DOWN : UP);
    if (exponent < BIAS) {
        uint32_t magnitude = MAGNITUDE(bits);
        if (direction >= NEAREST_AWAY)
            outward = magnitude >= HALF_BITS + (direction == NEAREST_EVEN);
        return float_of((bits & SIGN_BIT) | (outward && magnitude != 0 ? ONE_BITS : 0));
    }
    uint32_t fraction = FRACTION_BITS;
    uint8_t count = exponent - BIAS;
    for (; count >= 8; count -= 8)
        fraction >>= 8;
    for (; count != 0; count--)
        fraction >>= 1;
    /* A carry runs on into the exponent. From 1 to 2, the exponent's lowest bit stands in for the odd units. */
    if (outward)
        bits += fraction;
    else if (direction >= NEAREST_AWAY)
        bits += fraction / 2 + (direction == NEAREST_AWAY || (bits & (fraction + 1)));
    return float_of(bits & ~fraction);
}

static float fraction_of(float x, float whole)
{
    uint32_t bits = bits_of(x);
    return float_of((bits & SIGN_BIT) | (MAGNITUDE(bits) == INFINITY_BITS ? 0 : bits_of(x - whole)));
}

TWINS(OF_X, floor, rounded(x, DOWN))
TWINS(OF_X, ceil, rounded(x, UP))
TWINS(OF_X, trunc, rounded(x, TOWARD_ZERO))
TWINS(OF_X, round, rounded(x, NEAREST_AWAY))
TWINS(OF_X, rint, rounded(x, NEAREST_EVEN))
TWINS(OF_X, nearbyint, rounded(x, NEAREST_EVEN))
TWINS(LONG_OF_X, lround, (long)rounded(x, NEAREST_AWAY))
TWINS(LONG_OF_X, lrint, (long)rounded(x, NEAREST_EVEN))
TWINS(LONG_LONG_OF_X, llround, (long long)rounded(x, NEAREST_AWAY))
TWINS(LONG_LONG_OF_X, llrint, (long long)rounded(x, NEAREST_EVEN))
TWINS(OF_X_AND_WHOLE, modf, fraction_of(x, *whole = rounded(x, TOWARD_ZERO)))
