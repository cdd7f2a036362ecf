/* Provides: __takt_float_from_i32 __takt_float_from_u32 __takt_float_to_i32 __takt_float_to_u32 */
#include <takt/float_bits.h>

uint32_t __takt_float_from_u32(uint32_t integer)
{
    return __takt_float_normalise(0, INTEGER_EXPONENT, integer);
}

uint32_t __takt_float_from_i32(int32_t integer)
{
    uint32_t bits = (uint32_t)integer;
    return __takt_float_normalise(SIGN(bits), INTEGER_EXPONENT, integer < 0 ? -bits : bits);
}

/* Negative values wrap, so this serves both signednesses. */
uint32_t __takt_float_to_u32(uint32_t bits)
{
    uint8_t shift = INTEGER_EXPONENT - EXPONENT(bits);
    if (shift >= 32)
        return EXPONENT(bits) < BIAS ? 0 : SIGN_BIT;
    uint32_t integer = bits << 8 | LEADING_BIT;
    for (; shift >= 8; shift -= 8)
        integer >>= 8;
    for (; shift != 0; shift--)
        integer >>= 1;
    return bits & SIGN_BIT ? -integer : integer;
}

int32_t __takt_float_to_i32(uint32_t bits)
{
    return (int32_t)__takt_float_to_u32(bits);
}
