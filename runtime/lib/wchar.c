/* Provides: wcslen wcscpy wcscmp */
#include <wchar.h>

size_t wcslen(const wchar_t *text)
{
    size_t length = 0;
    while (*text++ != 0)
        length++;
    return length;
}

wchar_t *wcscpy(wchar_t *target, const wchar_t *source)
{
    wchar_t *to = target;
    while ((*to++ = *source++) != 0) {
    }
    return target;
}

int wcscmp(const wchar_t *left, const wchar_t *right)
{
    for (; *left == *right; left++, right++)
        if (*left == 0)
            return 0;
    return *left < *right ? -1 : 1;
}
