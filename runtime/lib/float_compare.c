/* Provides: __takt_float_equal __takt_float_less __takt_float_less_equal */
#include <takt/float_bits.h>

/* Floats of one sign are ordered as their bits, with the NaNs last, so only the larger needs a test for NaN. */
#define MINUS_INFINITY_BITS (SIGN_BIT | INFINITY_BITS)

uint8_t __takt_float_equal(uint32_t a, uint32_t b)
{
    return a == b ? !IS_NAN(b) : MAGNITUDE(a | b) == 0;
}

uint8_t __takt_float_less(uint32_t a, uint32_t b)
{
    if (!(b & SIGN_BIT)) {
        if (b > INFINITY_BITS)
            return 0;
        return a & SIGN_BIT ? a <= MINUS_INFINITY_BITS && MAGNITUDE(a | b) != 0 : a < b;
    }
    return a > b && a <= MINUS_INFINITY_BITS;
}

uint8_t __takt_float_less_equal(uint32_t a, uint32_t b)
{
    if (!(b & SIGN_BIT))
        return b <= INFINITY_BITS && (a & SIGN_BIT ? a <= MINUS_INFINITY_BITS : a <= b);
    return a >= b ? a <= MINUS_INFINITY_BITS : MAGNITUDE(a | b) == 0;
}
