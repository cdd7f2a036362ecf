/* Provides: tgamma tgammaf tgammal lgamma lgammaf lgammal */
#include <takt/wide.h>

/* From 64 on, `tgamma` is out of range and Stirling's formula is exact enough for `lgamma`. */
#define IS_LARGE(x) ((x).exponent >= 6)
#define WIDE_ONE_MINUS_EULER WIDE(0xD8773039, -2)
#define WIDE_LN_ROOT_TWO_PI WIDE(0xEB3F8E43, -1)

/* With the constant above, a Chebyshev fit of `lgamma(2 + z) / z` for `|z|` up to 1/2, within 2^-32. */
static const uint32_t terms[] = {
    0x3B7E7, 0x8512E, 0x1098F6, 0x26DBB6, 0x5EB9C0, 0xF207B8, 0x2A26442, 0x89EFFE3, 0x29469989,
};

/* `tgamma(x)` is `exp(logarithm)` times `factors`, or over them where `divides`. */
typedef struct {
    Wide logarithm, factors;
    _Bool divides;
} Gamma;

/* Steps `x` to within 1/2 of 2. */
static Gamma by_recurrence(Wide x)
{
    Gamma gamma;
    gamma.factors = WIDE_ONE;
    gamma.divides = 0;
    Wide z;
    while ((z = difference(x, WIDE_TWO)).exponent > -1 || (z.exponent == -1 && z.significand != LEADING_BIT)) {
        gamma.divides = z.sign != 0;
        Wide next = sum(x, with_sign(z.sign ^ 0x80, WIDE_ONE));
        gamma.factors = product(gamma.factors, gamma.divides ? x : next);
        x = next;
    }
    gamma.logarithm = product(z, sum(WIDE_ONE_MINUS_EULER, product(z, POLYNOMIAL(terms, negated(z)))));
    return gamma;
}

static Wide natural_logarithm(Wide x)
{
    return product(binary_logarithm(with_sign(0, x)), WIDE_LN_2);
}

/* The bits of a large `x` from the units down. */
static uint32_t units(Wide x)
{
    return x.exponent < 32 ? x.significand << x.exponent : 0;
}

static Wide gamma_function(Wide x)
{
    if (IS_LARGE(x)) {
        if (!x.sign)
            return WIDE_INFINITY;
        return MAGNITUDE(units(x)) == 0 ? WIDE_NAN : normalised(SIGN(~units(x)), 0, 0);
    }
    Gamma gamma = by_recurrence(x);
    if (is_negative(x) && gamma.factors.significand == 0)
        return WIDE_NAN;
    Wide value = power_of_two(product(gamma.logarithm, WIDE_LOG2_E));
    return gamma.divides ? quotient(value, gamma.factors) : product(value, gamma.factors);
}

static Wide logarithm_of_gamma(Wide x)
{
    if (!IS_LARGE(x)) {
        Gamma gamma = by_recurrence(x);
        Wide factors = natural_logarithm(gamma.factors);
        return sum(gamma.logarithm, gamma.divides ? negated(factors) : factors);
    }
    Wide size = with_sign(0, x);
    Wide value = difference(product(difference(size, POWER_OF_TWO(-1)), natural_logarithm(size)), size);
    value = sum(value, sum(WIDE_LN_ROOT_TWO_PI, quotient(WIDE_ONE, product(size, whole(12)))));
    if (!x.sign)
        return value;
    /* Euler's reflection, with the sine taken at the distance to the nearest integer. */
    uint32_t fraction = units(x) << 1;
    if (fraction == 0)
        return WIDE_INFINITY;
    Wide distance = normalised(0, -1, fraction & LEADING_BIT ? -fraction : fraction);
    Wide sine = widened(sinf(narrowed(product(distance, WIDE_PI))));
    return difference(natural_logarithm(quotient(WIDE_PI, product(size, sine))), value);
}

FROM_WIDE(tgamma, gamma_function)
FROM_WIDE(lgamma, logarithm_of_gamma)
