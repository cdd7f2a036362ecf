/* Provides: calloc aligned_alloc */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *calloc(size_t count, size_t size)
{
    uint32_t total = (uint32_t)count * size;
    if (total > SIZE_MAX) {
        errno = ENOMEM;
        return NULL;
    }
    void *memory = malloc((size_t)total);
    return memory ? memset(memory, 0, (size_t)total) : NULL;
}

/* Every type has alignment 1, and C has this fail for an alignment that is not supported. */
void *aligned_alloc(size_t alignment, size_t size)
{
    return alignment == 1 ? malloc(size) : NULL;
}
