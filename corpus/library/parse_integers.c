/* strtol and its relatives at the edges of their ranges, and the small arithmetic of <stdlib.h>. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static int reads(const char *text, int base, long value, int length, int error)
{
    char *end;
    errno = 0;
    return strtol(text, &end, base) == value && end == text + length && errno == error;
}

int main(void)
{
    CHECK(reads(" \t-12x", 10, -12, 5, 0) && reads("+0x1F", 0, 31, 5, 0) && reads("0178", 0, 15, 3, 0));
    CHECK(reads("0xg", 16, 0, 1, 0) && reads("zZ", 36, 1295, 2, 0) && reads(" -", 10, 0, 0, 0));
    CHECK(reads("2147483647", 10, LONG_MAX, 10, 0) && reads("2147483648", 10, LONG_MAX, 10, ERANGE));
    CHECK(reads("-2147483648", 10, LONG_MIN, 11, 0) && reads("-42949672960", 10, LONG_MIN, 12, ERANGE));
    CHECK(reads("1", 37, 0, 0, EINVAL));
    errno = 0;
    CHECK(strtoul("4294967295", NULL, 10) == ULONG_MAX && strtoul("-2", NULL, 10) == ULONG_MAX - 1);
    CHECK(strtoll("-9223372036854775808", NULL, 0) == LLONG_MIN);
    CHECK(strtoumax("ffffffffffffffff", NULL, 16) == UINTMAX_MAX);
    CHECK(errno == 0 && strtoull("18446744073709551616", NULL, 10) == ULLONG_MAX && errno == ERANGE);
    CHECK(atoi(" -32768") == INT_MIN && atol("+100000!") == 100000 && atoll("-5000000000") == -5000000000);

    CHECK(abs(-3) == 3 && labs(-70000) == 70000 && llabs(-5000000000) == 5000000000);
    CHECK(div(-7, 2).quot == -3 && div(-7, 2).rem == -1 && ldiv(100001, -10).rem == 1 && imaxdiv(9, 4).quot == 2);
    srand(1);
    CHECK(rand() == 16838 && rand() == 5758);
    return 0;
}
