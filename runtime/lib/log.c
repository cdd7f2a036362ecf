/* Provides: __takt_wide_binary_logarithm log logf logl log2 log2f log2l log10 log10f log10l log1p log1pf log1pl asinh asinhf asinhl acosh acoshf acoshl atanh atanhf atanhl */
#include <takt/wide.h>

#define ROOT_TWO_SIGNIFICAND 0xB504F334
#define WIDE_LOG10_2 WIDE(0x9A209A85, -2)

/* A Chebyshev fit of `log2(1 - x) / -x` for `1 - x` within a factor of sqrt(2) of 1, within 2^-32. */
static const uint32_t slope[] = {
    0x0ACC468C, 0x13A56A45, 0x14204357, 0x14643597, 0x16EB1658, 0x1A609000,
    0x1EC8CCBD, 0x24EEED27, 0x2E2A8718, 0x3D8E136B, 0x5C551D9E, 0xB8AA3B2A,
};

/* `log2(1 + x)`. */
static Wide logarithm_near_one(Wide x)
{
    return product(x, POLYNOMIAL(slope, negated(x)));
}

Wide binary_logarithm(Wide x)
{
    if (x.significand == 0)
        return negated(WIDE_INFINITY);
    if (x.sign)
        return WIDE_NAN;
    if (is_infinite(x))
        return x;
    int16_t nearest = x.exponent + (x.significand >= ROOT_TWO_SIGNIFICAND);
    return sum(whole(nearest), logarithm_near_one(difference(scaled(x, -nearest), WIDE_ONE)));
}

static Wide natural_logarithm(Wide x)
{
    return is_negative(x) ? WIDE_NAN : product(binary_logarithm(x), WIDE_LN_2);
}

static Wide decimal_logarithm(Wide x)
{
    return is_negative(x) ? WIDE_NAN : product(binary_logarithm(x), WIDE_LOG10_2);
}

static Wide logarithm_of_one_plus(Wide x)
{
    return x.exponent < -2 ? product(logarithm_near_one(x), WIDE_LN_2) : natural_logarithm(sum(x, WIDE_ONE));
}

static Wide area_sine(Wide x)
{
    Wide square = product(x, x);
    Wide excess = quotient(square, sum(square_root(sum(square, WIDE_ONE)), WIDE_ONE));
    return with_sign(x.sign, logarithm_of_one_plus(sum(with_sign(0, x), excess)));
}

static Wide area_cosine(Wide x)
{
    Wide excess = difference(x, WIDE_ONE);
    if (excess.sign)
        return WIDE_NAN;
    return logarithm_of_one_plus(sum(excess, square_root(product(excess, sum(x, WIDE_ONE)))));
}

static Wide area_tangent(Wide x)
{
    Wide size = with_sign(0, x), gap = difference(WIDE_ONE, size);
    if (gap.sign)
        return WIDE_NAN;
    return with_sign(x.sign, scaled(logarithm_of_one_plus(quotient(scaled(size, 1), gap)), -1));
}

FROM_WIDE(log, natural_logarithm)
FROM_WIDE(log2, binary_logarithm)
FROM_WIDE(log10, decimal_logarithm)
FROM_WIDE(log1p, logarithm_of_one_plus)
FROM_WIDE(asinh, area_sine)
FROM_WIDE(acosh, area_cosine)
FROM_WIDE(atanh, area_tangent)
