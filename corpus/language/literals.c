/* The types and values of constants and strings. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)
#define IS(value, type) _Generic(value, type: 1, default: 0)

static uint32_t bits(float value)
{
    union { float value; uint32_t bits; } both = {value};
    return both.bits;
}

int main(void)
{
    static const wchar_t wide[] = L"a" "é";
    CHECK(1, IS(32767, int) && IS(32768, long) && IS(0x8000, unsigned) && IS(0x10000, long) && IS(65536u, unsigned long));
    CHECK(2, IS(2147483648, long long) && IS(0x80000000, unsigned long) && IS(1LLu, unsigned long long));
    CHECK(3, 0b1010 == 10 && 017 == 15 && 1'000'000 == 1000000 && 0xF'F == 255);
    CHECK(4, IS('a', int) && '\n' == 10 && '\101' == 'A' && '\x41' == 'A' && '\e' == 27);
    CHECK(5, '\xFF' == ((char)-1 < 0 ? -1 : 255));
    CHECK(6, sizeof "é" == 3 && memcmp(u8"\u00e9", "\xC3" "\xA9", 3) == 0 && sizeof "a\0b" == 4 && "\1234"[1] == '4');
    CHECK(7, sizeof wide == 3 * sizeof(wchar_t) && wide[1] == 0xE9 && L'é' == 0xE9);
    CHECK(8, sizeof u"\U0001F600" == 6 && u"\U0001F600"[1] == 0xDE00 && U"\U0001F600"[0] == 0x1F600);
    CHECK(9, IS(1.f, float) && IS(1e0, double) && IS(.1L, long double) && sizeof 1.0 == 4);
    CHECK(10, bits(0.1) == 0x3DCCCCCD && bits(0x1.8p1) == 0x40400000 && bits(0x1p-149) == 1 && bits(-0.0) == 0x80000000);
    CHECK(11, bits(0x1.000001p0) == 0x3F800000 && bits(0x1.0000010000000000000001p0) == 0x3F800001);
    CHECK(12, bits(16777217) == 0x4B800000 && (long)-2.9 == -2 && (_Bool)0.5 && !(_Bool)-0.0);
    return 0;
}
