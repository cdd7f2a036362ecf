/* Nested functions: shared variables, pointers to them, and goto out of them. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)

static int apply(int (*function)(int), int value) { return function(value); }

static int search(int length, int wanted)
{
    __label__ found;
    int squares[5], position = 0;
    void visit(int index)
    {
        if (index == length) return;
        position = index;
        if ((squares[index] = index * index) == wanted) goto found;
        visit(index + 1);
    }
    visit(0);
    return -1;
found:
    return position;
}

int main(void)
{
    int total = 0;
    auto int twice(int);
    int add(int value)
    {
        int inner(void) { return total += twice(value); }
        return inner();
    }
    int twice(int value) { return 2 * value; }
    CHECK(1, add(1) == 2 && apply(add, 10) == 22 && total == 22);
    CHECK(2, search(5, 9) == 3 && search(3, 9) == -1);
    return 0;
}
