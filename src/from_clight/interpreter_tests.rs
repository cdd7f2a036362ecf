//! The two upper interpreters and Clight's check, on programs from the front end.

use takt_semantics::clight::{Expression, ExpressionKind, LocalId, Statement, StatementKind, TargetId, Type};
use takt_semantics::marks::Label;
use takt_semantics::trace::Stage;

use super::testing::{CHIPS, Upper, assert_exits};

/// Every stage stops on the line that is marked `/* here */`, for a reason that contains `reason`.
#[track_caller]
fn assert_stops(text: &str, reason: &str) {
    let line = text.lines().position(|line| line.contains("/* here */")).unwrap() as u32 + 1;
    for chip in CHIPS {
        let upper = Upper::new(text, chip);
        for stage in upper.stages() {
            let stuck = upper.run(stage).ending.expect_err("the run should stop");
            assert!(stuck.reason.contains(reason), "on {chip}: {}", stuck.reason);
            assert_eq!(stuck.place.line, line, "on {chip}: {}", stuck.reason);
        }
    }
}

#[test]
fn access_out_of_bounds() {
    let text = "int table[4], after;
        int main(void) {
            for (int i = 0; i <= 4; i++)
                table[i] = after; /* here */
            return 0;
        }";
    assert_stops(text, "2 byte(s) at offset 8 of `table`, whose size is 8");
    let text = "int main(void) {
            char text[3] = {1, 2, 3}, *p = text;
            return p[-1]; /* here */
        }";
    assert_stops(text, "at offset -1 of `text`");
}

#[test]
fn access_through_null() {
    let text = "struct pair { int a, b; } *p;
        int main(void) {
            return p->b; /* here */
        }";
    assert_stops(text, "null pointer");
}

#[test]
fn use_after_return() {
    let text = "int *escaped;
        void leak(void) { int local = 1; escaped = &local; }
        int reuse(void) {
            int other = 2, *p = &other;
            return *p + *escaped; /* here */
        }
        int main(void) { leak(); return reuse(); }";
    assert_stops(text, "lifetime has ended");
}

#[test]
fn use_of_an_array_after_its_block() {
    let text = "int main(void) {
            int n = 3; char *p;
            { char array[n]; array[0] = 1; p = array; }
            return *p; /* here */
        }";
    assert_stops(text, "lifetime has ended");
}

#[test]
fn write_to_read_only_data() {
    let text = "int main(void) {
            char *text = \"abc\";
            text[1] = 0; /* here */
            return 0;
        }";
    assert_stops(text, "read-only");
}

#[test]
fn bad_shift_and_division() {
    let text =
        |statement: &str| format!("int count = 16, zero;\nint main(void) {{\nint x = {statement}; /* here */\n}}");
    assert_stops(&text("1 << count"), "shift of a 16-bit value by 16");
    assert_stops(&text("5 % zero"), "division by zero");
}

#[test]
fn bad_calls() {
    let text = "long twice(long x) { return 2 * x; }
        int main(void) {
            int (*wrong)(int) = (int (*)(int))twice;
            return wrong(1); /* here */
        }";
    assert_stops(text, "call to `twice` through a pointer of the wrong signature");
    assert_stops("int (*hook)(void);\nint main(void) { return hook(); } /* here */", "null pointer");
}

#[test]
fn endless_recursion() {
    assert_stops(
        "int down(int n) { return down(n + 1) + 1; } /* here */\nint main(void) { return down(0); }",
        "stack overflow",
    );
}

#[test]
fn an_undefined_value_stops_only_where_it_matters() {
    let text = |last: &str| {
        format!(
            "int table[2];
            int copy(int x) {{ return x; }}
            int main(void) {{
                int never[1], x = copy(never[0]) + 1;
                {last} /* here */
                return 0;
            }}"
        )
    };
    assert_stops(&text("if (x) return 1;"), "a branch depends on an uninitialised value");
    assert_stops(&text("switch (x) { case 1: return 1; }"), "a switch depends");
    assert_stops(&text("table[x & 1] = 0;"), "an address depends");
    assert_stops(&text("*(volatile char *)0x25 = x;"), "a write to hardware depends");
    assert_exits(&text("table[0] = x; if (x & 0) return 1; if (x | 1) return 2;"), 2);
}

