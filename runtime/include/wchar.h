#ifndef __TAKT_WCHAR_H
#define __TAKT_WCHAR_H

#include <stddef.h>

typedef __WCHAR_TYPE__ wint_t;

#define WEOF ((wint_t)-1)
#define WCHAR_MIN __WCHAR_MIN__
#define WCHAR_MAX __WCHAR_MAX__

size_t wcslen(const wchar_t *);
wchar_t *wcscpy(wchar_t *, const wchar_t *);
int wcscmp(const wchar_t *, const wchar_t *);

#endif
