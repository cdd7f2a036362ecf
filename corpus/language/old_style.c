/* K&R definitions, implicit int, implicit declarations, and C23's words as ordinary names. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)

typedef enum { false, true } bool;
static counter;
int tentative[];
int tentative[3];
int tentative[3] = {1, 2, 3};
long mixed();
int narrow(char);

long mixed(small, wide, real, text)
    long wide;
    unsigned char small;
    float real;
    char text[];
{
    return small + wide + (long)real + *text;
}

int narrow(value) char value; { return value + 1; }

int main()
{
    long (*pointer)() = mixed;
    bool done = true;
    CHECK(1, mixed(0x101, 100000L, 2.5f, "a") == 100100);
    CHECK(2, pointer(0x102, 100000L, 3.5, "a") == 100102);
    CHECK(3, later(4) == 8 && counter == 1 && narrow(5) == 6);
    CHECK(4, strlen("four") == 4 && *strchr("ab", 'b') == 'b');
    bump();
    CHECK(5, counter == 2 && tentative[2] == 3 && done);
    return 0;
}

later(n) { counter++; return n * 2; }
void bump(void) { counter++; }
