/* Provides: fma fmaf fmal */
#include <takt/wide.h>

#define OF_X_Y_Z(type, name) type name(type x, type y, type z)

/* Whatever is shifted out stays in the lowest bit. */
static uint64_t shifted_right(uint64_t value, int16_t count)
{
    for (; count > 0 && value > 1; count--)
        value = value >> 1 | (value & 1);
    return value;
}

static float fused(float x, float y, float z)
{
    Wide a = widened(x), b = widened(y), c = widened(z);
    if (is_infinite(a) || is_infinite(b) || a.significand == 0 || b.significand == 0)
        return x * y + z;
    if (is_infinite(c))
        return z;
    /* Both terms are exact, with 60 fraction bits. */
    uint64_t first = (uint64_t)(a.significand >> 1) * (b.significand >> 1), second = (uint64_t)c.significand << 29;
    int16_t exponent = a.exponent + b.exponent;
    uint8_t sign = a.sign ^ b.sign;
    first = shifted_right(first, c.exponent - exponent);
    second = shifted_right(second, exponent - c.exponent);
    if (exponent < c.exponent)
        exponent = c.exponent;
    if (sign == c.sign) {
        first += second;
    } else if (first > second) {
        first -= second;
    } else {
        sign = first == second ? 0 : c.sign;
        first = second - first;
    }
    return float_of(__takt_float_scale(sign, exponent - 60, first));
}

TWINS(OF_X_Y_Z, fma, fused(x, y, z))
