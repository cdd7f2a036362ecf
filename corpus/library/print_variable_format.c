/* A format that is not a literal has every conversion. */
#include <stdarg.h>
#include <stdio.h>

static void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

int main(void)
{
    report("%s: %04x %lld %.2f\n", "all", 0xAB, -1234567890123LL, 2.125f);
    return 0;
}
