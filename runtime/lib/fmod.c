/* Provides: fmod fmodf fmodl remainder remainderf remainderl remquo remquof remquol */
#include <takt/wide.h>

#define OF_X_Y_AND_QUOTIENT(type, name) type name(type x, type y, int *low_bits)

/* Takes whole multiples of `y` off `x`, exactly. `count` gets the lowest bits of how many. */
static Wide reduced(float x, float y, uint8_t *count)
{
    *count = 0;
    if (MAGNITUDE(bits_of(x)) >= INFINITY_BITS || MAGNITUDE(bits_of(y)) - 1 >= INFINITY_BITS)
        return WIDE_NAN;
    Wide dividend = widened(x), divisor = widened(y);
    if (dividend.exponent < divisor.exponent)
        return dividend;
    uint32_t rest = dividend.significand >> 8, step = divisor.significand >> 8;
    for (int16_t left = dividend.exponent - divisor.exponent;; left--) {
        if (rest >= step) {
            rest -= step;
            *count |= 1;
        }
        if (left == 0)
            return normalised(dividend.sign, divisor.exponent, rest << 8);
        rest <<= 1;
        *count <<= 1;
    }
}

static float truncating_remainder(float x, float y)
{
    uint8_t count;
    return narrowed(reduced(x, y, &count));
}

static float nearest_remainder(float x, float y, int *low_bits)
{
    uint8_t count;
    Wide rest = reduced(x, y, &count);
    if (rest.exponent != WIDE_NAN_EXPONENT) {
        Wide step = with_sign(rest.sign, widened(y)), past_half = difference(scaled(rest, 1), step);
        if (past_half.significand != 0 ? past_half.sign == rest.sign : count & 1) {
            rest = difference(rest, step);
            count++;
        }
    }
    *low_bits = SIGN(bits_of(x) ^ bits_of(y)) ? -count : count;
    return narrowed(rest);
}

TWINS(OF_X_Y, fmod, truncating_remainder(x, y))
TWINS(OF_X_Y, remainder, nearest_remainder(x, y, &(int){ 0 }))
TWINS(OF_X_Y_AND_QUOTIENT, remquo, nearest_remainder(x, y, low_bits))
