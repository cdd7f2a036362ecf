/* Provides: erf erff erfl erfc erfcf erfcl */
#include <takt/wide.h>

#define WIDE_INVERSE_ROOT_PI WIDE(0x906EBA82, -1)

/* `exp(-x^2) / sqrt(pi)`. */
static Wide bell(Wide x)
{
    return product(power_of_two(product(product(x, negated(x)), WIDE_LOG2_E)), WIDE_INVERSE_ROOT_PI);
}

/* `erf(x)` for `|x|` below 1, as `2 * bell(x)` times the sum of `x * (2 * x^2)^n / (2n + 1)!!`. */
static Wide by_series(Wide x)
{
    Wide step = scaled(product(x, x), 1), total = WIDE_ONE;
    for (uint8_t odd = 25; odd != 1; odd -= 2)
        total = sum(WIDE_ONE, quotient(product(total, step), whole(odd)));
    return scaled(product(product(total, x), bell(x)), 1);
}

/* `erfc(|x|)` for `|x|` of at least 1, by Laplace's continued fraction. */
static Wide by_fraction(Wide x)
{
    Wide size = with_sign(0, x), tail = size;
    for (uint8_t level = x.exponent == 0 ? 64 : 20; level != 0; level--)
        tail = sum(size, quotient(scaled(whole(level), -1), tail));
    return quotient(bell(x), tail);
}

static Wide error_function(Wide x)
{
    return x.exponent < 0 ? by_series(x) : with_sign(x.sign, difference(WIDE_ONE, by_fraction(x)));
}

static Wide complement(Wide x)
{
    return x.exponent < 0 || x.sign ? difference(WIDE_ONE, error_function(x)) : by_fraction(x);
}

FROM_WIDE(erf, error_function)
FROM_WIDE(erfc, complement)
