/* Provides: strcasecmp strncasecmp */
#include <ctype.h>
#include <string.h>

int strncasecmp(const char *left, const char *right, size_t count)
{
    for (; count != 0; count--) {
        unsigned char first = tolower((unsigned char)*left++), second = tolower((unsigned char)*right++);
        if (first != second || first == 0)
            return first - second;
    }
    return 0;
}

int strcasecmp(const char *left, const char *right)
{
    return strncasecmp(left, right, (size_t)-1);
}
