/* Provides: strtof strtod strtold atof */
#include <stdlib.h>
#include <takt/reader.h>

static float parse_float(const char *text, char **end)
{
    Reader reader = { NULL, text, 0, SIZE_MAX };
    float value;
    __takt_skip_spaces(&reader);
    size_t length = __takt_read_float(&reader, &value);
    if (end)
        *end = (char *)text + length;
    return value;
}

float strtof(const char *text, char **end) { return parse_float(text, end); }
double strtod(const char *text, char **end) { return parse_float(text, end); }
long double strtold(const char *text, char **end) { return parse_float(text, end); }
double atof(const char *text) { return parse_float(text, NULL); }
