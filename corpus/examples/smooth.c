#include <stdint.h>

static volatile uint8_t reading = 200;
static uint16_t average;

static uint16_t smooth(uint8_t sample)
{
    if (sample > 250)
        return average;
    average += sample - average / 8;
    return average;
}

int main(void)
{
    for (uint8_t turn = 0; turn < 100; turn++)
        smooth(reading);
    return average / 8 != 200;
}
