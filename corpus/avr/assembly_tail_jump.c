/* Parts: atmega328p */
/* Functions that hold C, and leave by a jump to a function that returns for them. */
#include <stdint.h>

volatile uint8_t steps, choice;

uint8_t counted(void)
{
    return ++steps;
}

__asm__(".global seven\n seven: ldi r24, 7\n ret");

__attribute__((naked)) static uint8_t doubled_and_counted(void)
{
    steps *= 2;
    __asm__ volatile("jmp counted");
}

__attribute__((naked)) static uint8_t chosen(void)
{
    if (choice)
        __asm__ volatile("jmp seven");
    steps += 10;
    __asm__ volatile("jmp counted");
}

static uint8_t ordinary(void)
{
    steps += 20;
    __asm__ volatile("jmp counted");
    return 0;
}

int main(void)
{
    if (ordinary() != 21)
        return 3;
    steps = 3;
    if (doubled_and_counted() != 7 || chosen() != 18)
        return 1;
    choice = 1;
    return chosen() == 7 && steps == 18 ? 0 : 2;
}
