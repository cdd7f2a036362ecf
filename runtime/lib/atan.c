/* Provides: atan atanf atanl atan2 atan2f atan2l asin asinf asinl acos acosf acosl */
#include <takt/wide.h>

/* A Chebyshev fit of `atan(x) / x` in `-x^2`, for `|x|` up to 0.6, within 2^-32. */
static const uint32_t terms[] = {
    0x02C060ED, 0x07342A14, 0x0AEC9C50, 0x0E1C2DC8, 0x12469E54, 0x19997D39, 0x2AAAAA30, 0x80000000,
};

static Wide small_angle(Wide y, Wide x)
{
    Wide ratio = quotient(y, x);
    return product(ratio, POLYNOMIAL(terms, product(ratio, negated(ratio))));
}

/* Measures from the nearest of the two axes and the diagonal. The exponents alone choose well enough. */
static Wide angle_of(Wide y, Wide x)
{
    Wide height = with_sign(0, y), width = with_sign(0, x), angle;
    if (y.significand == 0)
        angle = height;
    else if (y.exponent < x.exponent - 1)
        angle = small_angle(height, width);
    else if (x.exponent < y.exponent - 1)
        angle = difference(scaled(WIDE_PI, -1), small_angle(width, height));
    else
        angle = sum(scaled(WIDE_PI, -2), small_angle(difference(height, width), sum(height, width)));
    return with_sign(y.sign, x.sign ? difference(WIDE_PI, angle) : angle);
}

/* `sqrt(1 - x^2)`. */
static Wide other_side(Wide x)
{
    return square_root(product(difference(WIDE_ONE, x), sum(WIDE_ONE, x)));
}

static Wide arc_tangent(Wide x)
{
    return angle_of(x, WIDE_ONE);
}

static Wide arc_sine(Wide x)
{
    Wide side = other_side(x);
    return side.exponent == WIDE_NAN_EXPONENT ? side : angle_of(x, side);
}

static Wide arc_cosine(Wide x)
{
    Wide side = other_side(x);
    return side.exponent == WIDE_NAN_EXPONENT ? side : angle_of(side, x);
}

static float arc_tangent_of_ratio(float y, float x)
{
    return IS_NAN(bits_of(y)) || IS_NAN(bits_of(x)) ? NAN : narrowed(angle_of(widened(y), widened(x)));
}

FROM_WIDE(atan, arc_tangent)
FROM_WIDE(asin, arc_sine)
FROM_WIDE(acos, arc_cosine)
TWINS(OF_X_Y, atan2, arc_tangent_of_ratio(x, y))
