/* A test that seldom holds is stored, and a recursive function with a variable-length array spills its frame's base. */
#include <stdint.h>

static volatile uint16_t input = 3;
static uint32_t flag;

__attribute__((noinline)) static uint16_t fetch(void) { return input; }

static uint64_t nest(uint8_t depth, uint64_t seed)
{
    uint64_t total = 0;
    if (depth == 0) return seed;
    for (uint64_t turn = 0; turn < 2; turn++) {
        uint64_t cells[fetch()];
        for (uint8_t i = 0; i < 3; i++) cells[i] = seed + turn + i;
        total += cells[fetch() - 1];
    }
    return nest(depth - 1, total) + 1;
}

int main(void)
{
    flag = fetch() >= 1u;
    if (input != 3 || flag != 1) return 1;
    return nest(2, input) != 29;
}
