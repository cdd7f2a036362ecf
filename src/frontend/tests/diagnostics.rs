//! What the user is told, and where.

use expect_test::{Expect, expect};

use super::{AVR, MCS51, Project, corpus};
use crate::frontend::warnings::FLAGS;

fn check(chip: &str, text: &str, expected: Expect) {
    expected.assert_eq(&Project::of(chip, text).summary());
}

#[test]
fn an_error_shows_its_line_its_macros_and_its_includes() {
    let files = [
        ("main.c", "#include \"board.h\"\nint main(void) { return 0; }\n"),
        ("board.h", "#include \"drivers/led.h\"\n"),
        (
            "drivers/led.h",
            "int port_b;\n#define PORT prot_b\n#define ON(bit) (PORT |= 1 << bit)\nvoid on(void) { ON(3); }\n",
        ),
    ];
    expect![[r#"
        error: `prot_b` is not declared
         --> drivers/led.h:4:17
          |
        4 | void on(void) { ON(3); }
          |                 ^^
          |
          = help: did you mean `port_b`?
          = note: included from board.h:1
          = note: included from main.c:1
        note: expanded from the macro `ON`
         --> drivers/led.h:3:18
          |
        3 | #define ON(bit) (PORT |= 1 << bit)
          |                  ^^^^
        note: expanded from the macro `PORT`
         --> drivers/led.h:2:14
          |
        2 | #define PORT prot_b
          |              ^^^^^^
    "#]]
    .assert_eq(&Project::new(AVR, &files).compile().1);
}

#[test]
fn one_run_reports_many_errors_and_none_twice() {
    let text = "struct point { int x, height; };
        uint8_t level;
        int area(struct point p, struct point *q) {
            int total = 1
            if (totl > 0) { p->x = 1; } else q.x = 2;
            totl = level + 1;
            for (int i = 0; i < ; i++) total += p.hieght;
            retrun total;
            area(p);
            goto don;
        done:
            break;
        }
        int last(void) { const int fixed = 1; fixed++; return \"text\" * 2; }
        struct other { int x; }
        int after;";
    check(
        AVR,
        text,
        expect![[r#"
        2:9: Error: `uint8_t` is not a type
            it is declared in `<stdint.h>`
        4:26: Error: expected `;`
        5:17: Error: `totl` is not declared
            did you mean `total`?
        5:29: Error: `struct point` is not a pointer
            did you mean `.`?
        5:46: Error: `struct point *` is a pointer
            did you mean `->`?
        7:33: Error: expected an expression, not `;`
        7:51: Error: `struct point` has no member named `hieght`
            did you mean `height`?
        8:13: Error: `retrun` is not a type
            did you mean `return`?
        9:13: Error: `area` takes 2 arguments, not 1
            3:13: it is declared here
        12:13: Error: this is not inside a loop or a `switch`
        10:18: Error: there is no label `don` in this function
            did you mean `done`?
        14:47: Error: cannot change a read-only object of type `const int`
            14:36: it is declared here
        14:70: Error: this operator cannot be applied to `char *` and `int`
        15:31: Error: expected `;` after this `}`
    "#]],
    );
}

#[test]
fn declarations_that_break_a_rule() {
    let text = "int twice; long twice;
        static int hidden; int hidden;
        struct tag { int a; char a; int wide : 17; void nothing; };
        union tag other;
        int negative[-1], computed = twice;
        short long both;
        struct missing object = {0};
        _Static_assert(sizeof(int) == 4, \"needs 32 bits\");
        int list[2] = {[2] = 1}; int octal = 09, suffix = 1x; char none = '';
        void f(int n) {
            switch (n) { case 1 ... 5: case 3: default: default:; }
            goto inside; { int array[n]; inside:; }
            &n = 0; (void)&(n + 1); _Generic(n, long: 0);
        }";
    check(
        AVR,
        text,
        expect![[r#"
        1:17: Error: `twice` is declared as `long`, but was `int`
            1:5: the earlier declaration is here
        2:32: Error: `hidden` is declared both with and without `static`
            2:20: the earlier declaration is here
        3:48: Error: the width of this bit-field must be from 1 to 16, not 17
        3:57: Error: a member cannot have the type `void`
        3:34: Error: there is already a member named `a`
            3:26: it is declared here
        4:15: Error: this tag belongs to `struct tag`
            3:16: it is first declared here
        5:22: Error: the length of this array is negative
        6:9: Error: these words do not make a type
        7:24: Error: an object cannot have the incomplete type `struct missing`
        8:24: Error: static assertion failed: needs 32 bits
        9:25: Error: this index must be from 0 to 1, not 2
        9:46: Error: `9` is not a digit in base 8
        9:75: Error: a character constant cannot be empty
        11:40: Error: the `switch` already has this case
            11:26: the other is here
        11:57: Error: the `switch` already has this case
            11:48: the other is here
        13:13: Error: this is only a value, so it cannot be changed
        13:27: Error: `&` needs an object or a function, but this is only a value
        13:46: Error: no association matches `int`
        12:18: Error: this jumps past a variable length or an alignment, or into a statement expression
            12:32: it starts here
    "#]],
    );
}

#[test]
fn directives_that_break_a_rule() {
    let text = "#defin X\n#define F(a, a) a\n#define G(a) #b\n#define H(a) a ## +\nint H(x);\n#if 1 / 0\n#elif 1 +\n\
        #else\n#else\n#endif\n#endif\n#error stop here\n#include <stdnit.h>\nnever reached";
    check(
        AVR,
        text,
        expect![[r#"
        1:2: Error: `#defin` is not a directive
            did you mean `define`?
        2:14: Error: this macro parameter appears twice
        3:14: Error: `#` must precede a macro parameter
        5:5: Error: `##` makes `x+`, which is not a token
            4:19: expanded from the macro `H`
        6:7: Error: division by zero
        7:9: Error: expected a value in this condition
        9:2: Error: only `#endif` can follow `#else`
        11:2: Error: this `#endif` has no `#if`
        12:2: Error: #error stop here
        13:10: Error: cannot find the file `stdnit.h`
            did you mean `stdint.h`?
    "#]],
    );
    check(
        AVR,
        "#if 1\nint x;",
        expect![[r#"
        1:2: Error: this conditional has no `#endif`
    "#]],
    );
    check(
        AVR,
        "int x; /* open",
        expect![[r#"
        1:8: Error: this comment is not closed
    "#]],
    );
    check(
        AVR,
        "char *text = \"open;\nint \u{a0}x;\nvoid f(void) {",
        expect![[r#"
        1:14: Error: this quote is not closed
        3:14: Error: this `{` is not closed
    "#]],
    );
}

#[test]
fn what_is_not_supported_is_refused() {
    let text = "_Atomic int d; _Thread_local int e;
        void *g(void) { return __builtin_return_address(0); }";
    check(
        AVR,
        text,
        expect![[r#"
        1:1: Error: `_Atomic` is not supported
        1:16: Error: `_Thread_local` is not supported
        2:32: Error: `__builtin_return_address` is not supported
    "#]],
    );
    let text = "void a(void) __using(4) {}
        __sbit __at(0x90) b;
        __sfr c; __pdata char d; __sfr __at(0x80) port;
        __code char table[1] = {0};
        void e(void) { char local; __xdata char *p = &local; table[0] = 1; (void)&port; __asm nop __endasm; }";
    check(
        MCS51,
        text,
        expect![[r#"
            1:21: Error: a register bank must be from 0 to 3, not 4
            3:15: Error: this register has no address
                give one with `__at`
            5:54: Warning: initialising `__xdata char *` with `char *` changes the memory space
            5:62: Error: cannot change a read-only object of type `__code char`
            5:82: Error: no pointer can reach a special function register or a bit
        "#]],
    );
}

#[test]
fn a_clash_between_files_shows_both_places() {
    let first = "int shared = 1; int same(void) { return 0; }\nint main(void) { return same(); }";
    let second = "int shared = 2;\nint same(void) { return 1; }";
    expect![[r#"
        b.c:1:5: Error: `shared` is defined twice
            a.c:1:5: the first definition is here
        b.c:2:5: Error: `same` is defined twice
            a.c:1:21: the first definition is here
    "#]]
    .assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());

    let first = "extern char *name; extern int count; int scale(int); int hidden(void), strlne(char *);\n\
        int main(void) { return *name + count + scale(1) + hidden() + strlne(name); }";
    let second = "char name[8]; long count; long scale(long n) { return n; }\nstatic int hidden(void) { return 0; }";
    expect![[r#"
        a.c:1:14: Error: `name` is declared as `char *`, but defined as `char [8]`
            b.c:1:6: the definition is here
        a.c:1:31: Error: `count` is declared as `int`, but defined as `long`
            b.c:1:20: the definition is here
        a.c:1:42: Warning: `scale` is declared as `int (int)`, but defined as `long (long)`
            b.c:1:32: the definition is here
        a.c:2:52: Error: `hidden` is not defined in any file
            b.c:2:12: this definition is `static`, so other files cannot use it
        a.c:2:63: Error: `strlne` is not defined in any file
            did you mean `strlen`?
    "#]]
    .assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());

    let first = "int half(), pair();\nint main(void) { return half(1) + pair(1); }";
    let second = "int half(float x) { return x / 2; }\nint pair(int a, int b) { return a; }";
    expect![[r#"
        a.c:2:25: Error: this call does not match the definition of `half`: an argument of type `int` would be taken as `float`
            b.c:1:5: the definition is here
        a.c:2:35: Warning: this call does not match the definition of `pair`: the number of arguments is 1, not 2
            b.c:2:5: the definition is here
    "#]].assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());
    check(
        AVR,
        "int mian(void) { return 0; }",
        expect![[r#"
        Error: the program does not define a function `main`
    "#]],
    );
}

#[test]
fn a_variable_with_one_place_rules_out_recursion() {
    check(
        MCS51,
        "int main(void) { __xdata int n = 0; return n ? main() : 0; }",
        expect![[r#"
        1:30: Error: this variable has one fixed place, but its function can call itself
            a variable is fixed if it or its address names a memory space, or if a nested function uses it
    "#]],
    );
    check(
        AVR,
        "int main(void) { int n = 0; int get(void) { return n; } return get() ? main() : 0; }",
        expect![[r#"
        1:22: Error: this variable has one fixed place, but its function can call itself
            a variable is fixed if it or its address names a memory space, or if a nested function uses it
    "#]],
    );
}

const DOUBTFUL: &str = "#include <stdio.h>
    #define TWICE 1
    #define TWICE 2
    #warning on purpose
    #pragma unheard_of
    #undef TWICE extra
    #include <stdarg.h>
    int *escape(int n, ...) { va_list list; va_start(list, n); va_arg(list, char); return &n; }
    int partial(int n) __attribute__((noinlin));
    int partial(int n) { if (n) return 1; }
    untyped; int few();
    int main(void) {
        long day = 24 * 60 * 60, mask = 1 << 20;
        unsigned char byte = 300, pair[2] = {1, 2, 3};
        int never, sometimes, spare, *pointer = 5, large = 40000;
        const char *fixed = \"\\q\"; char *loose = fixed;
        if (day = never) sometimes = pair[2] / 0;
        printf(\"%d %s %ld\", day, sometimes);
        pointer = &day;
        return byte == 256 || mask & 1 == large || undeclared(loose) || few();
    }
    int undeclared(char *text) { return 0; }
    int few(int n) { return 0; }";

#[test]
fn every_warning_can_be_given() {
    let project = Project::of(AVR, DOUBTFUL).with_warnings(&["all", "overflwo"]);
    expect![[r#"
        Warning: there is no warning named `overflwo`
            did you mean `overflow`?
        3:13: Warning: the macro `TWICE` is redefined
            2:13: it was defined here
        4:6: Warning: #warning on purpose
        5:13: Warning: `#pragma unheard_of` is ignored
        6:18: Warning: the rest of this directive is ignored
        8:77: Warning: `char` is passed as `int`
        8:91: Warning: this returns the address of an object that ends with the call
            8:21: it is declared here
        9:39: Warning: the unknown attribute `noinlin` is ignored
            did you mean `noinline`?
        10:43: Warning: control can reach the end without returning a value
        11:5: Warning: no type is given, so `int` is assumed
        13:28: Warning: 86400 overflows the 16 bits of `int`, and becomes 20864
            to compute in 32 bits, make an operand `long`, as in `1L`
        13:43: Warning: cannot shift by 20: `int` has 16 bits
            to compute in 32 bits, make an operand `long`, as in `1L`
        14:30: Warning: 300 does not fit `unsigned char`, and becomes 44
        14:52: Warning: there is no room for this initialiser, so it is ignored
        15:49: Warning: initialising `int *` with `int` makes a pointer from an integer
        15:60: Warning: 40000 does not fit `int`, and becomes -25536
        16:29: Warning: `\q` is not an escape sequence
        16:49: Warning: initialising `char *` with `const char *` discards `const`
        17:13: Warning: this condition is an assignment
            write `==` to compare, or add parentheses
        17:43: Warning: index 2 is outside the array of type `unsigned char [2]`
        17:46: Warning: division by zero
        18:29: Warning: `%d` takes `int`, not `long`
            write `%ld`
        18:34: Warning: `%s` takes `char *`, not `int`
        18:16: Warning: there is no argument for `%ld`
        19:19: Warning: assigning `long *` to `int *` changes the type that is pointed to
        20:21: Warning: this is always false, because `unsigned char` cannot hold 256
        20:36: Warning: the comparison after this operator is made first
            add parentheses to say which is meant
        20:52: Warning: `undeclared` is called with no declaration
        17:19: Warning: `never` is used before it has a value
            15:13: it is declared here
        18:34: Warning: `sometimes` may be used before it has a value
            15:20: it is declared here
        15:31: Warning: `spare` is never used
        20:73: Warning: this call does not match the definition of `few`: the number of arguments is 0, not 1
            23:9: the definition is here
    "#]]
    .assert_eq(&project.summary());
    let avr = "#include <setjmp.h>
        const __flash char text[] = \"a\"; volatile int count; jmp_buf back;
        __attribute__((signal)) void __vector_2(void) { longjmp(back, 1); }
        __attribute__((signal)) void __vector_1(void) { count++; }
        __attribute__((signal)) void TIMER_vect(void) {}
        int main(void) { const char *plain = text; *(volatile char *)0x3D = 1; __builtin_avr_sei(); return *plain + count; }";
    let mcs51 = "__sfr __at(0x81) SP; void main(void) { SP = 0x60; }";
    let projects = [project, Project::of(AVR, avr).with_warnings(&["all"]), Project::of(MCS51, mcs51)];
    let given: Vec<_> = projects.iter().flat_map(|project| project.compile().0.diagnostics).collect();
    for (flag, _) in FLAGS {
        assert!(given.iter().any(|each| each.flag == Some(flag)), "{flag}");
    }
}

#[test]
fn flags_choose_warnings_and_make_errors() {
    let outcome = |flags: &[&str]| {
        let text = "int main(void) { int spare; return 300 * 300; }";
        let diagnostics = Project::of(AVR, text).with_warnings(flags).compile().0.diagnostics;
        diagnostics.iter().map(|each| format!("{:?} {}", each.severity, each.flag.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(outcome(&[]), ["Warning overflow"]);
    assert_eq!(outcome(&["all"]), ["Warning overflow", "Warning unused-variable"]);
    assert_eq!(outcome(&["no-overflow", "unused-variable"]), ["Warning unused-variable"]);
    assert_eq!(outcome(&["error"]), ["Error overflow"]);
    assert_eq!(outcome(&["no-error=overflow", "error"]), ["Warning overflow"]);
    assert_eq!(outcome(&["error=unused-variable"]), ["Warning overflow", "Error unused-variable"]);
    assert_eq!(outcome(&["error", "no-everything"]), [""; 0]);
}

#[test]
fn sound_idioms_get_no_warning() {
    let text = "#include <stdio.h>
        #include <stdlib.h>
        enum state { off, on };
        int pick(enum state state) { switch (state) { case off: return 1; case on: return 2; } }
        int stop(int n) { if (n) return 1; abort(); }
        int spin(void) { for (;;) {} }
        int main(void) {
            int previous, read, either, cells[2], *end = &cells[2];
            unsigned char cleared = ~0x80;
            for (int i = 0; i < 3; i++) { if (i) cleared += previous; previous = i; }
            if (scanf(\"%d %*s %[^]]\", &read, (char *)end) && (either = read)) cleared |= either;
            printf(\"%-*.2s %lu %hhx %% %zu\", 3, \"a\", 1UL, cleared, sizeof read);
            return sizeof(int) > 2 ? 1 << 20 : 1 << 15;
        }";
    assert_eq!(Project::of(AVR, text).with_warnings(&["all"]).summary(), "");
    for path in corpus(&["bench"]) {
        for chip in [AVR, MCS51] {
            assert_eq!(Project::of(chip, std::fs::read(&path).unwrap()).summary(), "", "{}", path.display());
        }
    }
}
