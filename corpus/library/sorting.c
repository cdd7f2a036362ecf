/* qsort and bsearch on records of an odd size, at lengths around each change of gap. */
#include <stdlib.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

struct record { int key; char check; };

static int by_key(const void *a, const void *b)
{
    return ((const struct record *)a)->key - ((const struct record *)b)->key;
}

int main(void)
{
    static struct record records[40];
    for (int count = 0; count <= 40; count += 1 + count / 6) {
        int total = 0;
        for (int i = 0; i < count; i++) {
            total += records[i].key = rand() % 50 * 2;
            records[i].check = (char)(records[i].key + 1);
        }
        qsort(records, count, sizeof *records, by_key);
        for (int i = 0; i < count; i++) {
            struct record wanted = records[i], *found = bsearch(&wanted, records, count, sizeof wanted, by_key);
            CHECK(found && found->key == wanted.key && wanted.check == wanted.key + 1);
            CHECK(i == 0 || records[i - 1].key <= wanted.key);
            total -= wanted.key++;
            CHECK(!bsearch(&wanted, records, count, sizeof wanted, by_key));
        }
        CHECK(total == 0);
    }
    return 0;
}
