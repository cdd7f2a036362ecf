/* strtod rounds correctly: at midpoints, one digit to either side of them, and at the ends of the range. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

static int reads(const char *text, uint32_t bits, size_t unread)
{
    char *end;
    float value = strtof(text, &end);
    return memcmp(&value, &bits, 4) == 0 && strlen(end) == unread;
}

int main(void)
{
    CHECK(reads("0.1", 0x3DCCCCCD, 0) && reads(" -12.5e+1x", 0xC2FA0000, 1) && reads("-0.", 0x80000000, 0));
    CHECK(reads("16777217", 0x4B800000, 0) && reads("16777219", 0x4B800002, 0));
    CHECK(reads("1.000000059604644775390625", 0x3F800000, 0));
    CHECK(reads("1.0000000596046447753906250000000000000001", 0x3F800001, 0));
    CHECK(reads("1.000000178813934326171874", 0x3F800001, 0));
    CHECK(reads("3.4028235e38", 0x7F7FFFFF, 0) && reads("1.17549435e-38", 0x00800000, 0) && reads("7.1e-46", 1, 0));
    CHECK(reads("0x1.8p1", 0x40400000, 0) && reads("0X.8", 0x3F000000, 0));
    CHECK(reads("0x1.000001000001p0", 0x3F800001, 0));
    CHECK(reads("1e+", 0x3F800000, 2) && reads("0x.", 0, 2) && reads("-.e1", 0, 4) && reads("", 0, 0));
    CHECK(reads("-Infinity", 0xFF800000, 0) && reads("infin", 0x7F800000, 2) && reads("nan(1_a)", 0x7FC00000, 0));
    errno = 0;
    CHECK(reads("0e99999", 0, 0) && errno == 0 && reads("3.4028236e38", 0x7F800000, 0) && errno == ERANGE);
    errno = 0;
    CHECK(reads("7e-46", 0, 0) && errno == ERANGE && reads("1e-99999", 0, 0) && atof("2.5") == 2.5);
    return 0;
}
