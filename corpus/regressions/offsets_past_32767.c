/* Two accesses overlap even if one starts below offset 32768 of an object and the other above. */
#ifdef __TAKT_MCS51__
#define COUNT 400
#define INDEX 327
#else
#define COUNT 4
#define INDEX 3
#endif

struct record { unsigned char bytes[100]; };

static struct record records[COUNT], current;
static volatile unsigned char seven = 7;
static volatile unsigned which = INDEX;

int main(void)
{
    records[which].bytes[0] = seven;
    records[INDEX].bytes[90] = seven;
    current = records[INDEX];
    records[INDEX].bytes[90] = 0;
    if (current.bytes[83 + seven] != 7 || records[which].bytes[90] != 0)
        return 1;

    records[INDEX].bytes[90] = seven + 1;
    records[INDEX] = current;
    return records[INDEX].bytes[90] != 7;
}
