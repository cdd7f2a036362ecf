/* Parts: 8052 */
/* The last two bytes of the argument arrive in R0 and R1, and go on unchanged to the next call. In between, one of
   those registers is needed to follow a pointer. */

struct pair {
    unsigned tag;
    unsigned *first;
    unsigned *second;
};

static unsigned cell;
static const struct pair pairs[] = { { 11, &cell, &cell }, { 12, &cell, &cell } };
volatile unsigned total, which, levels = 1;

static void descend(unsigned depth, unsigned seen, struct pair pair)
{
    if (depth)
        descend(0, *pair.first, pair);
    total += seen;
    total += *pair.second;
}

int main(void)
{
    cell = 5 + which;
    descend(levels, 1, pairs[which]);
    return total != 16;
}
