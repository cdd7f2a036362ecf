/* What Takt takes from C23. */
#define CHECK(n, c) do { if (!(c)) return n; } while (0)

static const unsigned char start[] = {
#embed "c23.c" limit(2 + 1) prefix(7, ) suffix(, 9)
};
static const int none[] = {
#embed "c23.c" limit(0) if_empty(42)
};
enum small : unsigned char { low, high = 255 };
static_assert(sizeof(enum small) == 1);

[[nodiscard, gnu::noinline]] static int second(int, [[maybe_unused]] int value) { return value; }

int main(void)
{
    bool truth = 256;
    int *null = nullptr, empty[3] = {}, scalar = {};
    const long fixed = 5;
    typeof(fixed) *pointer = &fixed;
    typeof_unqual(fixed) copy = fixed;
    auto inferred = 1L;
    CHECK(1, sizeof start == 5 && start[0] == 7 && start[1] == '/' && start[2] == '*' && start[4] == 9 && none[0] == 42);
    CHECK(2, truth == true && !false && sizeof true == 1 && null == nullptr && !empty[2] && !scalar);
    CHECK(3, ++copy == 6 && *pointer == 5 && sizeof inferred == 4 && alignof(long) == 1 && second(1, 2) == 2);
    switch (copy) {
    case 6:
        int declared = 1;
        scalar += declared;
        [[fallthrough]];
    case 7:
        scalar += 2;
    default:
    }
    CHECK(4, scalar == 3);
    return 0;
}
