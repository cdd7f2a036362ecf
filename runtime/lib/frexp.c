/* Provides: frexp frexpf frexpl ldexp ldexpf ldexpl scalbn scalbnf scalbnl scalbln scalblnf scalblnl ilogb ilogbf ilogbl logb logbf logbl */
#include <takt/wide.h>

/* More than takes any float out of range. */
#define POWER_LIMIT 300
#define OF_X_AND_EXPONENT(type, name) type name(type x, int *exponent)
#define OF_X_AND_INT(type, name) type name(type x, int power)
#define OF_X_AND_LONG(type, name) type name(type x, long power)
#define INT_OF_X(type, name) int name(type x)

static _Bool has_exponent(float x)
{
    return MAGNITUDE(bits_of(x)) - 1 < INFINITY_BITS - 1;
}

static float scale(float x, long power)
{
    if (!has_exponent(x))
        return x;
    int16_t limited = power > POWER_LIMIT ? POWER_LIMIT : power < -POWER_LIMIT ? -POWER_LIMIT : (int16_t)power;
    return narrowed(scaled(widened(x), limited));
}

static float split(float x, int *exponent)
{
    *exponent = 0;
    if (!has_exponent(x))
        return x;
    Wide wide = widened(x);
    *exponent = wide.exponent + 1;
    wide.exponent = -1;
    return narrowed(wide);
}

static int integer_exponent(float x)
{
    if (has_exponent(x))
        return widened(x).exponent;
    return MAGNITUDE(bits_of(x)) == 0 ? FP_ILOGB0 : FP_ILOGBNAN;
}

static float float_exponent(float x)
{
    if (has_exponent(x))
        return widened(x).exponent;
    return MAGNITUDE(bits_of(x)) == 0 ? -INFINITY : float_of(MAGNITUDE(bits_of(x)));
}

TWINS(OF_X_AND_EXPONENT, frexp, split(x, exponent))
TWINS(OF_X_AND_INT, ldexp, scale(x, power))
TWINS(OF_X_AND_INT, scalbn, scale(x, power))
TWINS(OF_X_AND_LONG, scalbln, scale(x, power))
TWINS(INT_OF_X, ilogb, integer_exponent(x))
TWINS(OF_X, logb, float_exponent(x))
