/* Provides: strcat strncat strlcat */
#include <string.h>

char *strcat(char *target, const char *source)
{
    strcpy(target + strlen(target), source);
    return target;
}

char *strncat(char *target, const char *source, size_t count)
{
    char *to = target + strlen(target);
    for (; count != 0 && *source != 0; count--)
        *to++ = *source++;
    *to = 0;
    return target;
}

size_t strlcat(char *target, const char *source, size_t size)
{
    size_t used = strnlen(target, size);
    return used + strlcpy(target + used, source, size - used);
}
