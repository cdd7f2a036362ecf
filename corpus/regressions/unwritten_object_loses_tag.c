/* An object that is never written, but is not `const`, is still found through a pointer without its third byte. */
#ifdef __TAKT_MCS51__
#define EXTERNAL __xdata
#else
#define EXTERNAL
#endif

static char first[4] = {1, 2, 3, 4}, second[4] = {5, 6, 7, 8};
static volatile unsigned char two = 2;

__attribute__((noinline)) static char get(char *p) { return ((EXTERNAL char *)p)[two]; }

int main(void)
{
    static volatile unsigned address;
    address = (unsigned)second;
    return get(first) != 3 || ((char *)address)[2] != 7;
}
