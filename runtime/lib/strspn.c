/* Provides: strspn strcspn strpbrk strtok strtok_r strsep */
#include <string.h>

size_t strspn(const char *text, const char *accepted)
{
    size_t length = 0;
    for (; *text != 0 && strchr(accepted, *text); text++)
        length++;
    return length;
}

size_t strcspn(const char *text, const char *rejected)
{
    size_t length = 0;
    while (!strchr(rejected, *text++))
        length++;
    return length;
}

char *strpbrk(const char *text, const char *wanted)
{
    text += strcspn(text, wanted);
    return *text != 0 ? (char *)text : NULL;
}

char *strsep(char **rest, const char *separators)
{
    char *token = *rest;
    if (token) {
        char *end = strpbrk(token, separators);
        if (end)
            *end++ = 0;
        *rest = end;
    }
    return token;
}

char *strtok_r(char *text, const char *separators, char **rest)
{
    if (!text)
        text = *rest;
    if (!text)
        return NULL;
    *rest = text + strspn(text, separators);
    return **rest != 0 ? strsep(rest, separators) : NULL;
}

char *strtok(char *text, const char *separators)
{
    static char *rest;
    return strtok_r(text, separators, &rest);
}
