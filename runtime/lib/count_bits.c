/* Provides: __builtin_clz __builtin_clzl __builtin_clzll __builtin_ctz __builtin_ctzl __builtin_ctzll __builtin_clrsb __builtin_clrsbl __builtin_clrsbll __builtin_ffs __builtin_ffsl __builtin_ffsll __builtin_popcount __builtin_popcountl __builtin_popcountll __builtin_parity __builtin_parityl __builtin_parityll */
#include <stdint.h>

/* Each width is made from two halves. A count of zeros in 0 is the width. */
#define FROM_HALVES(bits, half) \
    static uint8_t leading_zeros_##bits(uint##bits##_t value) \
    { \
        uint##half##_t part = (uint##half##_t)(value >> half); \
        uint8_t skipped = 0; \
        if (part == 0) { \
            part = (uint##half##_t)value; \
            skipped = half; \
        } \
        return skipped + leading_zeros_##half(part); \
    } \
    static uint8_t trailing_zeros_##bits(uint##bits##_t value) \
    { \
        uint##half##_t part = (uint##half##_t)value; \
        uint8_t skipped = 0; \
        if (part == 0) { \
            part = (uint##half##_t)(value >> half); \
            skipped = half; \
        } \
        return skipped + trailing_zeros_##half(part); \
    } \
    static uint8_t ones_##bits(uint##bits##_t value) \
    { \
        return ones_##half((uint##half##_t)value) + ones_##half((uint##half##_t)(value >> half)); \
    } \
    static uint8_t parity_##bits(uint##bits##_t value) \
    { \
        return parity_##half((uint##half##_t)(value ^ value >> half)); \
    }

#define BUILTINS(suffix, bits) \
    int __builtin_clz##suffix(uint##bits##_t value) { return leading_zeros_##bits(value); } \
    int __builtin_ctz##suffix(uint##bits##_t value) { return trailing_zeros_##bits(value); } \
    int __builtin_clrsb##suffix(int##bits##_t value) { return leading_zeros_##bits(value < 0 ? ~value : value) - 1; } \
    int __builtin_ffs##suffix(int##bits##_t value) { return value != 0 ? trailing_zeros_##bits(value) + 1 : 0; } \
    int __builtin_popcount##suffix(uint##bits##_t value) { return ones_##bits(value); } \
    int __builtin_parity##suffix(uint##bits##_t value) { return parity_##bits(value); }

static uint8_t leading_zeros_8(uint8_t value)
{
    uint8_t count = 8;
    for (; value != 0; value >>= 1)
        count--;
    return count;
}

static uint8_t trailing_zeros_8(uint8_t value)
{
    uint8_t count = 8;
    for (; value != 0; value <<= 1)
        count--;
    return count;
}

static uint8_t ones_8(uint8_t value)
{
    value -= value >> 1 & 0x55;
    value = (value & 0x33) + (value >> 2 & 0x33);
    return (value + (value >> 4)) & 0x0F;
}

static uint8_t parity_8(uint8_t value)
{
    value ^= value >> 4;
    value ^= value >> 2;
    return (value ^ value >> 1) & 1;
}

FROM_HALVES(16, 8)
FROM_HALVES(32, 16)
FROM_HALVES(64, 32)
BUILTINS(, 16)
BUILTINS(l, 32)
BUILTINS(ll, 64)
