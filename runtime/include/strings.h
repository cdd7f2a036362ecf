#ifndef __TAKT_STRINGS_H
#define __TAKT_STRINGS_H

#include <string.h>

#endif
