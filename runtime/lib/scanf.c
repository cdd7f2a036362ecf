/* Provides: scanf fscanf sscanf vscanf vfscanf vsscanf */
#include <stdarg.h>
#include <takt/reader.h>

int __takt_scan(Reader *, const char *format, va_list);

static int scan(FILE *stream, const char *text, const char *format, va_list arguments)
{
    Reader reader = { stream, text, 0, 0 };
    return __takt_scan(&reader, format, arguments);
}

#define WITH_ARGUMENTS(stream, text) \
    va_list arguments; \
    va_start(arguments, format); \
    int count = scan(stream, text, format, arguments); \
    va_end(arguments); \
    return count

int scanf(const char *format, ...)
{
    WITH_ARGUMENTS(stdin, NULL);
}

int fscanf(FILE *stream, const char *format, ...)
{
    WITH_ARGUMENTS(stream, NULL);
}

int sscanf(const char *text, const char *format, ...)
{
    WITH_ARGUMENTS(NULL, text);
}

int vscanf(const char *format, va_list arguments)
{
    return scan(stdin, NULL, format, arguments);
}

int vfscanf(FILE *stream, const char *format, va_list arguments)
{
    return scan(stream, NULL, format, arguments);
}

int vsscanf(const char *text, const char *format, va_list arguments)
{
    return scan(NULL, text, format, arguments);
}
