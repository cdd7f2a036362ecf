/* Provides: memset */
#include <string.h>

void *memset(void *target, int value, size_t count)
{
    unsigned char *to = target;
    for (; count != 0; count--)
        *to++ = (unsigned char)value;
    return target;
}
