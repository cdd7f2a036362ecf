/* Provides: strcpy stpcpy strncpy strlcpy */
#include <string.h>

char *strcpy(char *target, const char *source)
{
    char *to = target;
    while ((*to++ = *source++) != 0) {
    }
    return target;
}

char *stpcpy(char *target, const char *source)
{
    while ((*target = *source++) != 0)
        target++;
    return target;
}

char *strncpy(char *target, const char *source, size_t count)
{
    for (char *to = target; count != 0; count--)
        if ((*to++ = *source) != 0)
            source++;
    return target;
}

size_t strlcpy(char *target, const char *source, size_t size)
{
    size_t length = strlen(source);
    if (size != 0)
        *(char *)mempcpy(target, source, length < size ? length : size - 1) = 0;
    return length;
}
