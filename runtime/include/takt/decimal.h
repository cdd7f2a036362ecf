/* Long decimal numbers, through which floats are printed and read exactly. */
#ifndef __TAKT_PRIVATE_DECIMAL_H
#define __TAKT_PRIVATE_DECIMAL_H

#include <stdint.h>

/* A power of two, with room for the 113 digits of any midpoint between two floats. */
#define PAIR_LIMIT 64

/* The number `0.pairs * 100^point`. The pairs are `count` digits in base 100, in a ring from index `first`; the first
 * is not 0. Zero has none. */
typedef struct {
    uint8_t first, count;
    int16_t point;
    /* Whether digits other than 0 were dropped for lack of room. */
    _Bool inexact;
    uint8_t pairs[PAIR_LIMIT];
} Decimal;

static inline void clear_decimal(Decimal *number)
{
    number->first = number->count = 0;
    number->point = 0;
    number->inexact = 0;
}

/* The pair at `index` from the first, or 0 outside the number. */
uint8_t __takt_decimal_pair(const Decimal *, int16_t index);
/* Adds a pair after the last. */
void __takt_decimal_append(Decimal *, uint8_t pair);
/* Multiplies by at most 256, then adds `addend` to the last pair. */
void __takt_decimal_multiply(Decimal *, uint16_t factor, uint8_t addend);
void __takt_decimal_divide_by_256(Decimal *);

#endif
