/* Statement expressions, case ranges, local labels and computed goto. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)
#define LARGER(a, b) ({ __auto_type left = (a); __typeof__(b) right = (b); left > right ? left : right; })
#define FIND(array, wanted) ({ \
    __label__ found; \
    int at; \
    for (at = 0; at < 3; at++) if ((array)[at] == (wanted)) goto found; \
    at = -1; \
    found: at; \
})

static int classify(long value)
{
    switch (value) {
    case -5 ... 5: return 1;
    case 6: case 0x7FFFFFFF: return 2;
    default: return 3;
    case -0x7FFFFFFF - 1 ... -100: return 4;
    }
}

static int interpret(const unsigned char *code)
{
    static const void *const operations[] = {&&stop, &&add, &&twice};
    static const int distances[] = {0, &&negate - &&stop};
    int value = 0;
    goto *operations[*code++];
add: value += *code++; goto *operations[*code++];
twice: value *= 2; goto *(&&stop + distances[*code]);
negate: return -value;
stop: return value;
}

static int copy(char *to, const char *from, int length)
{
    int turns = (length + 2) / 3;
    switch (length % 3) {
    case 0: do { *to++ = *from++;
    case 2:      *to++ = *from++;
    case 1:      *to++ = *from++; } while (--turns);
    }
    return to[-1];
}

void never_defined(void);

int main(void)
{
    int values[3] = {4, 5, 6}, index = 1, total = 0;
    char buffer[5];
    CHECK(1, LARGER(index++, LARGER(0L, -1)) == 1 && index == 2 && FIND(values, 6) == 2 && FIND(values, 9) == -1);
    CHECK(2, classify(-5) == 1 && classify(0) == 1 && classify(-6) == 3 && classify(7) == 3);
    CHECK(3, classify(0x7FFFFFFF) == 2 && classify(-100) == 4 && classify(-0x7FFFFFFF - 1) == 4);
    CHECK(4, interpret((const unsigned char *)"\1\3\1\4\2\1") == -14 && interpret((const unsigned char *)"\1\3") == 3);
    CHECK(5, copy(buffer, "abcde", 5) == 'e');
    for (index = 0; index < 5; index++) {
        while (({ if (index == 1) continue; if (index == 3) break; 0; })) {}
        switch (index) case 0: continue;
        do { if (index == 2) break; total += 100; } while (0);
        total += index;
    }
    CHECK(6, total == 2 && index == 3);
    if (sizeof(int) == 8) never_defined();
    if (index == 3) goto inside;
    if (0) {
    inside:
        return 0;
    }
    return 7;
}
