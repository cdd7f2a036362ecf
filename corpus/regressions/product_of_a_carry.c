/* Products and quotients with an operand whose high byte is only a carry, which a peephole may compute another way. */
static volatile unsigned char input = 255;
static volatile unsigned seen;

int main(void)
{
    unsigned word = input + 1U;
    if (word * word != 0)
        return 1;
    seen = word;
    word = input - 1U + seen;
    return word * word != 63492U || 60000U / word != 117;
}
