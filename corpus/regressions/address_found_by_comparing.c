/* An address that is only ever compared can still be rebuilt, bit by bit, and then written through. */
#include <stdint.h>

static int target;
static volatile uintptr_t zero = 0;

int main(void)
{
    uintptr_t found = zero;

    for (uintptr_t bit = (uintptr_t)1 << (8 * sizeof(void *) - 1); bit != 0; bit >>= 1) {
        if ((found | bit) <= (uintptr_t)&target)
            found |= bit;
    }
    target = 1;
    *(int *)found = 2;
    return target != 2;
}
