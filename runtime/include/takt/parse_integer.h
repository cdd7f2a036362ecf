/* The body of `strtol` and its relatives. The including file first defines the type `Unsigned`. */
#ifndef __TAKT_PRIVATE_PARSE_INTEGER_H
#define __TAKT_PRIVATE_PARSE_INTEGER_H

#include <errno.h>
#include <takt/characters.h>

static Unsigned parse_integer(const char *text, char **end, int base, _Bool is_signed)
{
    if (end)
        *end = (char *)text;
    if ((unsigned)base > 36 || base == 1) {
        errno = EINVAL;
        return 0;
    }
    while (IS_SPACE(*text))
        text++;
    _Bool negative = *text == '-';
    if (negative || *text == '+')
        text++;
    uint8_t radix = (uint8_t)base;
    if ((radix == 0 || radix == 16) && text[0] == '0' && FOLDED(text[1]) == 'x' && digit_value(text[2]) < 16) {
        text += 2;
        radix = 16;
    } else if (radix == 0) {
        radix = *text == '0' ? 8 : 10;
    }

    /* The lowest byte is multiplied apart, so that an overflow shows in the top byte of the rest. */
    Unsigned value = 0;
    _Bool overflowed = 0;
    for (uint8_t digit; (digit = digit_value(*text++)) < radix;) {
        uint16_t low = (uint16_t)(uint8_t)value * radix + digit;
        Unsigned high = (value >> 8) * radix + (low >> 8);
        if (high >> (sizeof high - 1) * 8 != 0)
            overflowed = 1;
        value = high << 8 | (uint8_t)low;
        if (end)
            *end = (char *)text;
    }

    Unsigned limit = is_signed ? (Unsigned)-1 / 2 + negative : (Unsigned)-1;
    if (overflowed || value > limit) {
        errno = ERANGE;
        return limit;
    }
    return negative ? -value : value;
}

#endif
