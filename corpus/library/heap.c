/* Random allocations keep their contents, and freeing them all gives the whole heap back. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) do { if (!(condition)) return __LINE__; } while (0)

#define SLOTS 8

static unsigned char *blocks[SLOTS], sizes[SLOTS];

static size_t largest_block(void)
{
    size_t size = 0;
    for (size_t step = 0x8000; step != 0; step /= 2) {
        void *block = malloc(size + step);
        if (block)
            size += step;
        free(block);
    }
    return size;
}

int main(void)
{
    size_t whole = largest_block();
    CHECK(whole >= 200);
    errno = 0;
    CHECK(!malloc(whole + 1) && errno == ENOMEM && !malloc((size_t)-1) && !calloc(0x101, 0x100));

    for (int round = 0; round < 300; round++) {
        unsigned char slot = rand() % SLOTS, size = 1 + rand() % 16, kept = size < sizes[slot] ? size : sizes[slot];
        for (unsigned char i = 0; i < sizes[slot]; i++)
            CHECK(blocks[slot][i] == slot);
        if (rand() % 3 == 0) {
            free(blocks[slot]);
            blocks[slot] = NULL;
            sizes[slot] = 0;
            continue;
        }
        CHECK((blocks[slot] = realloc(blocks[slot], size)) != NULL);
        for (unsigned char i = 0; i < kept; i++)
            CHECK(blocks[slot][i] == slot);
        memset(blocks[slot], slot, sizes[slot] = size);
    }
    for (unsigned char slot = 0; slot < SLOTS; slot++)
        free(blocks[slot]);
    CHECK(largest_block() == whole);

    long *zeros = calloc(3, sizeof(long));
    char *copy = strdup("text"), *part = strndup(copy, 2);
    CHECK(zeros[0] == 0 && zeros[2] == 0 && strcmp(copy, "text") == 0 && strcmp(part, "te") == 0);
    return 0;
}
