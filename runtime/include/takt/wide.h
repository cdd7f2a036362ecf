/* Numbers with 32 significant bits and a wide exponent, in which <math.h> does its work. The eight spare bits absorb
 * the rounding errors of a plain formula, and no step of one overflows. */
#ifndef __TAKT_PRIVATE_WIDE_H
#define __TAKT_PRIVATE_WIDE_H

#include <takt/float_bits.h>
#include <takt/twins.h>

/* The value is `significand * 2^(exponent - 31)`. The leading bit is set, unless the value is zero. */
typedef struct {
    uint32_t significand;
    int16_t exponent;
    uint8_t sign;
} Wide;

/* Infinity is just a number far beyond every float, so most formulas need no case for it. */
#define WIDE_INFINITE_EXPONENT 1000
#define WIDE_ZERO_EXPONENT (-4000)
/* Only for final results: arithmetic does not carry a NaN. */
#define WIDE_NAN_EXPONENT INT16_MAX

#define WIDE(significand, exponent) ((Wide){ significand, exponent, 0 })
#define POWER_OF_TWO(exponent) WIDE(LEADING_BIT, exponent)
#define WIDE_ONE POWER_OF_TWO(0)
#define WIDE_TWO POWER_OF_TWO(1)
#define WIDE_INFINITY POWER_OF_TWO(WIDE_INFINITE_EXPONENT)
#define WIDE_NAN POWER_OF_TWO(WIDE_NAN_EXPONENT)
#define WIDE_PI WIDE(0xC90FDAA2, 1)
#define WIDE_LN_2 WIDE(0xB17217F8, -1)
#define WIDE_LOG2_E WIDE(0xB8AA3B29, 0)

#define normalised __takt_wide_normalised
#define widened __takt_wide_widened
#define narrowed __takt_wide_narrowed
#define sum __takt_wide_sum
#define product __takt_wide_product
#define quotient __takt_wide_quotient
#define polynomial __takt_wide_polynomial
#define square_root __takt_wide_square_root
#define power_of_two __takt_wide_power_of_two
#define binary_logarithm __takt_wide_binary_logarithm

Wide normalised(uint8_t sign, int16_t exponent, uint32_t significand);
Wide widened(float);
float narrowed(Wide);
Wide sum(Wide, Wide);
Wide product(Wide, Wide);
/* A zero divisor gives an infinity. */
Wide quotient(Wide, Wide);
/* The coefficients have 31 fraction bits and start at the highest power. `|x|` is below 1, and Horner's partial sums
 * are from 0 to below 2. */
Wide polynomial(const uint32_t *coefficients, uint8_t count, Wide x);
#define POLYNOMIAL(coefficients, x) polynomial(coefficients, sizeof(coefficients) / sizeof(uint32_t), x)

/* These two give a NaN for a negative argument. */
Wide square_root(Wide);
Wide binary_logarithm(Wide);
Wide power_of_two(Wide);

static inline Wide with_sign(uint8_t sign, Wide x)
{
    x.sign = sign;
    return x;
}

static inline Wide negated(Wide x)
{
    return with_sign(x.sign ^ 0x80, x);
}

static inline Wide difference(Wide a, Wide b)
{
    return sum(a, negated(b));
}

/* `x * 2^power`. */
static inline Wide scaled(Wide x, int16_t power)
{
    x.exponent += power;
    return x;
}

static inline Wide whole(int16_t integer)
{
    return normalised(integer < 0 ? 0x80 : 0, 15, (uint32_t)(uint16_t)(integer < 0 ? -integer : integer) << 16);
}

static inline _Bool is_negative(Wide x)
{
    return x.sign != 0 && x.significand != 0;
}

static inline _Bool is_infinite(Wide x)
{
    return x.exponent >= WIDE_INFINITE_EXPONENT;
}

/* Defines a function of <math.h> from one on wide numbers, which never sees a NaN. */
#define FROM_WIDE(name, function) \
    static float name##_of(float x) \
    { \
        return IS_NAN(bits_of(x)) ? x : narrowed(function(widened(x))); \
    } \
    TWINS(OF_X, name, name##_of(x))

#endif
