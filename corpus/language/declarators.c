/* Nested declarators, scopes and the three meanings of a name. */
#include <stddef.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

typedef int number;
typedef number row[3];
struct node;
struct list { struct node *head; };
struct node { struct node *next; number number; };
struct outer { char first; struct { char second; union { long third; char bytes[4]; }; }; int tail[]; };
enum { minus = -2, next, large = 70000 };
_Static_assert(offsetof(struct outer, bytes[2]) == 4 && sizeof(struct outer) == 6, "no padding");

static row table[2] = {{1, 2, 3}, {4, 5, 6}};
static int (*second_row(void))[3] { return table + 1; }
static int add(int a, int b) { return a + b; }
static int (*choose(int (*)(int, int)))(int, int);
static int (*choose(int function(int, int)))(int, int) { return function; }
static int apply(int (number), int value);
static int apply(int function(number), int value) { return (**function)(value); }
static int negate(int value) { return -value; }
static int sum(int length, const int values[static const 3]) { return length ? values[length - 1] + sum(length - 1, values) : 0; }
extern inline int one(void) { return 1; }
int original(void) { return 5; }
int other_name(void) __attribute__((alias("original")));
extern int renamed(void) __asm__("original");
extern int absent(void) __attribute__((weak));
static int early;
__attribute__((constructor)) static void prepare(void) { early = 9; }
int shared = 3;

int main(void)
{
    struct node last = {0, 7}, first = {&last};
    struct list list = {&first};
    CHECK(1, (*second_row())[1] == 5 && choose(add)(2, 3) == 5 && apply(negate, 4) == -4 && 1[table][2] == 6);
    CHECK(2, list.head->next->number == 7 && sum(3, *table) == 6 && one() == 1);
    CHECK(3, next == -1 && sizeof large == 4 && sizeof next == 2);
    {
        long number = sizeof number, shared = 4;
        struct node { char only; } inner;
        CHECK(4, number == 4 && sizeof inner == 1 && shared == 4);
        {
            extern int shared;
            CHECK(5, shared == 3);
        }
        goto row;
    }
row:
    CHECK(6, other_name() == 5 && renamed() == 5 && !absent && early == 9);
    return 0;
}
