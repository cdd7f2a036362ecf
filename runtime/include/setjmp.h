#ifndef __TAKT_SETJMP_H
#define __TAKT_SETJMP_H

typedef unsigned int jmp_buf[2];

#define setjmp(environment) __builtin_setjmp(environment)
#define longjmp(environment, value) __builtin_longjmp(environment, value)

#endif
