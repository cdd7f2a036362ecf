/* A jump table in which several entries have one label, and a target too far for the entries to reach. */
static volatile unsigned char input;
static volatile unsigned long total;

#define FOUR(n) total += n; total ^= 0x01020304; total -= 3; total ^= 0x01020304;
#define BULK(n) FOUR(n) FOUR(n) FOUR(n) FOUR(n) FOUR(n) FOUR(n) FOUR(n) FOUR(n)

__attribute__((noinline)) static unsigned char classify(unsigned char x)
{
    switch (x) {
    case 0: BULK(1) return 10;
    case 1: BULK(2) return 11;
    case 2: BULK(3) return 12;
    case 6: BULK(4) return 13;
    case 7: BULK(5) return 14;
    case 8: BULK(6) return 15;
    case 9: BULK(7) return 16;
    case 10 ... 12: BULK(8) return 17;
    case 13: BULK(9) return 18;
    case 14: total = 0; return 19;
    case 15: total = 1; return 20;
    }
    total++;
    return 1;
}

int main(void)
{
    static const unsigned char expected[] = { 10, 11, 12, 1, 1, 1, 13, 14, 15, 16, 17, 17, 17, 18, 19, 20, 1 };
    for (input = 0; input < sizeof expected; input++)
        if (classify(input) != expected[input])
            return 1 + input;
    return 0;
}
