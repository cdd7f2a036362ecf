/* The error and gamma functions, each within one unit in the last place. */
#include <math.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

volatile float one = 1.0f;

static int is_near(float value, float wanted)
{
    return nextafterf(value, wanted) == wanted;
}

int main(void)
{
    float half = one / 2;
    CHECK(is_near(erf(-half), -0.520499878f) && is_near(erfc(3 * one), 2.20904970e-5f) && erf(INFINITY) == 1);
    CHECK(tgamma(11 * one) == 3628800 && is_near(tgamma(-half), -3.54490770f) && isnan(tgamma(-2 * one)));
    CHECK(lgamma(one) == 0 && is_near(lgamma(half), 0.572364943f) && is_near(lgamma(100 * one), 359.134205f));
    return 0;
}
