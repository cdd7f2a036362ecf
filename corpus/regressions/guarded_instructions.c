/* Branches over one instruction, which the AVR back end turns into skips. */
#include <stdint.h>

volatile uint8_t input, limit = 9, first, second, third;

int main(void)
{
    uint8_t count = 0, end = limit;

    do {
        uint8_t value;

        input = count;
        value = input;
        if (value & 4)
            first = value;
        if (value != end)
            second = value;
        if (!(value & 2))
            third = value;
        count = value + 1;
    } while (count != end);
    return first != 7 || second != 8 || third != 8;
}
