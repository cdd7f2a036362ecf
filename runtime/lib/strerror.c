/* Provides: strerror perror */
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Text takes RAM on AVR, so only the numbers that C names or the library sets have any. */
char *strerror(int number)
{
    switch (number) {
    case 0: return "No error";
    case ENOMEM: return "Out of memory";
    case EINVAL: return "Invalid argument";
    case EDOM: return "Domain error";
    case ERANGE: return "Out of range";
    case EILSEQ: return "Invalid character";
    default: return "Error";
    }
}

void perror(const char *prefix)
{
    if (prefix && *prefix != 0) {
        fputs(prefix, stderr);
        fputs(": ", stderr);
    }
    fputs(strerror(errno), stderr);
    fputc('\n', stderr);
}
