/* A pointer in memory keeps its space when it is copied whole, in bytes, or as part of an integer. */
#include <stdint.h>
#include <string.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

static volatile uint8_t one = 1;
static const char text[] = "flash";
static char near[6] = "near", distant[400] = "distant";

struct entry { uint16_t tag; const char *name; char *buffer; };
static struct entry entries[3] = { { 0x4040, text, near }, { 0x8080, near, near + 1 }, { 0xFFFF, distant, 0 } };

int main(void)
{
    struct entry copy = entries[one], bytes;
    union { const char *pointer; uint32_t number; } from = { 0 }, to;
    CHECK(1, copy.tag == 0x8080 && copy.name[0] == 'n' && copy.buffer[0] == 'e');
    for (uint8_t i = 0; i < 3 * one; i++) {
        for (uint8_t k = 0; k < sizeof bytes * one; k++)
            ((unsigned char *)&bytes)[k] = ((unsigned char *)&entries[i])[k];
        CHECK(2, bytes.name[1] == "lei"[i] && (bytes.buffer == 0) == (i == 2));
        from.number = 0;
        from.pointer = entries[i].name;
        to.number = from.number * one;
        CHECK(3, to.pointer == entries[i].name && to.pointer[0] == "fnd"[i]);
    }
    entries[2 * one].buffer = distant + 300;
    memmove(entries, entries + one, 2 * sizeof *entries);
    entries[one].buffer[2] = 'x';
    CHECK(4, distant[302] == 'x' && entries[0].buffer == near + 1);
    return 0;
}
