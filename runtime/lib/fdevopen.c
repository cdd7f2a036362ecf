/* Provides: fdevopen fclose */
#include <stdlib.h>
#include <takt/stream.h>

/* Only `fdevopen` sets this, so that `fclose` alone does not bring in the heap. */
static void (*release)(void *);

/* The first stream that can read becomes `stdin`; the first that can write, `stdout` and `stderr`. */
FILE *fdevopen(int (*put)(char, FILE *), int (*get)(FILE *))
{
    FILE *stream = put || get ? malloc(sizeof(FILE)) : NULL;
    if (!stream)
        return NULL;
    release = free;
    fdev_setup_stream(stream, put, get, ALLOCATED | (put ? _FDEV_SETUP_WRITE : 0) | (get ? _FDEV_SETUP_READ : 0));
    if (get && stdin == &__takt_console)
        stdin = stream;
    if (put && stdout == &__takt_console)
        stdout = stream;
    if (put && stderr == &__takt_console)
        stderr = stream;
    return stream;
}

int fclose(FILE *stream)
{
    if (stdin == stream)
        stdin = &__takt_console;
    if (stdout == stream)
        stdout = &__takt_console;
    if (stderr == stream)
        stderr = &__takt_console;
    if (stream->__flags & ALLOCATED)
        release(stream);
    return 0;
}
