/* Neither the stack nor an object may lie on an address that the program uses by number. */
#ifdef __TAKT_MCS51__
#define HIGH (*(volatile __xdata unsigned char *)0xFFF0)
#define LOW (*(volatile __xdata unsigned char *)0x0002)
#else
#define HIGH (*(volatile unsigned char *)0x4A)
#define LOW (*(volatile unsigned char *)0x4B)
#endif

static volatile char outside[300] = {[1] = 1};

static int descend(int depth)
{
    volatile char cells[20];
    int sum = 0;
    for (int i = 0; i < 20; i++) cells[i] = outside[1];
    HIGH = 0;
    LOW = 0;
    for (int i = 0; i < 20; i++) sum += cells[i];
    return depth ? sum + descend(depth - 1) : sum;
}

int main(void) { return descend(outside[1] + 2) != 80; }
