/* Parts: 8052 */
/* Functions that hold C, and leave by a jump to a function that returns for them. */
#include <stdint.h>

volatile uint8_t steps, choice;

uint8_t counted(void) {
    return ++steps;
}

uint8_t seven(void) __naked {
    __asm
        mov dpl, #7
        ret
    __endasm;
}

static uint8_t doubled_and_counted(void) {
    steps *= 2;
    __asm__("ljmp _counted");
}

static uint8_t chosen(void) __naked {
    if (choice)
        __asm__("ljmp _seven");
    steps += 10;
    __asm__("ljmp _counted");
}

int main(void) {
    steps = 3;
    if (doubled_and_counted() != 7 || chosen() != 18)
        return 1;
    choice = 1;
    return chosen() == 7 && steps == 18 ? 0 : 2;
}
