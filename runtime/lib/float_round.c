/* Provides: __takt_float_round __takt_float_normalise __takt_float_fit */
#include <takt/float_bits.h>

uint32_t __takt_float_round(uint8_t sign, uint8_t exponent, uint32_t significand)
{
    uint8_t dropped = (uint8_t)significand;
    /* The leading bit lands on the exponent's lowest bit, so a subnormal gets exponent 0 by itself. */
    uint32_t bits = (uint32_t)(uint8_t)(sign | exponent >> 1) << 24 | significand >> 8;
    if (!(exponent & 1))
        bits &= ~HIDDEN_BIT;
    if (dropped & 0x80) {
        /* A carry out of the fraction raises the exponent, up to infinity. */
        bits++;
        if (dropped == 0x80)
            bits &= ~1ul;
    }
    return bits;
}

uint32_t __takt_float_normalise(uint8_t sign, uint8_t exponent, uint32_t significand)
{
    while ((uint8_t)(significand >> 24) == 0) {
        if (significand == 0)
            return SIGNED_ZERO(sign);
        if (exponent <= 8)
            break;
        significand <<= 8;
        exponent -= 8;
    }
    while (!(significand & LEADING_BIT) && exponent != 1) {
        significand <<= 1;
        exponent--;
    }
    return __takt_float_round(sign, exponent, significand);
}

uint32_t __takt_float_fit(uint8_t sign, int16_t exponent, uint32_t significand)
{
    if ((uint8_t)((uint16_t)exponent >> 8) != 0 || !IS_ORDINARY((uint8_t)exponent)) {
        if (exponent > 0)
            return SIGNED_INFINITY(sign);
        if (exponent < -24)
            return SIGNED_ZERO(sign);
        do
            significand = significand >> 1 | (significand & 1);
        while ((uint8_t)++exponent != 1);
    }
    return __takt_float_round(sign, (uint8_t)exponent, significand);
}
