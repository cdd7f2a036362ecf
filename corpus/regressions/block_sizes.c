/* Copies and fills of constant sizes around each loop's limits, between every kind of memory. */
#include <stdint.h>
#include <string.h>

static volatile uint8_t seed = 7;
static const uint8_t constant[40] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, [32] = 33, 34, [39] = 40 };
static uint8_t small[41], large[1100];

struct block { uint8_t bytes[261]; };

static __attribute__((noinline)) uint16_t total(const uint8_t *p, uint16_t size)
{
    uint16_t sum = 0;
    while (size--)
        sum += *p++;
    return sum;
}

#define ROUND_TRIP(n, size) \
    memset(small, seed, sizeof small); \
    memset(large, 0, 45); \
    memcpy(small, constant, size); \
    memcpy(large + 1, small, size); \
    if (small[size] != 7 || large[size + 1] != 0 || total(large, 45) != total(constant, size)) return n;

int main(void)
{
    ROUND_TRIP(1, 3) ROUND_TRIP(2, 9) ROUND_TRIP(3, 33) ROUND_TRIP(4, 40)
    memset(large, seed, 1031);
    if (total(large, sizeof large) != 7 * 1031) return 5;
    memcpy(large, constant, 40);
    *(struct block *)(large + 830) = *(struct block *)large;
    return total(large + 830, 270) == 162 + 7 * 221 ? 0 : 6;
}
