/* More values live across a recursive call than there are registers, so some are both saved and spilled. */
#include <stdint.h>

static volatile uint8_t levels = 3;
static volatile uint32_t seen;

__attribute__((noinline)) static void see(uint32_t value) { seen = seen * 3 + value; }

__attribute__((noinline)) static void descend(uint8_t depth, uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e,
                                              uint32_t f, uint32_t g, uint32_t h)
{
    if (depth == 0)
        return;
    descend(depth - 1, h + 0x01010101, a, b, c, d, e, f, g);
    see(a), see(b), see(c), see(d), see(e), see(f), see(g), see(h);
}

int main(void)
{
    uint32_t rows[3][8];
    for (uint8_t column = 0; column < 8; column++)
        rows[0][column] = 0x10203041UL * (column + levels);
    for (uint8_t row = 1; row < 3; row++)
        for (uint8_t column = 0; column < 8; column++)
            rows[row][column] = column ? rows[row - 1][column - 1] : rows[row - 1][7] + 0x01010101;
    uint32_t expected = 0;
    for (uint8_t row = 3; row--;)
        for (uint8_t column = 0; column < 8; column++)
            expected = expected * 3 + rows[row][column];

    const uint32_t *first = rows[0];
    descend(levels, first[0], first[1], first[2], first[3], first[4], first[5], first[6], first[7]);
    return seen != expected;
}
