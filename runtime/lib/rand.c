/* Provides: rand srand */
#include <stdint.h>
#include <stdlib.h>

static uint32_t state = 1;

/* A linear congruential generator of period 2^32. Its low bits are weak, so they stay hidden. */
int rand(void)
{
    state = state * 1103515245 + 12345;
    return (int)(state >> 16) & RAND_MAX;
}

void srand(unsigned seed)
{
    state = seed;
}
