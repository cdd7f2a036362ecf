#ifndef __TAKT_UCHAR_H
#define __TAKT_UCHAR_H

#include <stddef.h>

typedef unsigned int char16_t;
typedef unsigned long char32_t;

#endif
