/* Loops that only shift and mix bits may become tables. Each is compared with a twin whose count is not constant. */
#include <stdint.h>

static volatile uint8_t eight = 8;

#define BOTH(name, type, start, step)                                  \
    static type name(type state, uint8_t byte)                         \
    {                                                                  \
        start;                                                         \
        for (uint8_t i = 0; i < 8; i++) { step; }                      \
        return state;                                                  \
    }                                                                  \
    static type name##_twin(type state, uint8_t byte)                  \
    {                                                                  \
        start;                                                         \
        for (uint8_t i = 0; i < eight; i++) { step; }                  \
        return state;                                                  \
    }

BOTH(forward, uint16_t, state ^= (uint16_t)byte << 8, state = state & 0x8000 ? state << 1 ^ 0x1021 : state << 1)
BOTH(masked, uint32_t, state ^= byte, state = state >> 1 ^ (0xEDB88320UL & -(state & 1)))
BOTH(serial, uint8_t, , uint8_t mix = (state ^ byte) & 1; state >>= 1; if (mix) state ^= 0x8C; byte >>= 1)
BOTH(reverse, uint8_t, , state <<= 1; if (!(byte & 1)) state |= 1; byte >>= 1)
BOTH(counts, uint8_t, , if (byte & 1) state++; byte >>= 1)

#define AGREE(name, type) (name((type)x, n) == name##_twin((type)x, n))

int main(void)
{
    uint32_t x = eight;

    for (uint8_t n = 0; n < 200; n++) {
        x = x * 69069UL + 12345;
        if (!AGREE(forward, uint16_t) || !AGREE(masked, uint32_t) || !AGREE(serial, uint8_t))
            return 1;
        if (!AGREE(reverse, uint8_t) || !AGREE(counts, uint8_t))
            return 2;
    }
    return 0;
}
