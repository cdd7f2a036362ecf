/* Provides: __takt_decimal_pair __takt_decimal_append __takt_decimal_multiply __takt_decimal_divide_by_256 */
#include <takt/decimal.h>

#define PAIR(index) (number->pairs[(uint8_t)(number->first + (index)) % PAIR_LIMIT])

uint8_t __takt_decimal_pair(const Decimal *number, int16_t index)
{
    return (uint16_t)index < number->count ? PAIR(index) : 0;
}

void __takt_decimal_append(Decimal *number, uint8_t pair)
{
    if (number->count == PAIR_LIMIT)
        number->inexact |= pair != 0;
    else if (number->count == 0 && pair == 0)
        number->point--;
    else
        PAIR(number->count++) = pair;
}

void __takt_decimal_multiply(Decimal *number, uint16_t factor, uint8_t addend)
{
    uint16_t carry = addend;
    for (uint8_t index = number->count; index-- != 0;) {
        carry += PAIR(index) * factor;
        PAIR(index) = carry % 100;
        carry /= 100;
    }
    for (; carry != 0; carry /= 100) {
        number->first--;
        number->point++;
        if (number->count == PAIR_LIMIT)
            number->inexact |= PAIR(0) != 0;
        else
            number->count++;
        PAIR(0) = carry % 100;
    }
}

/* The quotient is written over the pairs that have been read. */
void __takt_decimal_divide_by_256(Decimal *number)
{
    uint8_t count = number->count, remainder = 0;
    number->count = 0;
    for (uint8_t index = 0; index < count || remainder != 0; index++) {
        uint16_t part = remainder * 100u + (index < count ? PAIR(index) : 0);
        __takt_decimal_append(number, (uint8_t)(part >> 8));
        remainder = (uint8_t)part;
    }
}
