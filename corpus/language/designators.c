/* Designators, elided braces and overrides, for static and automatic objects alike. */
#include <string.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

struct point { int x, y; };
struct shape { char name[4]; struct point corners[2]; union { long whole; char bytes[4]; }; unsigned low : 3, : 2, high : 6; };
struct flexible { char length; int values[]; };

#define DEFINE(storage) \
    storage struct shape elided = {"abcd", 1, 2, 3, 4, 5, 6, 7}; \
    storage struct shape resumed = {.corners[0].y = 8, 9, 10, .bytes[1] = 1, 2, .high = 33}; \
    storage struct shape replaced = {.corners = {{1, 2}, {3, 4}}, .corners[1] = {5}, .whole = -1, .bytes[2] = 3}; \
    storage int sparse[] = {[4] = 1, 2, [1] = 3, [4] = 0}; \
    storage struct point ranged[4] = {[0 ... 2].y = 6, {7}}; \
    storage char words[][3] = {"ab", {"c"}, 'd', 'e'}; \
    storage char dense[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26}; \
    CHECK(1, memcmp(elided.name, "abcd", 4) == 0 && elided.corners[1].y == 4 && elided.whole == 5); \
    CHECK(2, elided.low == 6 && elided.high == 7 && resumed.low == 0 && resumed.high == 33); \
    CHECK(3, resumed.corners[0].x == 0 && resumed.corners[1].y == 10 && resumed.whole == 0x020100); \
    CHECK(4, replaced.corners[0].y == 2 && replaced.corners[1].x == 5 && replaced.corners[1].y == 0); \
    CHECK(5, replaced.whole == 0x030000); \
    CHECK(6, sizeof sparse == 6 * sizeof(int) && sparse[1] == 3 && sparse[4] == 0 && sparse[5] == 2); \
    CHECK(7, ranged[0].y == 6 && ranged[2].y == 6 && ranged[2].x == 0 && ranged[3].x == 7 && ranged[3].y == 0); \
    CHECK(8, sizeof words == 9 && memcmp(words, "ab\0c\0\0de", 9) == 0 && dense[25]++ == 26); \
    return 0

static int statics(void) { DEFINE(static); }
static int automatics(void) { DEFINE(auto); }

static struct flexible extended = {2, {11, 12}};
static struct point origin = {1, 2}, *literal = &(struct point){.y = 3};
static int *inside = &origin.y, distance = &origin.y - &origin.x;
static const int base = 4;
static int derived = base * 2 + "ab"[1];
static void *itself = &itself;

int main(void)
{
    int calls = 0, failure = statics();
    int once[3] = {[0 ... 2] = ++calls};
    struct point copies[2] = {origin, [1].y = calls};
    for (int turn = 0; turn < 2 && !failure; turn++) failure = automatics() * 10;
    if (failure) return failure;
    CHECK(101, extended.values[1] == 12 && literal->y == 3 && *inside == 2 && distance == 1 && itself == &itself);
    CHECK(102, derived == 8 + 'b' && calls == 1 && once[2] == 1 && copies[0].y == 2 && copies[1].x == 0);
    origin = (struct point){origin.y, origin.x};
    CHECK(103, origin.x == 2 && origin.y == 1 && ((int[]){5, 6, 7})[calls] == 6);
    return 0;
}
