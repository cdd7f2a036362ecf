/* Arrays of variable length and alloca: sizes, parameters, and freeing on every way out. */
#include <alloca.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

static volatile int three = 3;

static int corner(int rows, int columns, int grid[*][*]);
static int corner(int rows, int columns, int grid[rows][columns]) { return grid[rows - 1][columns - 1] + sizeof *grid; }

int main(void)
{
    int length = three, turns = 0;
    typedef int row[length++];
    row grid[length];
    int (*cursor)[three] = grid;
    char *kept = alloca(three);
    CHECK(1, sizeof(row) == 6 && sizeof grid == 24 && sizeof(char[length++]) == 4 && length == 5);
    grid[3][2] = 50;
    cursor += 3;
    CHECK(2, (*cursor)[2] == 50 && cursor - grid == 3 && corner(4, 3, grid) == 56);
    kept[2] = 9;
    /* 600 turns of 120 bytes would use up any stack. */
    for (int index = 0; index < 600; index++) {
        volatile char scratch[40 * three];
        scratch[119] = 1;
        if (index % 2) continue;
        turns += scratch[119];
    }
again: {
        volatile char scratch[40 * three];
        scratch[0] = 1;
        if ((turns += scratch[0]) < 900) goto again;
    }
    CHECK(3, turns == 900 && kept[2] == 9 && grid[3][2] == 50);
    return 0;
}
