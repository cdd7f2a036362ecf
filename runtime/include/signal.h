/* There are no signals, but interrupt handlers use this type: one byte is read or written at a time. */
#ifndef __TAKT_SIGNAL_H
#define __TAKT_SIGNAL_H

typedef signed char sig_atomic_t;

#endif
