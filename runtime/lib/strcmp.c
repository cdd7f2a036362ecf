/* Provides: strcmp strncmp strcoll strxfrm */
#include <string.h>

int strcmp(const char *left, const char *right)
{
    unsigned char first, second;
    do {
        first = *left++;
        second = *right++;
    } while (first == second && first != 0);
    return first - second;
}

int strncmp(const char *left, const char *right, size_t count)
{
    for (; count != 0; count--) {
        unsigned char first = *left++, second = *right++;
        if (first != second || first == 0)
            return first - second;
    }
    return 0;
}

/* The only locale is "C". */
int strcoll(const char *left, const char *right)
{
    return strcmp(left, right);
}

size_t strxfrm(char *target, const char *source, size_t size)
{
    return strlcpy(target, source, size);
}
