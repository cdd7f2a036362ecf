/* The common transcendental functions, each within one unit in the last place. */
#include <math.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

volatile float one = 1.0f;

static int is_near(float value, float wanted)
{
    return nextafterf(value, wanted) == wanted;
}

int main(void)
{
    float x = 2 * one;
    CHECK(is_near(sin(x), 0.909297427f) && is_near(cos(x), -0.416146837f) && is_near(tanf(x), -2.18503986f));
    CHECK(is_near(sinf(3.14159274f * one), -8.74227800e-8f) && is_near(atan2(-one, -x), -2.67794504f));
    CHECK(is_near(exp(x), 7.38905610f) && is_near(log(x), 0.693147181f) && log10(1000 * one) == 3);
    CHECK(pow(10, x) == 100 && pow(-x, 3) == -8 && isnan(pow(-x, 0.5f)) && log(x - x) == -INFINITY);
    return 0;
}
