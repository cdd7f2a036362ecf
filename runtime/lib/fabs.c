/* Provides: fabs fabsf fabsl copysign copysignf copysignl fmax fmaxf fmaxl fmin fminf fminl fdim fdimf fdiml nextafter nextafterf nextafterl nexttoward nexttowardf nexttowardl nan nanf nanl */
#include <takt/float_bits.h>
#include <takt/twins.h>

#define OF_X_TOWARD(type, name) type name(type x, long double y)
#define OF_TAG(type, name) type name(const char *tag)

static float next_toward(float x, float y)
{
    uint32_t bits = bits_of(x);
    if (IS_NAN(bits) || IS_NAN(bits_of(y)))
        return NAN;
    if (x == y)
        return y;
    if (MAGNITUDE(bits) == 0)
        return float_of((bits_of(y) & SIGN_BIT) | 1);
    return float_of((x < y) == !(bits & SIGN_BIT) ? bits + 1 : bits - 1);
}

TWINS(OF_X, fabs, float_of(MAGNITUDE(bits_of(x))))
TWINS(OF_X_Y, copysign, float_of(MAGNITUDE(bits_of(x)) | (bits_of(y) & SIGN_BIT)))
TWINS(OF_X_Y, fmax, x < y || IS_NAN(bits_of(x)) ? y : x)
TWINS(OF_X_Y, fmin, y < x || IS_NAN(bits_of(x)) ? y : x)
TWINS(OF_X_Y, fdim, x <= y ? 0.0f : x - y)
TWINS(OF_X_Y, nextafter, next_toward(x, y))
TWINS(OF_X_TOWARD, nexttoward, next_toward(x, y))
TWINS(OF_TAG, nan, ((void)tag, NAN))
