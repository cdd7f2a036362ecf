/* Provides: __takt_console stdin stdout stderr feof ferror clearerr fflush setbuf setvbuf */
#include <takt/stream.h>

FILE __takt_console;
FILE *stdin = &__takt_console, *stdout = &__takt_console, *stderr = &__takt_console;

int feof(FILE *stream)
{
    return (stream->__flags & AT_END) != 0;
}

int ferror(FILE *stream)
{
    return (stream->__flags & FAILED) != 0;
}

void clearerr(FILE *stream)
{
    stream->__flags &= ~(AT_END | FAILED);
}

/* Nothing is buffered, so the next three have nothing to do. */
int fflush(FILE *stream)
{
    (void)stream;
    return 0;
}

void setbuf(FILE *stream, char *buffer)
{
    (void)stream, (void)buffer;
}

int setvbuf(FILE *stream, char *buffer, int mode, size_t size)
{
    (void)stream, (void)buffer, (void)size;
    return mode == _IONBF ? 0 : -1;
}
