/* Provides: printf fprintf vprintf vfprintf sprintf snprintf vsprintf vsnprintf */
#include <takt/print.h>

static int print_to_stream(FILE *stream, const char *format, va_list arguments)
{
    Printer printer;
    printer.stream = stream;
    return __takt_print(&printer, format, arguments);
}

static int print_to_buffer(char *buffer, size_t size, const char *format, va_list arguments)
{
    Printer printer;
    printer.stream = NULL;
    printer.buffer = buffer;
    printer.room = size != 0 ? size - 1 : 0;
    int count = __takt_print(&printer, format, arguments);
    if (size != 0)
        *printer.buffer = 0;
    return count;
}

#define WITH_ARGUMENTS(call) \
    va_list arguments; \
    va_start(arguments, format); \
    int count = call; \
    va_end(arguments); \
    return count

int printf(const char *format, ...)
{
    WITH_ARGUMENTS(print_to_stream(stdout, format, arguments));
}

int fprintf(FILE *stream, const char *format, ...)
{
    WITH_ARGUMENTS(print_to_stream(stream, format, arguments));
}

int sprintf(char *buffer, const char *format, ...)
{
    WITH_ARGUMENTS(print_to_buffer(buffer, SIZE_MAX, format, arguments));
}

int snprintf(char *buffer, size_t size, const char *format, ...)
{
    WITH_ARGUMENTS(print_to_buffer(buffer, size, format, arguments));
}

int vprintf(const char *format, va_list arguments)
{
    return print_to_stream(stdout, format, arguments);
}

int vfprintf(FILE *stream, const char *format, va_list arguments)
{
    return print_to_stream(stream, format, arguments);
}

int vsprintf(char *buffer, const char *format, va_list arguments)
{
    return print_to_buffer(buffer, SIZE_MAX, format, arguments);
}

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments)
{
    return print_to_buffer(buffer, size, format, arguments);
}
