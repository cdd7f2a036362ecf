use expect_test::{Expect, expect};

use super::testing::{CHIPS, Upper, assert_exits};

/// Compares the RTL of the function `f`, without its line numbers.
#[track_caller]
fn check(text: &str, chip: &str, expected: Expect) {
    let printed = Upper::new(text, chip).rtl_function("f").to_string();
    let lines: Vec<&str> = printed.lines().map(|line| line.split(" ; ").next().unwrap_or(line).trim_end()).collect();
    expected.assert_eq(&lines.join("\n"));
}

#[test]
fn only_live_locals_that_change_become_parameters() {
    let text = "int f(int n) {
            int sum = 0, step = 3, scratch;
            while (n > 0) { scratch = n * 4; sum += scratch; n -= step; }
            return sum;
        }
        int main(void) { return f(7); }";
    assert_exits(text, 48);
    check(
        text,
        CHIPS[0],
        expect![[r#"
        "f" -> (2) {
          b0(v0:2):
            mark L2
            goto b1(v0, 0:2)
          b1(v1:2, v2:2):
            mark L3
            if 0:2 <s v1 then [L4] b2 else [L5] b3
          b2:
            v5:2 = v1 << 2:1
            v6:2 = v2 + v5
            v7:2 = v1 - 3:2
            goto b1(v7, v6)
          b3:
            mark L6
            return v2
        }"#]],
    );
}

#[test]
fn constant_offsets_and_idle_casts_are_folded() {
    let text = "struct point { char tag; int at[3]; } points[4];
        unsigned char f(struct point *p, unsigned char c) { p[1].at[2] = points[2].at[1]; return (long)c; }
        int main(void) { points[2].at[1] = 5; return f(points, 200) + points[1].at[2]; }";
    assert_exits(text, 205);
    check(
        text,
        CHIPS[1],
        expect![[r#"
        "f" -> (1) {
          b0(v0:3, v1:1):
            mark L2
            v2:2 = generic[&g0+17:3]
            generic[v0 +12] = v2
            return v1
        }"#]],
    );
}

#[test]
fn a_branch_that_is_decided_keeps_its_label_and_loses_its_other_arm() {
    let text = "int f(void) { int on = 1, unused[4]; if (on) return 2; unused[0] = 1; return unused[0]; }
        int main(void) { return f(); }";
    assert_exits(text, 2);
    check(
        text,
        CHIPS[0],
        expect![[r#"
        "f" -> (2) {
          b0:
            mark L2
            goto [L3] b1
          b1:
            return 2:2
        }"#]],
    );
}

#[test]
fn jumps_into_loops_keep_the_values_of_locals() {
    let text = "int f(int n) {
            int a = 1, b = 2;
            if (n & 1) goto middle;
            switch (n & 6) {
            case 0: do { a += b;
            case 2:      b ^= a;
            middle:      a++;
            case 4:      if (a > 40) goto out;
                    } while (--n > 0);
            }
            b = -b;
        out:
            return a * 3 + b;
        }
        int main(void) { int sum = 0; for (int n = 0; n < 9; n++) sum += f(n); return sum; }";
    assert_exits(text, 656);
}

#[test]
fn a_narrow_pointer_gains_its_tag() {
    let text = "__code char rom[2] = {1, 2}; __data char near[2] = {10, 20}; __xdata char far[2] = {30, 40};
        int second(const char *p) { return p[1]; }
        int all(__code char *a, __data char *b, __xdata char *c) { return second(a) + second(b) + second(c); }
        int main(void) { return all(rom, near, far) + second(rom) + second(near); }";
    assert_eq!(Upper::new(text, CHIPS[1]).agreed_exit(), 84);
}

#[test]
fn the_size_of_the_output_is_linear_in_a_long_chain_of_guards() {
    let guards: String =
        (0..2000).map(|n| format!("if (a != {n} && (b > {n} ? b : a) == 5000) goto fail;\n")).collect();
    let text =
        format!("int f(int a, int b) {{ {guards} return 1; fail: return a; }} int main(void) {{ return f(1, 2); }}");
    let upper = Upper::new(&text, CHIPS[0]);
    let edges = upper.rtl_function("f").blocks.values().flat_map(|block| block.terminator.edges());
    assert!(edges.map(|edge| edge.arguments.len()).max() <= Some(1));
    assert_eq!(upper.agreed_exit(), 1);
}
