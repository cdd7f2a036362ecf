/* Tests on characters, for the library's own use. */
#ifndef __TAKT_PRIVATE_CHARACTERS_H
#define __TAKT_PRIVATE_CHARACTERS_H

#include <stdint.h>

#define IS_DIGIT(character) ((uint8_t)((character) - '0') < 10)
#define IS_SPACE(character) ((character) == ' ' || (uint8_t)((character) - '\t') < 5)
/* Gives a small letter only for that letter or its capital. */
#define FOLDED(character) ((uint8_t)((character) | 0x20))

/* The character's value as a digit, or 36 if it is none in any base. */
static inline uint8_t digit_value(uint8_t character)
{
    if (IS_DIGIT(character))
        return character - '0';
    uint8_t letter = FOLDED(character) - 'a';
    return letter < 26 ? letter + 10 : 36;
}

/* `ten` is 'a' or 'A'. */
static inline char digit_character(uint8_t value, char ten)
{
    return value < 10 ? '0' + value : ten - 10 + value;
}

#endif
