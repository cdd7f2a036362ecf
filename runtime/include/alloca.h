#ifndef __TAKT_ALLOCA_H
#define __TAKT_ALLOCA_H

#define alloca(size) __builtin_alloca(size)

#endif
