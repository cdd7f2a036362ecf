/* Small steps of a byte in memory, which may be done in place by storing to it more than once. */
static volatile unsigned char count = 3;
static unsigned char up[4] = { 1, 2, 255, 4 }, down[4] = { 1, 2, 3, 4 };

int main(void)
{
    unsigned char n = count;
    for (unsigned char i = 0; i < n; i++)
        up[i] += 2;
    for (unsigned char i = 0; i < n; i++)
        down[i] -= 2;
    return !(up[n - 1] == 1 && up[n] == 4 && down[n - 3] == 255 && down[n - 1] == 1 && down[n] == 4);
}
