/* Builtins and attributes that affect values. */
#include <stdarg.h>
#include <stdint.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

typedef unsigned wide __attribute__((mode(SI)));
enum __attribute__((packed)) tiny { only = 200 };
struct padded { char first; _Alignas(4) char second; };
static char aligned[3] __attribute__((aligned(8)));
union either { int whole; float real; };
struct triple { char values[3]; };

static long total(int count, ...)
{
    va_list list, again;
    long sum = 0;
    va_start(list, count);
    va_copy(again, list);
    while (count--) sum += va_arg(list, struct triple).values[2] + va_arg(list, long);
    sum += va_arg(again, struct triple).values[0];
    va_end(again);
    va_end(list);
    return sum;
}

int main(void)
{
    volatile int large = 30000;
    _Alignas(4) char local[2] = {1, 2};
    struct triple triple = {{1, 2, 3}};
    int result, hidden = 6;
    uint8_t byte;
    CHECK(1, sizeof(wide) == 4 && (wide)-1 > 0 && sizeof(enum tiny) == 1 && sizeof(struct padded) == 8);
    CHECK(2, (uintptr_t)aligned % 8 == 0 && (uintptr_t)local % 4 == 0 && local[1] == 2 && __alignof__(aligned) == 8);
    CHECK(3, __builtin_add_overflow(large, large, &result) && result == -5536 && !__builtin_sub_overflow(large, 1, &result));
    CHECK(4, __builtin_mul_overflow(16u, 16u, &byte) && byte == 0 && __builtin_sub_overflow(0, 1, &byte) && byte == 255);
    CHECK(5, __builtin_expect(large, 0) == 30000 && __builtin_constant_p(1 + 2) && !__builtin_constant_p(large));
    CHECK(6, __builtin_types_compatible_p(int[], int[2]) && !__builtin_types_compatible_p(char, signed char));
    CHECK(7, sizeof __builtin_choose_expr(1, 'a', 1L) == 2 && __builtin_popcount(large) == 7 && __builtin_abs(-large) == large);
    CHECK(8, __builtin_inff() > 1e38f && __builtin_nanf("") != __builtin_nanf("") && ((union either)2.0f).real == 2);
    CHECK(9, total(2, triple, 100000L, triple, total(1, triple, 5L)) == 100016);
    __asm__ volatile("" : "=r"(result) : "0"(hidden) : "memory");
    CHECK(10, result == 6);
    return 0;
}
