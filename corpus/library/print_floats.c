/* printf's floating conversions give exact digits, rounded to even. */
#include <float.h>
#include <math.h>
#include <stdio.h>

int main(void)
{
    printf("%f %e %g %a\n", 0.0f, -0.0f, 0.0f, 0.0f);
    printf("%f %E %G %A\n", 3.14159274f, 3.14159274f, 3.14159274f, 3.14159274f);
    printf("%.0f %.0f %.0f %.1f %.2f %.1f\n", 0.5f, 1.5f, 2.5f, 0.25f, 9.999f, 0.04f);
    printf("%g %g %g %g %g %.0g %#g\n", 100000.0f, 999999.5f, 0.0001f, 0.00001234f, 1.5f, 25.0f, 1.5f);
    printf("%f\n%.30f\n%.40e\n", FLT_MAX, 0.1f, FLT_TRUE_MIN);
    printf("[%8.2f] [%-8.2f] [%08.2f] [%+.1e] [% .0f] [%#.0f]\n", 1.5f, 1.5f, -1.5f, 99.99f, 7.0f, 7.0f);
    printf("[%f] [%05F] [%+g] [%-5e]\n", INFINITY, -INFINITY, NAN, INFINITY);
    printf("%a %.1a %.0a %12.2a %a\n", 1.0f, 1.96875f, 1.5f, -0.1f, FLT_TRUE_MIN);
    return 0;
}
