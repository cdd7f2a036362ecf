/* sscanf's conversions, widths, sets and ways to fail. */
#include <stdio.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

int main(void)
{
    int a, b, c;
    long wide;
    long long widest;
    signed char bytes[2] = { 0, 9 };
    float real;
    char word[8], other[8];
    CHECK(sscanf(" -12 0x1f 017", "%d%i%i", &a, &b, &c) == 3 && a == -12 && b == 31 && c == 15);
    CHECK(sscanf("12345,fF", "%2d%*d,%X%n", &a, (unsigned *)&b, &c) == 2 && a == 12 && b == 255 && c == 8);
    CHECK(sscanf("-70000 -5000000000 -3", "%ld%lld%hhd", &wide, &widest, bytes) == 3);
    CHECK(wide == -70000 && widest == -5000000000 && bytes[0] == -3 && bytes[1] == 9);
    CHECK(sscanf("1.5e2V", "%f%c", &real, word) == 2 && real == 150.0f && word[0] == 'V');
    CHECK(sscanf("  longword", "%4s%s", word, other) == 2 && !strcmp(word, "long") && !strcmp(other, "word"));
    CHECK(sscanf("ab]-9=x", "%[]a-c-]%[^=]", word, other) == 2 && !strcmp(word, "ab]-") && !strcmp(other, "9"));
    CHECK(sscanf("5 % 6", "%d%%%d", &a, &b) == 2 && b == 6);
    CHECK(sscanf("", "%d", &a) == EOF && sscanf(" ", "%s", word) == EOF && sscanf("x", "%d", &a) == 0);
    CHECK(sscanf("1;2", "%d,%d", &a, &b) == 1 && sscanf("-", "%d", &a) == 0 && sscanf("1", "%d%d", &a, &b) == 1);
    return 0;
}
