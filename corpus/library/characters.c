/* Every class of <ctype.h>, on every byte and EOF, against a list of its members. */
#include <ctype.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static int is_in(const char *members, int c)
{
    return c > 0 && strchr(members, c);
}

int main(void)
{
    for (int c = -1; c < 256; c++) {
        int lower = is_in("abcdefghijklmnopqrstuvwxyz", c), upper = is_in("ABCDEFGHIJKLMNOPQRSTUVWXYZ", c);
        int digit = is_in("0123456789", c), mark = is_in("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", c);
        int graphic = lower || upper || digit || mark;
        CHECK(!islower(c) == !lower && !isupper(c) == !upper && !isalpha(c) == !(lower || upper));
        CHECK(!isdigit(c) == !digit && !isalnum(c) == !(lower || upper || digit) && !ispunct(c) == !mark);
        CHECK(!isxdigit(c) == !(digit || is_in("abcdefABCDEF", c)));
        CHECK(!isgraph(c) == !graphic && !isprint(c) == !(graphic || c == ' '));
        CHECK(!isspace(c) == !is_in(" \t\n\v\f\r", c) && !isblank(c) == !is_in(" \t", c));
        CHECK(!iscntrl(c) == !((c >= 0 && c < 32) || c == 127));
        CHECK(tolower(c) == (upper ? c + 32 : c) && toupper(c) == (lower ? c - 32 : c));
    }
    return 0;
}
