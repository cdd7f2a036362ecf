/* A program's own function means what its body says, whatever its name. */
#include <stddef.h>

void *memcpy(void *target, const void *source, size_t size)
{
    char *to = target;
    const char *from = source;

    while (size--)
        *to++ = *from++;
    return target;
}

static volatile char seven = 7, one = 1;
static char bytes[8];

int main(void)
{
    char *second = bytes + one;

    second[-1] = seven;
    memcpy(second, second - 1, 4);
    return bytes[4] != 7;
}
