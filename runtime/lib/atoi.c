/* Provides: atoi atol atoll */
#include <stdlib.h>
#include <takt/characters.h>

/* Overflow is undefined for these, so they need little of what `strtol` does. */
#define DEFINE(name, type) \
    type name(const char *text) \
    { \
        while (IS_SPACE(*text)) \
            text++; \
        _Bool negative = *text == '-'; \
        if (negative || *text == '+') \
            text++; \
        unsigned type value = 0; \
        for (uint8_t digit; (digit = *text++ - '0') < 10;) \
            value = value * 10 + digit; \
        return (type)(negative ? -value : value); \
    }

DEFINE(atoi, int)
DEFINE(atol, long)
DEFINE(atoll, long long)
