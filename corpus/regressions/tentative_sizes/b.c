int table[5];
int first(void);
static volatile int last = 4;

int main(void)
{
    table[last] = 7;
    return first() + table[last] != 7;
}
