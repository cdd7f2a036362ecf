/* Provides: itoa utoa ltoa ultoa */
#include <takt/characters.h>

static void reverse(char *first, char *end)
{
    while (first < --end) {
        char kept = *first;
        *first++ = *end;
        *end = kept;
    }
}

/* A radix outside 2 to 36 gives an empty string. Only radix 10 has a minus sign. */
#define DEFINE(signed_name, unsigned_name, type) \
    char *unsigned_name(unsigned type value, char *text, int radix) \
    { \
        char *end = text; \
        if (radix >= 2 && radix <= 36) { \
            do \
                *end++ = digit_character(value % (uint8_t)radix, 'a'); \
            while ((value /= (uint8_t)radix) != 0); \
            reverse(text, end); \
        } \
        *end = 0; \
        return text; \
    } \
    char *signed_name(type value, char *text, int radix) \
    { \
        unsigned type magnitude = value; \
        char *digits = text; \
        if (radix == 10 && value < 0) { \
            *digits++ = '-'; \
            magnitude = -magnitude; \
        } \
        unsigned_name(magnitude, digits, radix); \
        return text; \
    }

DEFINE(itoa, utoa, int)
DEFINE(ltoa, ultoa, long)
