/* Provides: pow powf powl cbrt cbrtf cbrtl */
#include <takt/wide.h>

#define WIDE_THIRD WIDE(0xAAAAAAAB, -2)

static Wide power_of_magnitude(Wide x, Wide y)
{
    return power_of_two(product(y, binary_logarithm(with_sign(0, x))));
}

static float power(float x, float y)
{
    if (bits_of(x) == ONE_BITS || MAGNITUDE(bits_of(y)) == 0)
        return 1.0f;
    if (IS_NAN(bits_of(x)) || IS_NAN(bits_of(y)))
        return NAN;
    Wide base = widened(x), exponent = widened(y);
    /* The exponent's bits from the units down. */
    uint32_t units = exponent.exponent < 0 ? 1 : exponent.exponent < 32 ? exponent.significand << exponent.exponent : 0;
    if (is_negative(base) && !is_infinite(base) && MAGNITUDE(units) != 0)
        return NAN;
    return narrowed(with_sign(units == LEADING_BIT ? base.sign : 0, power_of_magnitude(base, exponent)));
}

static Wide cube_root(Wide x)
{
    return with_sign(x.sign, power_of_magnitude(x, WIDE_THIRD));
}

TWINS(OF_X_Y, pow, power(x, y))
FROM_WIDE(cbrt, cube_root)
