/* More values live across a recursive call, and through a loop before it, than there are registers. */
#include <stdint.h>

static volatile uint32_t sink;
static uint32_t table[3] = {5, 6, 7};

__attribute__((noinline)) static void note(uint32_t value) { sink = sink * 3 + value; }

static uint32_t descend(uint8_t depth, uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e, uint32_t f)
{
    uint32_t inner;
    if (depth == 0) return a;
    for (uint32_t *p = table, *end = table + (sink & 1) + 2; p != end; p++) {
        *p += a * b;
        note(*p ^ c);
    }
    inner = descend(depth - 1, b + 1, c + 2, d + 3, e + 4, f + 5, a + 6);
    return inner + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f;
}

static uint32_t (*volatile start)(uint8_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t) = descend;

int main(void)
{
    return start(3, 0x10000001, 0x02000002, 0x00300003, 0x00040004, 0x00005005, 0x00000606) != 0xD34C1BF6UL;
}
