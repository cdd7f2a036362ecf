/* Provides: __takt_wide_power_of_two exp expf expl exp2 exp2f exp2l expm1 expm1f expm1l sinh sinhf sinhl cosh coshf coshl tanh tanhf tanhl */
#include <takt/wide.h>

/* A Chebyshev fit of `(2^x - 1) / x` for `|x|` up to 1/2, within 2^-32. */
static const uint32_t growth[] = { 0x8053, 0x51100, 0x2BB0F4, 0x13B2A1B, 0x71AC236, 0x1EBFBE04, 0x58B90BFC };

static Wide small_power_minus_one(Wide x)
{
    return product(x, POLYNOMIAL(growth, x));
}

Wide power_of_two(Wide x)
{
    if (x.exponent >= 10)
        return POWER_OF_TWO(x.sign ? -WIDE_INFINITE_EXPONENT : WIDE_INFINITE_EXPONENT);
    int16_t nearest = 0;
    if (x.exponent >= -1) {
        nearest = (int16_t)((((uint16_t)(x.significand >> 16) >> (14 - x.exponent)) + 1) >> 1);
        if (x.sign)
            nearest = -nearest;
        x = difference(x, whole(nearest));
    }
    return scaled(sum(WIDE_ONE, small_power_minus_one(x)), nearest);
}

static Wide exponential(Wide x)
{
    return power_of_two(product(x, WIDE_LOG2_E));
}

static Wide exponential_minus_one(Wide x)
{
    x = product(x, WIDE_LOG2_E);
    return x.exponent < -1 ? small_power_minus_one(x) : difference(power_of_two(x), WIDE_ONE);
}

static Wide hyperbolic_sine(Wide x)
{
    Wide gain = exponential_minus_one(with_sign(0, x));
    return with_sign(x.sign, scaled(sum(gain, quotient(gain, sum(gain, WIDE_ONE))), -1));
}

static Wide hyperbolic_cosine(Wide x)
{
    Wide power = exponential(x);
    return scaled(sum(power, quotient(WIDE_ONE, power)), -1);
}

static Wide hyperbolic_tangent(Wide x)
{
    Wide gain = exponential_minus_one(scaled(with_sign(0, x), 1));
    return with_sign(x.sign, quotient(gain, sum(gain, WIDE_TWO)));
}

FROM_WIDE(exp, exponential)
FROM_WIDE(exp2, power_of_two)
FROM_WIDE(expm1, exponential_minus_one)
FROM_WIDE(sinh, hyperbolic_sine)
FROM_WIDE(cosh, hyperbolic_cosine)
FROM_WIDE(tanh, hyperbolic_tangent)
