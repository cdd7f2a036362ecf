/* Provides: strtoll strtoull strtoimax strtoumax */
#include <stdlib.h>

typedef unsigned long long Unsigned;
#include <takt/parse_integer.h>

long long strtoll(const char *text, char **end, int base)
{
    return (long long)parse_integer(text, end, base, 1);
}

unsigned long long strtoull(const char *text, char **end, int base)
{
    return parse_integer(text, end, base, 0);
}

long long strtoimax(const char *text, char **end, int base)
{
    return strtoll(text, end, base);
}

unsigned long long strtoumax(const char *text, char **end, int base)
{
    return strtoull(text, end, base);
}
