/* Recursion deeper than the 8051's internal RAM could hold, with a local whose address is passed down. */
#include <stdint.h>

static volatile uint8_t depth = 140;

static uint16_t descend(uint8_t level, const uint8_t *above)
{
    uint8_t here = *above + 1;
    if (level == 0)
        return here;
    return (descend(level - 1, &here) ^ level) + here;
}

int main(void)
{
    uint8_t start = 0;
    uint16_t expected = depth + 1;
    for (uint8_t level = 1; level <= depth; level++)
        expected = (expected ^ level) + (depth + 1 - level);
    return descend(depth, &start) != expected;
}
