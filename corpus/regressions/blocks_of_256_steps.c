/* Fills and copies whose loops run exactly 256 times, so that a byte's count is 0, and their neighbours. */
#include <stdint.h>

static volatile uint8_t last = 254;

#define CHECK(name, size)                                 \
    __attribute__((noinline)) static int name(void)       \
    {                                                     \
        struct { uint8_t bytes[size]; } a = { { 0 } }, b; \
        a.bytes[last] = 7;                                \
        b = a;                                            \
        a.bytes[last - 1] = 1;                            \
        uint8_t sum = 0;                                  \
        for (uint16_t i = 0; i < size; i++)               \
            sum += b.bytes[i] + a.bytes[i];               \
        return sum != 15;                                 \
    }

CHECK(below, 255)
CHECK(exact, 256)
CHECK(above, 257)

int main(void) { return below() | exact() << 1 | above() << 2; }
