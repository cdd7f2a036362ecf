/* Defines a function of <math.h> under its three names. None calls another, so a program may replace any one.
 * `SIGNATURE(type, name)` is the function's head for one floating type. */
#ifndef __TAKT_PRIVATE_TWINS_H
#define __TAKT_PRIVATE_TWINS_H

#include <math.h>

#define TWINS(SIGNATURE, name, value) \
    SIGNATURE(float, name##f) { return value; } \
    SIGNATURE(double, name) { return value; } \
    SIGNATURE(long double, name##l) { return value; }

#define OF_X(type, name) type name(type x)
#define OF_X_Y(type, name) type name(type x, type y)

#endif
