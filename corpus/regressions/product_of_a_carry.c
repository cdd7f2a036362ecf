/* Products and quotients with an operand whose high byte is only a carry, which a peephole may compute another way. */
static volatile unsigned char input = 255;
static volatile unsigned seen;

__attribute__((noinline)) static void see(long long value) { seen = value; }

/* Here the carry cannot happen. */
static int scale(void)
{
    long small = 1 + seen % 128U;
    if (small * 37 == 0)
        return 1;
    see(0);
    see(small);
    return seen != 1;
}

int main(void)
{
    if (scale())
        return 2;
    unsigned word = input + 1U;
    if (word * word != 0)
        return 1;
    seen = word;
    word = input - 1U + seen;
    return word * word != 63492U || 60000U / word != 117;
}
