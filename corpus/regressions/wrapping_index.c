/* An index that wraps around reaches any element, whatever its step. On the 8051 the elements point to two spaces. */
#include <stdint.h>

static const char text[] = "abc";
static char buffer[4] = "xyz";
static const char *names[4] = {buffer, text, buffer, buffer};
static volatile uint16_t fifth = 52429u, turns = 21846;
static volatile uint32_t wide = 13108;
static volatile uint8_t zero;

int main(void)
{
    uint16_t counter = 0;
    buffer[zero] = 'x' + zero;
    names[zero] = buffer;
    for (uint16_t turn = turns; turn; turn--) counter += 3;
    if (*names[(uint16_t)(fifth * 5u)] != 'a') return 1;
    if (*names[counter - 1] != 'a') return 2;
    return *names[(uint16_t)(wide * 5 - 3)] != 'a';
}
