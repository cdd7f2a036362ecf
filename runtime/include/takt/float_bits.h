/* The bits of a float, for the library's own use.
 *
 * An unpacked value is `significand * 2^(exponent - 158)`: the exponent keeps its bias of 127, the leading one is
 * bit 31, and the lowest byte holds what rounding will drop. Whatever is lost below that is or-ed into bit 0.
 * A sign is the top bit of a byte. */
#ifndef __TAKT_PRIVATE_FLOAT_BITS_H
#define __TAKT_PRIVATE_FLOAT_BITS_H

#include <stdint.h>

#define SIGN_BIT 0x80000000u
#define MAGNITUDE_BITS 0x7FFFFFFFu
#define FRACTION_BITS 0x7FFFFFul
#define HIDDEN_BIT 0x800000ul
#define LEADING_BIT 0x80000000u
#define INFINITY_BITS 0x7F800000ul
#define QUIET_BIT 0x400000ul
#define NAN_BITS (INFINITY_BITS | QUIET_BIT)
#define ONE_BITS 0x3F800000ul

#define BIAS 127
/* The exponent at which an unpacked significand is an integer. */
#define INTEGER_EXPONENT 158
/* The exponent of infinities and NaNs. */
#define SPECIAL_EXPONENT 255

#define SIGN(bits) ((uint8_t)((uint8_t)((bits) >> 24) & 0x80))
#define EXPONENT(bits) ((uint8_t)((bits) >> 23))
#define MAGNITUDE(bits) (MAGNITUDE_BITS & (bits))
#define SIGNED_ZERO(sign) ((uint32_t)(sign) << 24)
#define SIGNED_INFINITY(sign) (SIGNED_ZERO(sign) | INFINITY_BITS)
#define IS_NAN(bits) (MAGNITUDE(bits) > INFINITY_BITS)
/* False for the exponents of zeros, subnormals, infinities and NaNs. */
#define IS_ORDINARY(exponent) ((uint8_t)((exponent) + 1) >= 2)

static inline uint32_t bits_of(float value)
{
    union { float value; uint32_t bits; } both;
    both.value = value;
    return both.bits;
}

static inline float float_of(uint32_t bits)
{
    union { float value; uint32_t bits; } both;
    both.bits = bits;
    return both.value;
}

/* Each rounds to nearest even and packs. The later ones ask less of their arguments. */

/* The exponent is 1 to 254. The leading bit is set, unless the exponent is 1. */
uint32_t __takt_float_round(uint8_t sign, uint8_t exponent, uint32_t significand);
/* The exponent is 1 to 254, and the significand is anything. */
uint32_t __takt_float_normalise(uint8_t sign, uint8_t exponent, uint32_t significand);
/* The leading bit is set, and the exponent is anything. */
uint32_t __takt_float_fit(uint8_t sign, int16_t exponent, uint32_t significand);
/* The float nearest to `integer * 2^power`. */
uint32_t __takt_float_scale(uint8_t sign, int16_t power, uint64_t integer);

#endif
