/* Provides: strchr strrchr strstr */
#include <string.h>

char *strchr(const char *text, int wanted)
{
    for (; *text != (char)wanted; text++)
        if (*text == 0)
            return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int wanted)
{
    const char *last = NULL;
    do {
        if (*text == (char)wanted)
            last = text;
    } while (*text++ != 0);
    return (char *)last;
}

char *strstr(const char *text, const char *wanted)
{
    for (;; text++) {
        const char *at = text, *rest = wanted;
        for (; *rest != 0 && *at == *rest; rest++)
            at++;
        if (*rest == 0)
            return (char *)text;
        if (*at == 0)
            return NULL;
    }
}
