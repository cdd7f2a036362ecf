/* Each family's data layout, and the 8051's memory spaces. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CHECK(n, c) do { if (!(c)) return n; } while (0)

enum small { zero };
enum negative { below = -129 };
struct fields { int plain : 3; unsigned across : 7; signed last : 1; };
struct long_fields { unsigned long low : 20; long long high : 40; };
static volatile struct { char text[40]; struct fields fields; } device, copy;

#ifdef __TAKT_MCS51__
static __code char message[] = "code";
static const char constant[] = "const";
static __xdata int far_value = 1;
static __idata int near_value = 2;
static __xdata __at(0x7000) unsigned char placed;
static const void *const generic[] = {&far_value, &near_value, message};

static char first(const __code char *text) __reentrant { return *text; }
static unsigned char tag(const void *pointer) { return (uintptr_t)pointer >> 16; }

static int spaces(void)
{
    __xdata int local = 3;
    __xdata int *far = &local;
    __data int *near = &near_value;
    int *any = near;
    CHECK(21, sizeof far == 2 && sizeof near == 1 && sizeof any == 3 && sizeof &first == 2);
    CHECK(22, *far + *any == 5 && any == near && any != far && first("x") == 'x' && first(constant) == 'c');
    CHECK(23, tag(generic[0]) == 0 && tag(generic[1]) == 0x40 && tag(generic[2]) == 0x80 && strlen(message) == 4);
    placed = 7;
    CHECK(24, (uintptr_t)&placed == 0x7000 && placed == 7);
    return 0;
}
#endif

int main(void)
{
    struct fields fields = {7, 100, -1};
    struct long_fields wide = {0xFFFFF, -2};
    unsigned char bytes[sizeof fields];
    CHECK(1, sizeof(short) == 2 && sizeof(int) == 2 && sizeof(long) == 4 && sizeof(size_t) == 2 && sizeof(double) == 4);
    CHECK(2, wide.low + 1 == 0 && wide.low + 1L == 0x100000 && wide.high >> 1 == -1 && (unsigned long)wide.low + 1 != 0);
    device.fields = fields;
    device.fields.last = 0;
    device.text[39] = 1;
    copy = device;
    CHECK(3, copy.fields.across == 100 && copy.fields.last == 0 && copy.text[39] == 1);
    memset(&fields, 0, sizeof fields);
    fields.across = 0x7F;
    fields.plain = 7;
    memcpy(bytes, &fields, sizeof bytes);
#ifdef __TAKT_MCS51__
    CHECK(4, (char)-1 > 0 && fields.plain == 7 && bytes[0] == 7 && bytes[1] == 0x7F);
    CHECK(5, sizeof(enum small) == 1 && sizeof(enum negative) == 2 && sizeof(ptrdiff_t) == 4 && sizeof(wchar_t) == 4);
    return spaces();
#else
    CHECK(4, (char)-1 < 0 && fields.plain == -1 && bytes[0] == 0xFF && bytes[1] == 3);
    CHECK(5, sizeof(enum small) == 2 && sizeof(void *) == 2 && sizeof(ptrdiff_t) == 2 && sizeof(wchar_t) == 2);
    return 0;
#endif
}
