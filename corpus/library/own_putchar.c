/* A program's own putchar and getchar carry the standard streams, as with SDCC. */
#include <stdio.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static char written[16];
static unsigned char used;
static const char *input = "42 rest\nmore";

int putchar(int character)
{
    return written[used++] = (char)character;
}

int getchar(void)
{
    return *input != 0 ? *input++ : EOF;
}

int main(void)
{
    int number;
    char line[8];
    CHECK(scanf("%d", &number) == 1 && strcmp(fgets(line, sizeof line, stdin), " rest\n") == 0);
    CHECK(strcmp(fgets(line, 3, stdin), "mo") == 0 && fread(line, 1, 8, stdin) == 2 && feof(stdin));
    CHECK(!fgets(line, sizeof line, stdin));
    printf("<%d>", number);
    puts("a");
    fputs("b", stderr);
    CHECK(strcmp(written, "<42>a\nb") == 0);
    return 0;
}
