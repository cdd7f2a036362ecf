/* The functions of <math.h> whose results are exact, and its classification. */
#include <float.h>
#include <math.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

volatile float one = 1.0f;

int main(void)
{
    float x = 2.5f * one, zero = x - x, infinity = one / zero, whole;
    int exponent;
    CHECK(floorf(-x) == -3 && ceilf(x) == 3 && truncf(-x) == -2 && roundf(x) == 3 && rintf(x) == 2);
    CHECK(signbit(ceil(-0.5f * one)) && lround(-x) == -3 && lrint(x + 1) == 4 && nearbyint(0.5f * one) == 0);
    CHECK(modff(-x, &whole) == -0.5f && whole == -2 && fabs(-x) == x && copysign(x, -zero) == -x);
    CHECK(frexp(x, &exponent) == 0.625f && exponent == 2 && ldexp(one, -149) == FLT_TRUE_MIN && ilogb(x) == 1);
    CHECK(fmod(-1e10f * one, 7) == -4 && remainder(7 * one, 2) == -1);
    CHECK(remquo(x, -1, &exponent) == 0.5f && exponent == -2);
    CHECK(sqrt(6.25f * one) == x && sqrt(2 * one) == 1.41421354f && isnan(sqrt(-x)));
    CHECK(fmax(NAN, x) == x && fmin(x, one) == 1 && fdim(one, x) == 0 && nextafterf(one, x) == 1 + FLT_EPSILON);
    CHECK(isinf(infinity) && !isfinite(infinity) && isnan(infinity * zero));
    CHECK(isunordered(x, NAN) && islessgreater(x, one));
    CHECK(fpclassify(zero) == FP_ZERO && fpclassify(FLT_MIN / x) == FP_SUBNORMAL && isnormal(x) && !isnormal(zero));
    return 0;
}
