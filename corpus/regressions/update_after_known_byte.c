/* A volatile update after a store of a byte that is known, but that a word instruction computes with its neighbour. */
static volatile unsigned char flags = 4;
static volatile unsigned input = 3;

__attribute__((noinline)) static void fetch(unsigned *word) { *word = input; }
__attribute__((noinline)) static int is_wrong(unsigned word) { return word != 0x17FF; }

int main(void)
{
    unsigned word;
    fetch(&word);
    word <<= 11;
    unsigned copy = --word;
    flags |= 1;
    return is_wrong(copy) || flags != 5;
}
