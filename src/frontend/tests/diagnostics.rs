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
    expect![""].assert_eq(&Project::new(AVR, &files).compile().1);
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
        struct other { int x; }
        int last(void) { const int fixed = 1; fixed++; return \"text\" * 2; }";
    check(AVR, text, expect![""]);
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
    check(AVR, text, expect![""]);
}

#[test]
fn directives_that_break_a_rule() {
    let text = "#defin X\n#define F(a, a) a\n#define G(a) #b\n#define H(a) a ## +\nint H(x);\n#if 1 / 0\n#elif 1 +\n\
        #else\n#else\n#endif\n#endif\n#error stop here\n#include <stdnit.h>\nnever reached";
    check(AVR, text, expect![""]);
    check(AVR, "#if 1\nint x;", expect![""]);
    check(AVR, "int x; /* open", expect![""]);
    check(AVR, "char *text = \"open;\nint \u{a0}x;\nvoid f(void) {", expect![""]);
}

#[test]
fn what_is_not_supported_is_refused() {
    let text = "void a(void) __attribute__((signal));
        const char b __attribute__((progmem)) = 1;
        void c(void) { __asm__(\"nop\"); }
        _Atomic int d; _Thread_local int e; const __flash char f;
        void *g(void) { return __builtin_return_address(0); }
        register char h __asm__(\"r2\");";
    check(AVR, text, expect![""]);
    let text = "void a(void) __interrupt(1) {}
        __sbit __at(0x90) b;
        __sfr c; __pdata char d; __sfr __at(0x80) port;
        __code char table[1] = {0};
        void e(void) { char local; __xdata char *p = &local; table[0] = 1; (void)&port; __asm nop __endasm; }";
    check(MCS51, text, expect![""]);
}

#[test]
fn a_clash_between_files_shows_both_places() {
    let first = "int shared = 1; int same(void) { return 0; }\nint main(void) { return same(); }";
    let second = "int shared = 2;\nint same(void) { return 1; }";
    expect![""].assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());

    let first = "extern char *name; extern int count; int scale(int); int hidden(void), strlne(char *);\n\
        int main(void) { return *name + count + scale(1) + hidden() + strlne(name); }";
    let second = "char name[8]; long count; long scale(long n) { return n; }\nstatic int hidden(void) { return 0; }";
    expect![""].assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());

    let first = "int half(), pair();\nint main(void) { return half(1) + pair(1); }";
    let second = "int half(float x) { return x / 2; }\nint pair(int a, int b) { return a; }";
    expect![""].assert_eq(&Project::new(AVR, &[("a.c", first), ("b.c", second)]).summary());
    check(AVR, "int mian(void) { return 0; }", expect![""]);
}

#[test]
fn a_variable_with_one_place_rules_out_recursion() {
    check(MCS51, "int main(void) { __xdata int n = 0; return n ? main() : 0; }", expect![""]);
    check(AVR, "int main(void) { int n = 0; int get(void) { return n; } return get() ? main() : 0; }", expect![""]);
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
    expect![""].assert_eq(&project.summary());
    let given = project.compile().0.diagnostics;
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
