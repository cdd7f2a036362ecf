/* Every flag, length and conversion of printf but the floating ones. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

int main(void)
{
    char text[8];
    const char bare[2] = { 'o', 'k' };
    int count;
    printf("%d %i %u %x %X %o %c %s %%\n", -32767 - 1, 32767, 65535u, 0xBEEFu, 0xBEEFu, 8, 'c', "text");
    printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%+u] [%.3d] [%8.3d] [%.0d]\n", 42, 42, -42, 42, 42, 42u, 7, -7, 0);
    printf("[%#x] [%#X] [%#o] [%#x] [%#.0o] [%#06x] [%#b]\n", 255, 255, 8, 0, 0, 255, 5);
    printf("[%*d] [%*d] [%.*d] [%.*d]\n", 4, 1, -4, 2, 3, 3, -1, 4);
    printf("[%6s] [%-6s] [%.2s] [%3c] [%.0s]\n", "ab", "ab", bare, 'x', "gone");
    printf("%ld %lu %lx\n", -2147483647L - 1, 4294967295UL, 0x12345678UL);
    printf("%lld %llu %" PRIo64 "\n", -9223372036854775807LL - 1, 18446744073709551615ULL, UINT64_MAX);
    printf("%hhd %hhu %hd %hu %zu %td %jd\n", 0x180, -1, -2, -2, sizeof text, text - (text + 3), INTMAX_MAX);
    CHECK(printf("four%n\n", &count) == 5 && count == 4);
    CHECK(sprintf(text, "%d-%d", 12, 34) == 5 && strcmp(text, "12-34") == 0);
    CHECK(snprintf(text, 4, "%s", "abcdef") == 6 && strcmp(text, "abc") == 0 && snprintf(NULL, 0, "%d", 123) == 3);
    return 0;
}
