/* Pointers that are held in fewer bytes: linked through memory, compared, and widened again when they meet others. */
#include <stddef.h>
#include <stdint.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)
#define OUT_OF_LINE __attribute__((noinline))

static volatile uint8_t five = 5, far = 250;

struct node { uint8_t key; struct node *next; uint16_t weight; };
static struct node few[4], many[28], lots[90];
static const uint8_t table[256] = { [0] = 1, [5] = 6, [254] = 8, [255] = 9 };
static uint8_t whole_page[256], small[12];

#define LIST(name, pool) \
    static OUT_OF_LINE uint16_t name(void) { \
        struct node *head = NULL; \
        uint16_t total = 0; \
        for (uint8_t i = 0; i < sizeof pool / sizeof *pool; i++) { \
            pool[i].key = i; \
            pool[i].weight = 300 + five; \
            pool[i].next = head; \
            head = &pool[i]; \
        } \
        for (; head != NULL; head = head->next) \
            total += head->key + head->weight; \
        return total; \
    }
LIST(sum_few, few)
LIST(sum_many, many)
LIST(sum_lots, lots)

static OUT_OF_LINE uint8_t before(const uint8_t *end) { return end[-1]; }
static OUT_OF_LINE uint8_t *or_null(uint8_t wanted) { return wanted ? small + five : NULL; }
static OUT_OF_LINE int is_null(const void *p) { return p == NULL; }

static OUT_OF_LINE uint16_t fill_page(void)
{
    uint16_t count = 0;
    for (uint8_t *p = whole_page; p != whole_page + 256; p++)
        *p = (uint8_t)(count++ + five);
    return count;
}

int main(void)
{
    CHECK(1, sum_few() == 6 + 4 * 305u);
    CHECK(2, sum_many() == 378 + 28 * 305u);
    CHECK(3, sum_lots() == 4005 + 90 * 305u);
    CHECK(4, fill_page() == 256 && whole_page[far + 5] == 4);
    CHECK(5, before(table + far + 6) == 9 && before(whole_page + far + 6) == 4 && table[five] == 6);
    CHECK(6, is_null(or_null(five - 5)) && !is_null(or_null(five)) && !is_null(table + five));
    CHECK(7, or_null(five) - small == 5 && or_null(five) < small + sizeof small);
    return 0;
}
