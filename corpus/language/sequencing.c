/* Each operand is evaluated once, and only where C says. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)

struct pair { int a, b; };
static int calls, global;
static int count(int value) { calls++; return value; }
static int disturb(void) { global = 100; return 1; }
static struct pair make(int a) { return (struct pair){count(a), a + 1}; }
static int both(int first, int second) { return first * 1000 + second; }

int main(void)
{
    int values[3] = {0}, index = 0, *pointer = values;
    unsigned char byte = 250;
    _Bool flag = 0;
    float real = 1.5f;
    struct pair first, second;
    CHECK(1, (count(0) && count(1)) == 0 && (count(2) || count(3)) == 1 && calls == 2);
    CHECK(2, (!count(1) || (count(0) && count(1)) || !(count(0) || count(0))) && calls == 6);
    values[index++] += 5;
    *++pointer = count(0) ? count(1) : 7;
    CHECK(3, index == 1 && values[0] == 5 && values[1] == 7 && calls == 7);
    global += disturb();
    CHECK(4, global == 101);
    CHECK(5, both(global = 3, index = 4) == 3004 && (byte += 10) == 4 && (byte = 0x104 - index) == 0 && byte-- == 0 && byte == 255);
    CHECK(6, (flag += 2) == 1 && ++flag == 1 && --flag == 0 && --flag == 1);
    CHECK(7, real++ == 1.5f && (index *= real) == 10 && (real /= 2) == 1.25f);
    first = second = make(8);
    CHECK(8, first.b == 9 && second.a == 8 && (index ? first : make(0)).a == 8 && make(1).b == 2 && calls == 9);
    CHECK(9, sizeof count(1) == 2 && _Generic(count(1), int: 1, long: count(2)) && calls == 9);
    CHECK(10, (count(5) ?: count(6)) == 5 && (count(0), count(0) ?: 8) == 8 && calls == 12);
    index ? (void)count(0) : (void)0;
    index && count(0);
    index || count(0);
    CHECK(11, calls == 14);
    return 0;
}
