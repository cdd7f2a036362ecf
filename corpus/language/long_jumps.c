/* longjmp across callbacks, to an outer activation of the same function, and out of an array's scope. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

static jmp_buf handler;
static int untouched = 1;

static int fail(int code) { longjmp(handler, code); }
static int compare(const void *left, const void *right) { return fail(*(const char *)left + *(const char *)right); }

/* Each level catches, restores its caller's handler, and throws one more. */
static int nest(int depth)
{
    jmp_buf saved;
    int caught;
    memcpy(saved, handler, sizeof saved);
    if ((caught = setjmp(handler)) != 0) {
        memcpy(handler, saved, sizeof saved);
        return depth == 3 ? caught : fail(caught * 10 + depth);
    }
    return depth ? nest(depth - 1) : fail(7);
}

static int returns_normally(void)
{
    jmp_buf own;
    return setjmp(own) ? 1 : 0;
}

int main(void)
{
    char bytes[2] = {2, 3};
    volatile int turns = 0;
    CHECK(1, nest(3) == 7012);
    switch (setjmp(handler)) {
    case 0:
        CHECK(2, returns_normally() == 0);
        untouched = fail(0);
        return 3;
    case 1:
        qsort(bytes, 2, 1, compare);
        return 4;
    case 5:
        break;
    default:
        return 5;
    }
    if (setjmp(handler) < 600) {
        volatile char scratch[120 + untouched];
        scratch[0] = 1;
        fail(turns += scratch[0]);
    }
    CHECK(6, untouched == 1 && turns == 600);
    return 0;
}
