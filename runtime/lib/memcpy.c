/* Provides: memcpy mempcpy */
#include <string.h>

void *memcpy(void *target, const void *source, size_t count)
{
    unsigned char *to = target;
    const unsigned char *from = source;
    for (; count != 0; count--)
        *to++ = *from++;
    return target;
}

void *mempcpy(void *target, const void *source, size_t count)
{
    return (char *)memcpy(target, source, count) + count;
}
