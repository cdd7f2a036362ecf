/* Provides: strtol strtoul */
#include <stdlib.h>

typedef unsigned long Unsigned;
#include <takt/parse_integer.h>

long strtol(const char *text, char **end, int base)
{
    return (long)parse_integer(text, end, base, 1);
}

unsigned long strtoul(const char *text, char **end, int base)
{
    return parse_integer(text, end, base, 0);
}
