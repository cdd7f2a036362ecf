/* The inside of streams, for the library's own use. */
#ifndef __TAKT_PRIVATE_STREAM_H
#define __TAKT_PRIVATE_STREAM_H

#include <stdio.h>

/* These follow `_FDEV_SETUP_READ` and `_FDEV_SETUP_WRITE` in a stream's flags. */
#define AT_END 4
#define FAILED 8
#define PUSHED_BACK 16
#define ALLOCATED 32

/* What the standard streams are at reset. It goes through `putchar` and `getchar`, which a program may replace. */
extern FILE __takt_console;

#endif
