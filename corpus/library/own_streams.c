/* Streams made from a program's functions, as with avr-libc. */
#include <stdio.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static char written[8];
static unsigned char used;

static int put(char character, FILE *stream)
{
    (void)stream;
    if (used == sizeof written - 1)
        return 1;
    written[used++] = character;
    return 0;
}

static int get(FILE *stream)
{
    char *next = fdev_get_udata(stream);
    if (*next == 0)
        return _FDEV_EOF;
    fdev_set_udata(stream, next + 1);
    return *next;
}

static FILE output = FDEV_SETUP_STREAM(put, NULL, _FDEV_SETUP_WRITE);

int main(void)
{
    FILE input, *console = stdout;
    char text[] = "7,8";
    int a, b;
    fdev_setup_stream(&input, NULL, get, _FDEV_SETUP_READ);
    fdev_set_udata(&input, text);
    CHECK(fscanf(&input, "%d,%d", &a, &b) == 2 && feof(&input) && fputc('x', &input) == EOF);

    stdout = &output;
    CHECK(printf("%d", a * b) == 2 && putchar('!') == '!' && fgetc(&output) == EOF && ferror(&output));
    stdout = console;
    FILE *opened = fdevopen(put, NULL);
    CHECK(opened == stdout && !ferror(opened) && printf("too long") < 0 && ferror(opened));
    CHECK(strcmp(written, "56!too ") == 0 && fclose(opened) == 0 && stdout == console);
    return 0;
}
