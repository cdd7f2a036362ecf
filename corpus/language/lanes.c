/* Vectors and complex numbers. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)

typedef unsigned char bytes __attribute__((vector_size(4)));
typedef float reals __attribute__((vector_size(8)));

static bytes counted = {1, 2, 3, 250};
static _Complex float unit = 3 + 4.0fi;
static struct { char before; _Complex int number; } holder = {1, 2 - 5i};

static bytes scale(bytes value, unsigned char factor) { return value * factor; }

int main(void)
{
    bytes sum = counted + (bytes){10, 10, 10, 10};
    reals halves = (reals){1, 3} / 2;
    _Complex float product = unit * ~unit, quotient;
    CHECK(1, sum[0] == 11 && sum[3] == 4 && scale(sum, 2)[1] == 24 && (-counted)[0] == 255 && halves[1] == 1.5f);
    sum <<= 1;
    sum[2] = 0;
    CHECK(2, (unsigned long)sum == 0x08001816 && ((bytes)0x04030201UL)[2] == 3);
    CHECK(3, (sum > counted)[0] == -1 && (sum > counted)[2] == 0);
    CHECK(4, product == 25 && __imag__ unit == 4 && unit != 3 && sizeof unit == 8 && (int)unit == 3);
    quotient = product / unit;
    quotient += 1;
    __imag__ quotient *= 2;
    CHECK(5, quotient == 4 - 8.0fi && holder.number * 1i == 5 + 2i && !(unit - unit) && 2.0fi);
    return 0;
}
