/* An argument is loaded through a pointer while both of the 8051's pointer registers hold other arguments. */
#include <stdint.h>

static volatile uint8_t one = 1;
static uint8_t left[4] = { 1, 2, 3, 4 }, right[4] = { 5, 6, 7, 8 };

static __attribute__((noinline)) void scale(uint8_t *target, const uint8_t *source, uint8_t factor)
{
    *target += *source * factor;
}

int main(void)
{
    for (uint8_t i = 0; i < 3 * one; i++) {
        scale(left + i, right + i, right[i + one]);
        scale(right + i, left + i, left[i + one]);
    }
    return left[0] == 31 && right[0] == 67 && left[2] == 59 && right[2] == 243 ? 0 : 1;
}
