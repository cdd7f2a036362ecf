/* Provides: __builtin_bswap16 __builtin_bswap32 __builtin_bswap64 */
#include <stdint.h>

static uint16_t swap_16(uint16_t value)
{
    return value << 8 | value >> 8;
}

static uint32_t swap_32(uint32_t value)
{
    return (uint32_t)swap_16((uint16_t)value) << 16 | swap_16((uint16_t)(value >> 16));
}

uint16_t __builtin_bswap16(uint16_t value)
{
    return swap_16(value);
}

uint32_t __builtin_bswap32(uint32_t value)
{
    return swap_32(value);
}

uint64_t __builtin_bswap64(uint64_t value)
{
    return (uint64_t)swap_32((uint32_t)value) << 32 | swap_32((uint32_t)(value >> 32));
}
