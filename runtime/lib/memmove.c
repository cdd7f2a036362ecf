/* Provides: memmove */
#include <string.h>

/* Whether `target` is one of the `count` bytes at `source`. Only equality is defined between pointers that may be into
 * different objects, hence the search. It goes both ways, so that an overlap ends it after the distance moved. */
static _Bool starts_inside(const unsigned char *target, const unsigned char *source, size_t count)
{
    for (const unsigned char *from = source, *to = target; count != 0 && to++ != source; count--)
        if (from++ == target)
            return 1;
    return 0;
}

void *memmove(void *target, const void *source, size_t count)
{
    unsigned char *to = target;
    const unsigned char *from = source;
    if (starts_inside(to, from, count)) {
        to += count;
        from += count;
        for (; count != 0; count--)
            *--to = *--from;
    } else {
        for (; count != 0; count--)
            *to++ = *from++;
    }
    return target;
}
