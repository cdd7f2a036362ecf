/* A builtin that only hints still has the result type that GCC gives it. */
static volatile unsigned word = 0x8001;
static unsigned pair[2] = { 3, 4 };

int main(void)
{
    if (sizeof __builtin_expect(word, 1) != sizeof(long) || __builtin_expect(word, 1) << 8 >> 20 != 8)
        return 1;
    if (-__builtin_expect(word, 0) >= 0 || !__builtin_expect(word && pair[0], 1))
        return 2;
    return _Generic(__builtin_assume_aligned(pair, 1), void *: 0, default: 3);
}
