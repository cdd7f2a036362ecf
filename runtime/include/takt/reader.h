/* Text that is read with one character of look-ahead, for `scanf` and `strtod`. */
#ifndef __TAKT_PRIVATE_READER_H
#define __TAKT_PRIVATE_READER_H

#include <stdint.h>
#include <stdio.h>

typedef struct {
    /* Null where the input is `text`. */
    FILE *stream;
    const char *text;
    /* How many characters were taken, and how many more the present field may take. */
    size_t taken, width;
} Reader;

/* The next character, or EOF at the end of the input or the field. */
int __takt_peek(Reader *);
/* Takes the character that `__takt_peek` gave. */
void __takt_take(Reader *);
/* Takes the next character if it is `wanted` or, where that is a small letter, its capital. */
_Bool __takt_take_if(Reader *, char wanted);
void __takt_skip_spaces(Reader *);
/* Takes a sign if there is one, and says whether it is a minus. */
_Bool __takt_take_sign(Reader *);

/* Takes the longest text that starts a float. Gives `taken` as it was after the last whole float, or 0. */
size_t __takt_read_float(Reader *, float *result);

#endif
