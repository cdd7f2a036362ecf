/* An address that is measured from null still finds its constant object, wherever that is kept. */
#include <stdint.h>

static const char table[4] = {11, 22, 33, 44};
static volatile uint8_t two = 2, is_relative;

__attribute__((noinline)) static uintptr_t encode(const char *p, const char *base)
{
    return (uintptr_t)p - (uintptr_t)base;
}

int main(void)
{
    uintptr_t handle = encode(&table[two], is_relative ? table : 0);
    return is_relative ? handle != 2 : *(const char *)handle != 33;
}
