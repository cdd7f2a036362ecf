use takt_semantics::marks::LabelKind::{self, AfterLoop, Case, Else, Entry, Join, LoopBody, Then};

use crate::from_clight::testing::{CHIPS, Upper, assert_exits};

/// The kind and line of each label of `main`.
fn labels(text: &str) -> Vec<(LabelKind, u32)> {
    let program = Upper::new(text, CHIPS[0]).labelled;
    let origins = program.marks.labels.values().filter(|origin| program.functions[origin.function].name == "main");
    origins.map(|origin| (origin.kind, origin.place.line)).collect()
}

#[test]
fn a_label_has_the_line_of_the_code_that_it_starts() {
    let text = "int x; int main(void) {
            if (x)
                x = 1;
            x++;
            if (x == 5)
                return 1;
            for (;;) {
                if (++x > 9) break;
            }
            return x;
        }";
    let expected = [
        (Entry, 1),
        (Then, 3),
        (Else, 2),
        (Join, 4),
        (Then, 6),
        (Else, 5),
        (LoopBody, 8),
        (Then, 8),
        (Else, 8),
        (AfterLoop, 10),
    ];
    assert_eq!(labels(text), expected);
}

#[test]
fn a_cycle_of_gotos_has_a_label() {
    assert_eq!(labels("int main(void) {\n again: goto again;\n }"), [(Entry, 1), (Join, 2)]);
}

#[test]
fn each_case_and_each_gap_has_a_label() {
    let text = "unsigned x; int main(void) {
            switch (x) {
            case 1: return 1;
            case 4: return 2;
            default: return 3;
            }
        }";
    assert_eq!(labels(text), [(Entry, 1), (Case, 5), (Case, 3), (Case, 5), (Case, 4), (Case, 5)]);
}

fn signature(upper: &Upper, name: &str) -> (Vec<u8>, Vec<u8>) {
    let function = upper.rtl_function(name);
    (function.parameters().iter().map(|&value| function.widths[value]).collect(), function.results.clone())
}

#[test]
fn size_and_family_decide_how_an_aggregate_travels() {
    let text = "typedef struct { char c; long l; char *p; } small;
        typedef union { char odd[3]; int i; } either;
        typedef struct { long l[3]; int i; } middling;
        typedef struct { char bytes[21]; } large;
        small a(small s) { s.l += *s.p; return s; }
        either b(either e) { e.odd[2]++; return e; }
        middling c(middling m) { m.i *= 2; return m; }
        large d(char n, large l) { l.bytes[20] += n; return l; }
        int main(void) {
            char five = 5; small s = {1, 100, &five}; either e = {{1, 2, 3}}; middling m = {{0}, 4}; large l = {{0}};
            return a(s).l + b(e).odd[2] + c(m).i + d(1, d(2, l)).bytes[20] + l.bytes[20] + m.i;
        }";
    assert_exits(text, 124);
    let [avr, mcs51] = CHIPS.map(|chip| Upper::new(text, chip));
    assert_eq!(signature(&avr, "a"), (vec![1, 4, 2], vec![1, 4, 2]));
    assert_eq!(signature(&mcs51, "a"), (vec![1, 4, 3], vec![1, 4, 3]));
    assert_eq!(signature(&avr, "b"), (vec![1, 1, 1], vec![1, 1, 1]));
    assert_eq!(signature(&avr, "c"), (vec![2, 4, 4, 4, 2], vec![]));
    assert_eq!(signature(&mcs51, "c"), (vec![3, 3], vec![]));
    assert_eq!(signature(&avr, "d"), (vec![2, 1, 2], vec![]));
}

#[test]
fn every_size_survives_pointers_overlap_recursion_and_variable_arguments() {
    for size in [2, 3, 7, 8, 9, 12, 13, 16, 17, 40] {
        let text = format!(
            "#include <stdarg.h>
            #define N {size}
            typedef struct {{ unsigned char b[N]; }} S;
            union {{ S s; struct {{ char pad; S s; }} shifted; }} u;
            S reversed(const S *p) {{ S r; for (int i = 0; i < N; i++) r.b[i] = p->b[N - 1 - i]; return r; }}
            S same(const S *p) {{ return *p; }}
            S sum(int depth, S x, S y) {{ x.b[0] += y.b[0]; y.b[0] = 1; return depth ? sum(depth - 1, x, y) : x; }}
            int last(int count, ...) {{ va_list list; va_start(list, count); return va_arg(list, S).b[N - 1]; }}
            int main(void) {{
                S s, t; S (*indirect)(int, S, S) = sum;
                for (int i = 0; i < N; i++) s.b[i] = i + 1;
                s = reversed(&s);
                if (s.b[0] != N || s.b[N - 1] != 1) return 1;
                t = indirect(2, s, s);
                if (t.b[0] != 2 * N + 2 || s.b[0] != N) return 2;
                t = sum(0, t, s);
                sum(0, t, t);
                u.s = t;
                u.shifted.s = same(&u.s);
                return u.shifted.s.b[0] != 3 * N + 2 ? 3 : last(1, u.shifted.s) - 1;
            }}"
        );
        assert_exits(&text, 0);
    }
}
