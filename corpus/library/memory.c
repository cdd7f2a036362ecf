/* The mem* functions, with every overlap for memmove and ranges that end where their object does. */
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

volatile unsigned char size = 8;

int main(void)
{
    unsigned char a[8], b[8];
    size_t n = size;
    CHECK(memset(a, 0x1A5, n) == a && a[0] == 0xA5 && a[7] == 0xA5);
    CHECK(memcpy(b, "abcdefg", n) == b && b[0] == 'a' && b[6] == 'g' && b[7] == 0);
    CHECK(memcmp(a, b, n) > 0 && memcmp(b, a, n) < 0 && memcmp(a, b, n - 8) == 0);
    CHECK(memmove(a, b, n) == a && memcmp(a, b, n) == 0);
    CHECK(memchr(a, 'c' + 256, n) == a + 2 && memchr(a, 0, n) == a + 7 && !memchr(a, 'z', n));
    CHECK(memrchr("abab", 'a', 4) != NULL && memrchr(a, 'g', n) == a + 6 && !memrchr(a, 'g', 6));
    CHECK(mempcpy(a, "xy", 2) == a + 2 && memccpy(b, a, 'c', n) == b + 3 && !memccpy(b, a, '!', n));

    for (unsigned char from = 0; from <= 4; from++) {
        for (unsigned char to = 0; to <= 4; to++) {
            for (unsigned char i = 0; i < 8; i++)
                a[i] = i;
            CHECK(memmove(a + to, a + from, n / 2) == a + to);
            for (unsigned char i = 0; i < 8; i++)
                CHECK(a[i] == (i >= to && i < to + 4 ? i - to + from : i));
        }
    }
    return 0;
}
