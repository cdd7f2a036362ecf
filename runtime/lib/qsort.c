/* Provides: qsort bsearch */
#include <stdlib.h>

typedef int Comparison(const void *, const void *);

static void swap(unsigned char *a, unsigned char *b, size_t size)
{
    for (; size != 0; size--) {
        unsigned char first = *a;
        *a++ = *b;
        *b++ = first;
    }
}

/* Shell sort: it needs no stack, and at the sizes that fit these chips it compares about as often as quicksort. */
void qsort(void *base, size_t count, size_t size, Comparison *compare)
{
    size_t total = count * size;
    for (size_t gap = count; gap > 1;) {
        gap = (gap / 4 + gap / 8) | 1;
        size_t stride = gap * size;
        for (size_t next = stride; next != total; next += size) {
            for (size_t offset = next; offset >= stride; offset -= stride) {
                unsigned char *later = (unsigned char *)base + offset, *earlier = later - stride;
                if (compare(earlier, later) <= 0)
                    break;
                swap(earlier, later, size);
            }
        }
    }
}

void *bsearch(const void *key, const void *base, size_t count, size_t size, Comparison *compare)
{
    while (count != 0) {
        const char *middle = (const char *)base + count / 2 * size;
        int order = compare(key, middle);
        if (order == 0)
            return (void *)middle;
        if (order > 0) {
            base = middle + size;
            count--;
        }
        count /= 2;
    }
    return NULL;
}
