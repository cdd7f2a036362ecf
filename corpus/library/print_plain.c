/* Formats with no flags or lengths, so that most of printf is left out, and the unformatted output functions. */
#include <stdio.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

int main(void)
{
    printf("%d %d %s\n", 0, -120, "plain");
    CHECK(puts("line") >= 0 && fputs("no line", stdout) >= 0 && putchar(0x100 + '!') == '!');
    CHECK(fputc('\n', stdout) == '\n' && fwrite("abcde\n", 2, 3, stdout) == 3 && fflush(stdout) == 0);
    CHECK(fprintf(stderr, "%d%%\n", 100) == 5);
    CHECK(getchar() == EOF && feof(stdin) && ungetc('u', stdin) == 'u' && !feof(stdin) && getchar() == 'u');
    return 0;
}