#[test]
fn the_set_fields_of_an_undefined_struct_survive_copying() {
    let text = "struct flags { unsigned low : 3, middle : 6, high : 7; long rest; };
        struct flags pass(struct flags f) { return f; }
        int main(void) { struct flags f; f.middle = 41; return pass(f).middle; }";
    assert_exits(text, 41);
}

#[test]
fn pointers_may_stray_and_be_rebuilt() {
    let text = "#include <stdint.h>
        static int seven(void) { return 7; }
        int main(void) {
            int array[2] = {10, 20}, *far = array + 50, *copy;
            for (unsigned i = 0; i < sizeof far; i++)
                ((unsigned char *)&copy)[i] = ((unsigned char *)&far)[i] ^ 0;
            int *computed = (int *)(((uintptr_t)array ^ 0x55 ^ 0x55) + sizeof(int));
            int (*function)(void) = (int (*)(void))((unsigned)seven + 1 - 1);
            return far[-50] + copy[-49] + *computed + function();
        }";
    assert_exits(text, 57);
}

#[test]
fn dependence_on_an_invented_address_is_reported() {
    let text =
        |test: &str| format!("int main(void) {{ char a[4] = {{0}}, b[4], *p = a, *q = b; return {test} ? 1 : 2; }}");
    for (test, depends) in
        [("p < q", true), ("(unsigned)p & 4", true), ("a[(unsigned)q & 3]", true), ("p && p != q && p < p + 2", false)]
    {
        let upper = Upper::new(&text(test), CHIPS[0]);
        assert_eq!(upper.stages().map(|stage| upper.run(stage).used_invented_address), [depends; 3], "{test}");
    }
}

#[test]
fn signed_overflow_wraps_and_is_noted_once_for_each_line() {
    let text = "int main(void) {
            int x = 30000; unsigned u = 65535;
            for (int i = 0; i < 3; i++)
                x += 30000;
            u *= u;
            return x;
        }";
    let upper = Upper::new(text, CHIPS[0]);
    assert_eq!(upper.agreed_exit(), -11072);
    let remarks: Vec<(u32, String)> =
        upper.run(&upper.labelled).remarks.into_iter().map(|(place, text)| (place.line, text)).collect();
    assert_eq!(remarks, [(4, "signed overflow: 30000 + 30000 does not fit 16 bits, and wraps".into())]);
}

#[test]
fn malformed_clight_is_rejected() {
    let upper = Upper::new("int id(int x) { return x; } int main(void) { return id(0); }", CHIPS[0]);
    let id = upper.source.functions.iter().find(|(_, function)| function.name == "id").unwrap().0;
    let constant = |bits: u64, width: u8| Expression {
        ty: Type::Integer { width, signed: false },
        kind: ExpressionKind::Constant(bits),
    };
    let callee = Expression { ty: Type::FunctionPointer, kind: ExpressionKind::Function(id) };
    let step = vec![Statement { place: Default::default(), kind: StatementKind::Continue }];
    let cases = [
        (StatementKind::Return(Some(constant(0, 4))), "u32 is used as i16"),
        (StatementKind::Exit(constant(0x1_0000, 2)), "a constant does not fit its type"),
        (StatementKind::Break, "it is not in a loop"),
        (StatementKind::Loop { body: Vec::new(), step }, "it is not in the body of a loop"),
        (StatementKind::Goto(TargetId::from_u32(9)), "target9 is defined 0 times"),
        (StatementKind::Cost(Label::from_u32(0)), "a label does not exist"),
        (StatementKind::SaveStack(LocalId::from_u32(9)), "x9 does not exist"),
        (StatementKind::Switch { value: constant(0, 1), arms: Vec::new() }, "the first arm does not start at 0"),
        (
            StatementKind::Call { result: None, returns: None, callee, arguments: Vec::new() },
            "does not match the callee",
        ),
    ];
    for (kind, reason) in cases {
        let mut program = upper.source.clone();
        program.functions[id].body.push(Statement { place: Default::default(), kind });
        let malformed = program.check(&upper.chip).expect_err(reason);
        assert!(malformed.function == "id" && malformed.reason.contains(reason), "{malformed:?}");
    }
}
