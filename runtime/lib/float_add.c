/* Provides: __takt_float_add __takt_float_subtract */
#include <takt/float_bits.h>

uint32_t __takt_float_add(uint32_t a, uint32_t b)
{
    /* From here on `a` is the larger, and gives the sign. */
    if (MAGNITUDE(a) < MAGNITUDE(b)) {
        uint32_t larger = b;
        b = a;
        a = larger;
    }
    uint8_t sign = SIGN(a), subtracts = SIGN(a ^ b);
    uint8_t exponent = EXPONENT(a), small_exponent = EXPONENT(b);
    uint32_t large = a << 8, small = b << 8;
    if (exponent == SPECIAL_EXPONENT) {
        if (large << 1 != 0 || (subtracts && small_exponent == SPECIAL_EXPONENT))
            return NAN_BITS;
        return SIGNED_INFINITY(sign);
    }
    if (small_exponent != 0) {
        small |= LEADING_BIT;
        large |= LEADING_BIT;
    } else {
        small_exponent = 1;
        if (exponent != 0)
            large |= LEADING_BIT;
        else
            exponent = 1;
    }

    uint8_t gap = exponent - small_exponent;
    if (gap < 26) {
        /* Bits first: they move into the empty lowest byte, so only whole bytes are ever lost. */
        for (uint8_t count = gap & 7; count != 0; count--)
            small >>= 1;
        for (; gap >= 8; gap -= 8) {
            uint8_t lost = (uint8_t)small;
            small >>= 8;
            if (lost != 0)
                small |= 1;
        }
        if (subtracts) {
            large -= small;
            if (!(large & LEADING_BIT))
                return large == 0 ? 0 : __takt_float_normalise(sign, exponent, large);
        } else {
            large += small;
            if (large < small) {
                if (++exponent == SPECIAL_EXPONENT)
                    return SIGNED_INFINITY(sign);
                large = large >> 1 | (large & 1) | LEADING_BIT;
            }
        }
    }
    return __takt_float_round(sign, exponent, large);
}

uint32_t __takt_float_subtract(uint32_t a, uint32_t b)
{
    return __takt_float_add(a, b ^ SIGN_BIT);
}
