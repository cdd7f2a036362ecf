/* Provides: strlen strnlen */
#include <string.h>

size_t strlen(const char *text)
{
    const char *end = text;
    while (*end++ != 0) {
    }
    return (size_t)(end - text) - 1;
}

size_t strnlen(const char *text, size_t limit)
{
    size_t length = 0;
    while (length != limit && *text++ != 0)
        length++;
    return length;
}
