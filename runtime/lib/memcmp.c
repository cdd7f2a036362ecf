/* Provides: memcmp */
#include <string.h>

int memcmp(const void *left, const void *right, size_t count)
{
    const unsigned char *a = left, *b = right;
    for (; count != 0; count--) {
        unsigned char first = *a++, second = *b++;
        if (first != second)
            return first - second;
    }
    return 0;
}
