/* Provides: __takt_assertion_failed */
#include <stdio.h>
#include <stdlib.h>

_Noreturn void __takt_assertion_failed(const char *file, unsigned line)
{
    char text[sizeof ":65535"];
    char *first = text + sizeof text - 1;
    *first = 0;
    do
        *--first = '0' + line % 10;
    while ((line /= 10) != 0);
    *--first = ':';
    fputs(file, stderr);
    fputs(first, stderr);
    fputs(": assertion failed\n", stderr);
    abort();
}
