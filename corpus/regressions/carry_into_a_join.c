/* Wide values that are nearly always the same, stepped by word instructions just before paths join. */
static volatile signed char input = 1;
static volatile unsigned long seen;

__attribute__((noinline)) static void see(unsigned long value) { seen += value + 1; }

int main(void)
{
    unsigned long count = input == 1;
    for (; count; count--)
        see(0);
    see(count);

    signed char other = input;
    int value = (input == 0) + 1;
    if (other && input > 1)
        value = other;
    see(value);
    return seen != 4;
}
