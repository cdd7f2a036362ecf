/* Provides: memchr memrchr memccpy */
#include <string.h>

void *memchr(const void *memory, int value, size_t count)
{
    for (const unsigned char *at = memory; count != 0; count--, at++)
        if (*at == (unsigned char)value)
            return (void *)at;
    return NULL;
}

void *memrchr(const void *memory, int value, size_t count)
{
    for (const unsigned char *at = (const unsigned char *)memory + count; count != 0; count--)
        if (*--at == (unsigned char)value)
            return (void *)at;
    return NULL;
}

void *memccpy(void *target, const void *source, int last, size_t count)
{
    unsigned char *to = target;
    for (const unsigned char *from = source; count != 0; count--)
        if ((*to++ = *from++) == (unsigned char)last)
            return to;
    return NULL;
}
