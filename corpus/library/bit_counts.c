/* The bit-counting builtins, with one bit and with a run of bits at every place. */
#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

#define CHECK_WIDTH(suffix, type, width) \
    for (int place = 0; place < width; place++) { \
        unsigned type bit = (unsigned type)one << place, run = -bit; \
        CHECK(__builtin_clz##suffix(bit | 1) == width - 1 - place && __builtin_ctz##suffix(run) == place); \
        CHECK(__builtin_ffs##suffix(run) == place + 1 && __builtin_clrsb##suffix(run) == width - 1 - place); \
        CHECK(__builtin_popcount##suffix(run) == width - place && __builtin_parity##suffix(run) == place % 2); \
    }

volatile unsigned char one = 1;

int main(void)
{
    CHECK_WIDTH(, int, 16)
    CHECK_WIDTH(l, long, 32)
    CHECK_WIDTH(ll, long long, 64)
    CHECK(__builtin_ffs(one - 1) == 0 && __builtin_clrsb(one - 1) == 15);
    CHECK(__builtin_bswap16(0x1200 + one) == 0x0112 && __builtin_bswap32(0x12345600 + one) == 0x01563412);
    CHECK(__builtin_bswap64(0x123456789ABCDE00 + one) == 0x01DEBC9A78563412);
    return 0;
}
