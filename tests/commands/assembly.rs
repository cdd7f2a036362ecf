//! What commands say about assembly. The corpus has the programs that simply work.

use super::Project;

#[test]
fn a_computed_jump_makes_the_cost_unknown_and_leaves_the_rest() {
    let project = Project::new(
        r#"volatile unsigned char skip = 1;
int main(void) {
    unsigned char result = 0;
    __asm__ volatile("ldi r30, pm_lo8(1f) $ ldi r31, pm_hi8(1f) $ add r30, %1 $ adc r31, r1\n"
                     "ijmp\n"
                     "1: inc %0 $ inc %0 $ inc %0" : "+r"(result) : "r"(skip));
    return result;
}"#,
    );
    project.takt("validate a.c").exits(0).says("cost unknown").says("a.c:5:").prints("exit 2");
    project.takt("cost a.c").exits(1).says("an address that it computes");
}

#[test]
fn a_function_goes_on_after_a_last_jump_that_is_passed_over() {
    for (part, text) in [
        ("atmega328p", r"sez\n breq .+4\n jmp halt"),
        ("atmega328p", r"ldi r24, 1\n sbrs r24, 0\n 1:\n rjmp halt"),
        ("atmega328p", r".macro unless bit\n sbrs r24, \\bit\n .endm\n ldi r24, 1\n unless 0\n rjmp halt"),
        ("8052", r"setb c\n jc .+5\n ljmp _halt"),
    ] {
        let source = format!(
            "volatile char n; void halt(void) {{ for (;;); }}
            void set(void) {{ __asm__(\"{text}\"); n = 3; }} int main(void) {{ set(); return n - 3; }}"
        );
        Project::new(&source).takt(&format!("run --mcu {part} a.c")).exits(0).says("exit 0");
    }
}

#[test]
fn an_error_in_a_file_of_assembly_has_its_line() {
    let project = Project::new("int main(void) { return 0; }").with("b.S", "#define LOW r3\n\nldi LOW, 1\n");
    project.takt("build a.c b.S").exits(1).says("b.S:3:").says("needs a register from r16 to r31 here, not r3");
}

#[test]
fn what_would_run_wrongly_is_refused() {
    let refuses = |part: &str, source: &str, reason: &str| {
        Project::new(source).takt(&format!("build -O0 --mcu {part} a.c")).exits(1).says(reason);
    };
    let onward = "#include <avr/interrupt.h>
        ISR(TIMER0_OVF_vect) { GPIOR0++; }
        ISR(TIMER2_OVF_vect, ISR_NAKED) { PORTB |= 1; __asm__(\"jmp __vector_16\"); } int main(void) {}";
    refuses("atmega328p", onward, "jumps to a handler from a function that also holds C");
    let onward = "volatile char n; void one(void) __interrupt(1) { n++; }
        void other(void) __interrupt(3) { n--; __asm__(\"ljmp _one\"); } int main(void) {}";
    refuses("8052", onward, "jumps to a handler from a function that also holds C");
    let skipped = "volatile char n; void g(void) { n++; }
        __attribute__((naked)) void f(void) { __asm__(\"sbic 5, 0\\n rjmp g\"); n--; } int main(void) { f(); }";
    refuses("atmega328p", skipped, "may jump out of a naked function");
    let bit = "void set(__bit on) __naked { __asm__(\"ret\"); } int main(void) { set(1); }";
    refuses("8052", bit, "cannot pass a `__bit`");
    let variadic = "__asm__(\".global f\\nf: ret\"); void f(int, ...); void (*volatile p)(int, ...) = f; int main(void) { p(1, 2); }";
    refuses("atmega328p", variadic, "cannot pass variable arguments this way");
    let crowded = "register char kept __asm__(\"r16\"); volatile long v;
        void f(long a, long b, long c) { v = a + b + c; } int main(void) { f(v, v, v); }";
    refuses("atmega328p", crowded, "needs r16");
    refuses("atmega4809", "register char kept __asm__(\"r4\"); int main(void) {}", "needs a classic AVR");
    let project = Project::new("int main(void) { return 0; }").with("b.asm", ".area XINIT (CODE)\n.db 1\n");
    project.takt("build --mcu 8052 a.c b.asm").exits(1).says("`XINIT`");
}

#[test]
fn the_cost_report_has_the_lines_of_assembly() {
    let source = "int main(void) { __asm__ volatile(\"ldi r16, 5\\n1: dec r16\\nbrne 1b\" ::: \"r16\"); }";
    let output = Project::new(source).takt("cost --profile a.c").exits(0).output;
    let rows = output.lines().filter(|line| line.contains("assembly"));
    let figures: Vec<Vec<&str>> = rows.map(|line| line.split_whitespace().take(2).collect()).collect();
    assert!(figures.iter().any(|row| row[1] == "4"), "the branch is taken four times:\n{output}");
}

#[test]
fn a_delay_may_end_an_endless_loop_around_assembly() {
    let source = r#"int main(void) {
    for (;;) {
        __asm__ volatile("sbi 0x18, 0");
        __builtin_avr_delay_cycles(8000000);
        __asm__ volatile("cbi 0x18, 0");
        __builtin_avr_delay_cycles(8000000);
    }
}"#;
    for level in ["-O2", "-Os"] {
        Project::new(source).takt(&format!("cost {level} --mcu attiny85 a.c")).exits(0);
    }
}
