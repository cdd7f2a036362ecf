//! Interrupt handlers, from their spellings to the faults that the checkers must catch.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use takt::pipeline::failure::Failure;
use takt::validate::Verdict;
use takt::{Chip, Compilation, Level, Options, Plan, Request};
use takt_semantics::asm::{self, Line};
use takt_semantics::costs::{Automaton, State};
use takt_semantics::data::GlobalId;
use takt_semantics::isa::{Base, Constant, Effect, Instruction, Opcode, Operand, avr, mcs51};
use takt_semantics::stimulus::RandomInterrupts;
use takt_semantics::{ltl, rtl};

use crate::{CHIPS, Project};

/// Two handlers, of which the second can interrupt the first once `nest()` has run.
const BOARD: &str = "\
#include <stdint.h>
#ifdef __AVR__
#include <avr/interrupt.h>
#include <util/atomic.h>
#define FIRST ISR(INT0_vect)
#define SECOND ISR(INT1_vect)
#define on() (EICRA = 15, EIMSK = 3, sei())
#define off() cli()
#define nest() sei()
#define mask_first() (EIMSK &= ~1)
#define ATOMICALLY ATOMIC_BLOCK(ATOMIC_RESTORESTATE)
#else
#include <8052.h>
#define FIRST void first(void) __interrupt(0)
#define SECOND void second(void) __interrupt(2)
#define on() (IE = 0x85)
#define off() (EA = 0)
#define nest() (PX1 = 1)
#define mask_first() (EX0 = 0)
#define ATOMICALLY __critical
#endif
";

const LEVELS: [&str; 3] = ["-O0", "-O2", "-Os"];

fn project(source: &str) -> Project {
    Project::new(&format!("#include \"board.h\"\n{source}")).with("board.h", BOARD)
}

/// Validates with interrupts at random points, and expects `main` to return 0 after some of them.
#[track_caller]
fn survives(project: &Project, chip: &str, level: &str) -> Value {
    let outcome = project
        .takt(&format!("validate a.c --mcu {chip} {level} --random-interrupts 1 --max-cycles 1000000 --json"))
        .exits(0)
        .json();
    assert_eq!(outcome["exit"], 0, "{chip} {level}");
    assert_eq!(outcome["cycles"], outcome["predicted_cycles"]);
    assert!(outcome["handlers"][0]["activations"].as_u64() > Some(0), "no interrupt came on {chip} {level}");
    outcome
}

#[track_caller]
fn always_survives(source: &str) {
    let project = project(source);
    CHIPS.into_iter().for_each(|chip| LEVELS.into_iter().for_each(|level| _ = survives(&project, chip, level)));
}

fn handler_cycles(project: &Project, chip: &str) -> u64 {
    let costs = project.takt(&format!("cost a.c --mcu {chip} --json")).exits(0).json();
    assert_eq!(costs["handlers"][0]["min_cycles"], costs["handlers"][0]["max_cycles"]);
    costs["handlers"][0]["max_cycles"].as_u64().unwrap()
}

fn flash_bytes(project: &Project, chip: &str) -> u64 {
    project.takt(&format!("build a.c --mcu {chip} -o a.hex --json")).exits(0).json()["flash_bytes"].as_u64().unwrap()
}

/// Leaves no register of either family unused.
const BUSY_MAIN: &str = "
volatile uint64_t a = 3, b = 5, c = 7, d = 11;
int main(void) { on(); uint64_t w = a, x = b, y = c, z = d; a = w * x + y / z; b = w - x; c = y ^ z; off(); return 0; }";

#[test]
fn a_handler_that_increments_a_byte_costs_no_more_than_the_shortest_assembly() {
    let handler = "volatile uint8_t count; FIRST { count++; }";
    // `push, in, push, lds, inc, sts, pop, out, pop, reti`, and `inc, reti`.
    let busy = project(&format!("{handler}{BUSY_MAIN}"));
    assert_eq!(CHIPS.map(|chip| handler_cycles(&busy, chip)), [19 + 2, 3]);
    // With registers to spare: `in, lds, inc, sts, out, reti`, in the last slot of the table.
    let idle =
        project(&format!("{handler} int main(void) {{ on(); for (;;); }}").replace("on()", "on(), mask_first()"));
    let alone = idle.with("board.h", &BOARD.replace("EIMSK = 3", "EIMSK = 1"));
    assert_eq!(CHIPS.map(|chip| handler_cycles(&alone, chip)), [11, 3]);
}

#[test]
fn a_program_without_interrupts_has_no_vector_table() {
    // The zero register or the stack pointer, the result, turning interrupts off, and the jump to itself.
    assert_eq!(CHIPS.map(|chip| flash_bytes(&Project::new("int main(void) { return 0; }"), chip)), [10, 10]);
}

#[test]
fn an_interrupt_without_a_handler_stops_an_avr_and_is_ignored_by_an_8051() {
    let project = project("volatile uint8_t n; FIRST {} int main(void) { on(); while (++n); return 7; }");
    let project = project.with("second.txt", "takt-stimulus 1\n100 interrupt 2\n");
    let run = |chip: &str| project.takt(&format!("validate a.c --mcu {chip} --stimulus second.txt --json")).exits(0);
    assert_eq!(
        run("atmega328p").says("interrupt 2 (INT1) came, but has no handler").json()["ending"],
        "jump to itself"
    );
    assert_eq!(run("8052").says("but has no handler").json()["exit"], 7);
}

#[test]
fn what_a_handler_shares_need_not_be_volatile() {
    always_survives(
        "static uint8_t flag, *where; static struct wide { uint8_t bytes[12]; } wide, copy;
        FIRST { flag = 1; *where = 1; wide.bytes[11] = 1; }
        int main(void) {
            uint8_t local = 0;
            where = &local;
            on();
            while (!flag) {}
            for (local = 0; !local;) {}
            wide = copy;
            do copy = wide; while (!copy.bytes[11]);
            off();
            return 0;
        }",
    );
}

#[test]
fn a_torn_value_is_the_same_at_every_stage() {
    always_survives(
        "static volatile uint32_t word; static uint8_t saw_torn;
        FIRST { uint32_t seen = word; saw_torn |= seen != 0 && seen != 0xFFFFFFFF; }
        int main(void) { on(); while (!saw_torn) word = ~word; off(); return 0; }",
    );
}

const SHARED_CODE: &str = "
    static volatile uint8_t one = 1, wrong, runs;
    __attribute__((noinline)) static uint8_t sum(const uint8_t *bytes) { return bytes[0] + bytes[one] + bytes[2]; }
    __attribute__((noinline)) static uint16_t work(uint8_t seed) {
        uint8_t bytes[3] = { seed, seed * one, seed / one };
        return sum(bytes) * (uint32_t)one * 300;
    }
    static uint16_t (*volatile pointer)(uint8_t) = work;
    FIRST { if (runs < 60) { runs++; nest(); wrong |= CALL(2) != 1800; } }
    SECOND { if (runs < 60) wrong |= CALL(3) != 2700; }
    int main(void) { on(); while (runs < 60) if (CALL(1) != 900) return 1; off(); return wrong; }";

#[test]
fn frames_and_helpers_are_safe_in_three_contexts() {
    for call in ["work", "pointer"] {
        let project = project(&SHARED_CODE.replace("CALL", call));
        for (chip, level) in
            [("atmega328p", "-O0"), ("atmega328p", "-O2"), ("8052", "-O0"), ("8052", "-Os"), ("8051", "-O2")]
        {
            assert!(survives(&project, chip, level)["handlers"][1]["nested"].as_u64() > Some(0), "{chip} {level}");
        }
    }
}

#[test]
fn assembly_lets_handlers_nest_however_it_is_spelled() {
    let nested = |chip: &str, assembly: &str| {
        let outside = r#"__asm__(".macro again\n sei\n .endm");"#;
        let source = format!(
            "{} volatile uint8_t runs, depth;
            FIRST {{ if (++depth < 3 && runs < 60) {{ runs++; __asm__ volatile({assembly}); for (volatile char i = 0; i < 9; i++); }} off(); depth--; {} }}
            SECOND {{ }}
            int main(void) {{ on(); while (runs < 60); off(); }}",
            if chip == "8052" { "" } else { outside },
            if chip == "8052" { "EA = 1;" } else { "" },
        );
        let project = project(&source);
        let has_nested = survives(&project, chip, "-O2")["handlers"][1]["nested"].as_u64() > Some(0);
        let is_foreseen =
            project.takt(&format!("build a.c --mcu {chip}")).exits(0).output.contains("interrupts itself");
        assert_eq!(has_nested, is_foreseen, "{assembly}");
        has_nested
    };
    for assembly in [
        r#""again""#,
        r#"".word 0x9478""#,
        r#""in r24, 0x3f $ ori r24, 0x80 $ out 0x3f, r24" ::: "r24""#,
        r#""ldi r24, 0x80 $ out %0, r24" :: "I"(_SFR_IO_ADDR(SREG)) : "r24""#,
        r#""ldi r24, 0x80 $ push r24 $ pop r24 $ out 0x3f, r24" ::: "r24""#,
        r#""rcall 1f $ rjmp 2f $ 1: reti $ 2:""#,
    ] {
        assert!(nested("atmega328p", assembly), "{assembly}");
    }
    assert!(!nested("atmega328p", r#""in r24, 0x3f $ cli $ out %0, r24" :: "I"(_SFR_IO_ADDR(SREG)) : "r24""#));
    for assembly in [r#""setb 0xba""#, r#""orl 184, #4""#, r#""lcall 1$\n sjmp 2$\n 1$: reti\n 2$:""#] {
        assert!(nested("8052", assembly), "{assembly}");
    }
    assert!(!nested("8052", r#""clr 0xba""#));
}

#[test]
fn routines_let_handlers_nest_only_by_what_they_do() {
    let nests = |chip: &str, source: &str| {
        let project = project(&format!("{source}\nint main(void) {{ on(); for (;;); }}"));
        project.takt(&format!("build a.c --mcu {chip} --emit clight")).exits(0).output.contains("interrupted by")
    };
    let naked =
        r#"ISR(INT0_vect, ISR_NAKED) { __asm__("push r0 $ in r0, 0x3f $ WORK $ out 0x3f, r0 $ pop r0 $ reti"); }"#;
    assert!(!nests("atmega328p", &naked.replace("WORK", "rcall 1f $ rjmp 2f $ 1: sbi 5, 0 $ ret $ 2: nop")));
    assert!(nests("atmega328p", &naked.replace("WORK", "sei")));
    let called = r#"void work(void) NAKED { __asm__("WORK\n ret"); } FIRST { work(); }"#;
    let avr = format!("__attribute__((naked)) {}", called.replace("NAKED", ""));
    assert!(!nests("atmega328p", &avr.replace("WORK", "nop")));
    assert!(nests("atmega328p", &avr.replace("WORK", "sei")));
    for (work, expected) in
        [("setb 0x90", false), ("setb 0xb8", true), ("mov 0xb7, #1", true), (".db 0xd2, 0xb8", true)]
    {
        assert_eq!(nests("8052", &called.replace("NAKED", "__naked").replace("WORK", work)), expected, "{work}");
    }
}

#[test]
fn a_handler_may_turn_interrupts_on_through_a_pointer() {
    let project = project(
        "volatile uint8_t runs; static void set(volatile uint8_t *reg, uint8_t bit) { *reg |= 1 << bit; }
        FIRST { if (runs < 60) { runs++; set(&SREG, 7); for (volatile char i = 0; i < 9; i++); } }
        SECOND { }
        int main(void) { on(); while (runs < 60); off(); }",
    );
    assert!(survives(&project, "atmega328p", "-O2")["handlers"][1]["nested"].as_u64() > Some(0));
}

#[test]
fn assembly_in_a_handler_shares_what_it_reaches_through_a_pointer() {
    let routine = r#"uint8_t *target;
        __asm__(".global mark, __vector_2 \n mark: __vector_2: push r30 $ push r31 $ lds r30, target $ lds r31, target + 1"
                "$ st Z, r31 $ pop r31 $ pop r30 $ reti");"#;
    let main = "int main(void) { uint8_t own = 0; target = &own; on(); while (!own); off(); }";
    let whole = project(&format!("{routine} {main}"));
    LEVELS.into_iter().for_each(|level| _ = survives(&whole, "atmega328p", level));
    let called = routine.replace(", __vector_2", "").replace("__vector_2:", "").replace("reti", "ret");
    let called = project(&format!("{called} void mark(void); FIRST {{ mark(); }} {main}"));
    LEVELS.into_iter().for_each(|level| _ = survives(&called, "atmega328p", level));
}

#[test]
fn an_object_is_shared_through_a_register_variable() {
    for handler in [
        "FIRST { *target = 1; }",
        r#"ISR(INT0_vect, ISR_NAKED) { __asm__("push r30 $ push r31 $ movw r30, r4 $ st Z, r31 $ pop r31 $ pop r30 $ reti"); }"#,
    ] {
        let project = project(&format!(
            r#"register uint8_t *target __asm__("r4"); {handler}
            int main(void) {{ uint8_t own = 0; target = &own; on(); DDRD = PORTD = 4; while (!own); off(); }}"#
        ));
        LEVELS
            .into_iter()
            .for_each(|level| _ = project.takt(&format!("run a.c {level} --max-cycles 9999")).says("exit 0"));
    }
}

#[test]
fn a_handler_that_assembly_calls_can_be_interrupted() {
    let source = "volatile uint8_t runs, wrong, zero;
        FIRST { volatile uint8_t own[4]; uint8_t run = ++runs; own[zero] = run; wrong |= own[zero] != run; }
        int main(void) { uint8_t own = zero + 7; on(); while (runs < 200) __asm__ volatile(CALL); off(); return wrong | own - 7; }";
    for (chip, call) in [("atmega328p", r#""call __vector_1""#), ("8052", r#""lcall _first""#)] {
        let project = project(&source.replace("CALL", call));
        LEVELS.into_iter().for_each(|level| _ = survives(&project, chip, level));
    }
}

#[test]
fn assembly_may_write_a_placed_object_by_its_number() {
    let source = r#"volatile __data __at(0x40) uint8_t seen; FIRST { __asm__("mov 0x40, #1"); }
        int main(void) { seen = 0; on(); while (!seen); off(); }"#;
    LEVELS.into_iter().for_each(|level| _ = survives(&project(source), "8052", level));
}

#[test]
fn a_longjmp_that_can_only_leave_its_handler_is_reported() {
    let build = |body: &str| {
        let source = format!(
            "#include <setjmp.h>\n jmp_buf back; static void fail(void) {{ longjmp(back, 1); }}
            FIRST {{ {body} }} int main(void) {{ if (!setjmp(back)) fail(); on(); }}"
        );
        project(&source).takt("build a.c -Werror")
    };
    build("fail();").exits(1).says("cannot leave a handler");
    build("if (!setjmp(back)) fail();").exits(0);
    build("").exits(0);
}

#[test]
fn c_may_read_the_status_register_and_the_stack_pointer() {
    always_survives(
        "#ifndef __AVR__\n#define SREG IE\n#endif
        static volatile uint8_t count, seen;
        FIRST { count++; seen = SREG + SP; }
        int main(void) { on(); while (count < 9) { uint8_t old = SREG; off(); seen = SP; SREG = old; } off(); return 0; }",
    );
}

#[test]
fn a_handler_runs_in_the_register_bank_that_it_asks_for() {
    let source = "static volatile uint8_t runs, one = 1, wrong; OBJECT
        __attribute__((noinline)) static uint16_t mix(uint16_t x) {
            for (uint8_t i = 0; i < one + 3; i++) x = x * 3 + one;
            return x;
        }
        void first(void) __interrupt(0) __using(2) { runs++; wrong |= mix(one) != 121; }
        int main(void) { mine = 9; on(); while (runs < 20) wrong |= mix(one + 1) != 202; off(); return wrong + mine - 9; }";
    // Unless the program keeps something there.
    for (place, is_selected) in [("", true), ("__at(0x17)", false)] {
        let project = project(&source.replace("OBJECT", &format!("static volatile __data {place} uint8_t mine;")));
        LEVELS.into_iter().for_each(|level| _ = survives(&project, "8052", level));
        let code = project.takt("build a.c --mcu 8052 --emit asm").exits(0).output;
        assert_eq!(code.contains("mov psw, #0x10"), is_selected, "{code}");
        assert!(!is_selected || !code.contains("push r"), "{code}");
    }
}

#[test]
fn two_handlers_of_one_bank_share_their_copies_down_to_the_helpers() {
    let project = project(
        "static volatile uint32_t seven = 7; static volatile uint8_t runs, wrong;
        __attribute__((noinline)) static uint8_t inner(uint8_t x) { return x * seven / seven; }
        __attribute__((noinline)) static uint8_t outer(uint8_t x) { return inner(x) + inner(1); }
        void first(void) __interrupt(0) __using(1) { if (runs < 9) runs++, wrong |= outer(2) != 3; }
        void second(void) __interrupt(2) __using(1) { if (runs < 9) runs++, wrong |= outer(3) != 4; }
        int main(void) { PRIORITY; on(); while (runs < 9) if (outer(4) != 5) return 1; off(); return wrong; }",
    );
    for flags in ["-O0 -DPRIORITY", "-Os -DPRIORITY", "-Os -DPRIORITY=nest()"] {
        survives(&project, "8052", flags);
    }
}

#[test]
fn a_local_that_names_a_memory_space_belongs_to_its_activation() {
    let project = project(
        "static volatile uint8_t runs, wrong, two = 2;
        __attribute__((noinline)) static uint8_t twice(uint8_t x) { __xdata uint8_t own[3] = { x, x, x }; __data uint8_t i = x; return own[two] + i; }
        FIRST { runs++; wrong |= twice(5) != 10; }
        int main(void) { on(); while (runs < 30) if (twice(1) != 2) return 1; off(); return wrong; }",
    );
    LEVELS.into_iter().for_each(|level| _ = survives(&project, "8052", level));
}

#[test]
fn critical_code_restores_the_enable_bit_on_every_way_out() {
    let project = project(
        "static uint8_t inner(uint8_t x) __critical { if (x) return EA + 10; return EA + 20; }
        int main(void) {
            uint8_t seen = 0;
            EA = 1;
            for (;;) __critical { seen += inner(1) + EA; break; }
            seen += EA * 100 + inner(0);
            EA = 0;
            __critical seen++;
            return seen + EA;
        }",
    );
    assert_eq!(project.takt("validate a.c --mcu 8052 --json").exits(0).json()["exit"], 131);
}

#[test]
fn aliases_and_the_default_handler_fill_their_vectors_from_any_file() {
    let project =
        project("extern volatile uint8_t own, other; int main(void) { on(); while (own < 2 || !other); return 0; }")
            .with(
                "b.c",
                "#include \"board.h\"\nvolatile uint8_t own, other;
            FIRST { own++; } ISR(INT1_vect, ISR_ALIASOF(INT0_vect)); ISR(BADISR_vect) { other = 1; }",
            )
            .with("all.txt", "takt-stimulus 1\n100 interrupt 1\n200 interrupt 2\n300 interrupt 25\n");
    let outcome = project.takt("validate a.c b.c --mcu atmega328p --stimulus all.txt --json").exits(0).json();
    let vectors: Vec<&Value> = outcome["handlers"].as_array().unwrap().iter().map(|runs| &runs["vector"]).collect();
    assert_eq!((vectors, &outcome["exit"]), (vec![&1.into(), &2.into(), &25.into()], &0.into()));
}

#[test]
fn wrong_handlers_are_reported() {
    let check = |chip: &str, source: &str| {
        project(&format!("{source}\nint main(void) {{}}")).takt(&format!("build a.c --mcu {chip} -o a.hex"))
    };
    check("atmega328p", "ISR(TIMER0_OVR_vect) {}").exits(0).says("never runs").says("TIMER0_OVF_vect");
    check("8052", "FIRST {} void again(void) __interrupt 0 {}").exits(1).says("interrupt 0 has two handlers");
    check("8052", "void f(int x) __interrupt(1) {}").exits(1).says("no parameters");
    check("8052", "void f(void) __interrupt(999) {}").exits(1).says("from 0 to 127");
}

#[test]
fn a_wide_access_is_reported_only_where_it_can_be_torn() {
    for chip in CHIPS {
        let messages = |body: &str| {
            let source = format!("volatile uint16_t ticks, copy; FIRST {{ ticks++; }} int main(void) {{ {body} }}");
            project(&source).takt(&format!("build a.c --mcu {chip} -o a.hex -Werror")).exits(0).errors
        };
        for body in
            ["on(); copy = ticks;", "on(); ATOMICALLY { copy = 1; } copy = ticks;", "for (;;) { copy = ticks; on(); }"]
        {
            assert!(messages(body).contains("can change `ticks` between the 2 bytes of this read"), "{chip}: {body}");
        }
        for body in [
            "ticks = 1; on();",
            "on(); off(); copy = ticks;",
            "on(); mask_first(); copy = ticks;",
            "on(); ATOMICALLY { ATOMICALLY { copy = 1; } copy = ticks; }",
        ] {
            assert!(!messages(body).contains("warning"), "{chip}: {body}");
        }
    }
}

#[test]
fn endless_firmware_is_compared_up_to_the_limit_and_every_stage_runs_it() {
    let project = project(
        "#include <stdio.h>
        static uint8_t next = 'a'; FIRST { if (next < 'd') putchar(next++); } int main(void) { on(); for (;;); }",
    );
    for chip in CHIPS {
        let flags = format!("a.c --mcu {chip} --random-interrupts 5 --max-cycles 20000");
        project.takt(&format!("validate {flags}")).exits(0).prints("interrupts up to the limit");
        for stage in ["clight", "rtl", "ertl", "ltl", "asm"] {
            project.takt(&format!("run {flags} --stage {stage}")).exits(124).prints("abc");
        }
    }
}

#[test]
fn a_handler_builds_and_validates_on_every_part() {
    let project = Project::new(
        "static unsigned char count;
        #ifdef __AVR__
        __attribute__((signal)) void __vector_2(void) { count += 2; }
        int main(void) { __builtin_avr_sei(); while (count < 6) {} return 0; }
        #else
        __sfr __at(0xA8) IE;
        void handler(void) __interrupt(1) { count += 2; }
        int main(void) { IE = 0x82; while (count < 6) {} return 0; }
        #endif",
    );
    for chip in Chip::all() {
        let compilation = compile(&project, chip, Level::Speed, "", &|_| true);
        let validation = takt::validate(&compilation, 100_000);
        let name = &compilation.options.chip.name;
        assert!(validation.is_ok(), "{name}: {:?}, {:?}", compilation.failure, validation.verdict);
        assert_eq!((validation.exit(), validation.activations.len()), (Some(0), 1), "{name}");
    }
}

/// With a fault planted after one pass, and interrupts at random points.
fn compile(
    project: &Project,
    chip: Chip,
    level: Level,
    pass: &str,
    fault: &(dyn Fn(&mut dyn Any) -> bool + Sync),
) -> Compilation {
    let is_planted = AtomicBool::new(pass.is_empty());
    let tamper = |stage: &str, program: &mut dyn Any| {
        _ = is_planted.fetch_or(stage == pass && fault(program), Ordering::Relaxed)
    };
    let request = Request { files: vec![project.path("a.c")], ..Request::default() };
    let mut compilation =
        takt::compile(&request, &Options::new(chip, level), Plan { tamper: Some(&tamper), ..Plan::keeping_stages() });
    assert!(is_planted.into_inner(), "there was nothing to break after `{pass}`");
    let handlers = compilation.products.labelled.iter().flat_map(|source| &source.roots.handlers);
    let vectors = handlers.flat_map(|handler| handler.vectors.clone()).collect();
    compilation.stimulus.random = Some(RandomInterrupts { seed: 1, mean_gap: 60, vectors, ignores_enables: true });
    compilation
}

#[track_caller]
fn is_refused(source: &str, chip: &str, pass: &str, fault: &(dyn Fn(&mut dyn Any) -> bool + Sync), reason: &str) {
    match compile(&project(source), Chip::named(chip).unwrap(), Level::Plain, pass, fault).failure.take() {
        Some(Failure::Internal { pass: blamed, fault }) if blamed == pass && fault.reason.contains(reason) => {}
        other => panic!("on {chip}, `{pass}` is not refused because {reason}: {other:?}"),
    }
}

fn instruction(line: &Line) -> Option<&Instruction> {
    if let Line::Instruction(instruction, notes) = line { Some(instruction).filter(|_| notes.saves) } else { None }
}

#[test]
fn every_missing_save_is_refused() {
    let source = SHARED_CODE.replace("CALL", "pointer");
    let pushes: [Opcode; 2] = [avr::Opcode::Push.into(), mcs51::Opcode::Push.into()];
    for chip in CHIPS {
        // Drops the first handler's nth push, and the pops that match it.
        for nth in [0, 1, 4, 7] {
            let fault = |program: &mut dyn Any| {
                let program: &mut asm::Program = program.downcast_mut().unwrap();
                let saved =
                    program.lines.iter().filter_map(instruction).filter(|it| pushes.contains(&it.opcode)).nth(nth);
                let Some(operand) = saved.map(|push| push.operands[0]) else { return false };
                let moves_it =
                    |it: &Instruction| it.operands[0] == operand && it.opcode.definition().effect == Effect::Other;
                program.lines.retain(|line| !instruction(line).is_some_and(moves_it));
                true
            };
            is_refused(&source, chip, "asm", &fault, "it does not restore");
        }
    }
}

#[test]
fn a_handler_that_forgets_the_flags_or_returns_like_a_function_is_refused() {
    let source = "volatile uint8_t n; FIRST { n += 3; } int main(void) { on(); return n + 1; }";
    let status = [Operand::Address(Constant::number(avr::SREG.cast_signed())), Operand::Register(mcs51::PSW)];
    let forget = |program: &mut dyn Any| {
        let lines = &mut program.downcast_mut::<asm::Program>().unwrap().lines;
        let count = lines.len();
        lines.retain(|line| {
            !instruction(line).is_some_and(|it| it.operands.iter().any(|operand| status.contains(operand)))
        });
        lines.len() < count
    };
    let returns = |program: &mut dyn Any| {
        let program: &mut asm::Program = program.downcast_mut().unwrap();
        let is_return =
            |line: &&mut Line| instruction(line).is_some_and(|it| it.opcode.definition().effect == Effect::Return);
        let Some(Line::Instruction(last, _)) = program.lines.iter_mut().find(is_return) else { return false };
        last.opcode =
            if last.opcode == avr::Opcode::Reti.into() { avr::Opcode::Ret.into() } else { mcs51::Opcode::Ret.into() };
        true
    };
    for chip in CHIPS {
        is_refused(source, chip, "asm", &forget, "it does not restore");
        is_refused(source, chip, "asm", &returns, "does not end a handler");
    }
}

#[test]
fn a_vector_that_leads_to_another_handler_is_refused() {
    let swap = |program: &mut dyn Any| {
        let program: &mut asm::Program = program.downcast_mut().unwrap();
        let [first, second] =
            [0, 1].map(|index| Constant::new(Base::Function(program.roots.handlers[index].function), 0));
        let mut jumps = program
            .lines
            .iter_mut()
            .filter_map(|line| if let Line::Instruction(it, _) = line { Some(it) } else { None });
        jumps.find(|jump| jump.target() == Some(first)).map(|jump| *jump = jump.with_target(second)).is_some()
    };
    for chip in CHIPS {
        is_refused(&SHARED_CODE.replace("CALL", "work"), chip, "vector-table", &swap, "leads somewhere else");
    }
}

#[test]
fn frames_that_an_interrupt_can_have_active_together_may_not_overlap() {
    let source = "volatile uint8_t n;
        FIRST { volatile uint8_t own[2] = { n, n }; n = own[n & 1]; }
        int main(void) { volatile uint8_t own[2] = { n, n }; on(); return own[n & 1]; }";
    let overlap = |globals: &mut takt_semantics::data::Globals| {
        let frames: Vec<GlobalId> = globals.ids().filter(|&id| globals[id].name.ends_with(".own")).collect();
        globals[frames[0]].address = globals[frames[1]].address;
        globals[frames[0]].address.is_some() && globals[frames[0]].space == globals[frames[1]].space
    };
    is_refused(
        source,
        "atmega328p",
        "layout",
        &|it| overlap(&mut it.downcast_mut::<ltl::Program>().unwrap().globals),
        "it overlaps",
    );
    is_refused(
        source,
        "8051",
        "place",
        &|it| overlap(&mut it.downcast_mut::<rtl::Program>().unwrap().globals),
        "it overlaps",
    );
}

#[test]
fn validation_blames_the_pass_that_breaks_a_handler_or_its_cost() {
    let project = project("static uint8_t n; FIRST { n += 5; } int main(void) { on(); while (n < 20) {} return 0; }");
    // The store is no event, so only what `main` then reads can show that it is gone.
    let drop_store = |program: &mut dyn Any| {
        let program: &mut rtl::Program = program.downcast_mut().unwrap();
        let blocks = program.functions[program.roots.handlers[0].function].blocks.values_mut();
        blocks.for_each(|it| {
            it.instructions
                .retain(|it| !matches!(it.operation, rtl::Operation::Store { .. } | rtl::Operation::Update { .. }))
        });
        true
    };
    let lengthen = |automaton: &mut dyn Any| {
        let states = automaton.downcast_mut::<Automaton>().unwrap().states.values_mut();
        states
            .filter_map(|state| if let State::Return { cycles, .. } = state { Some(cycles) } else { None })
            .map(|it| *it += 1)
            .count()
            > 0
    };
    for chip in CHIPS.map(|name| Chip::named(name).unwrap()) {
        let validation = takt::validate(&compile(&project, chip.clone(), Level::Speed, "forward", &drop_store), 20_000);
        assert_eq!(validation.blamed_pass(), Some("forward"));
        let validation = takt::validate(&compile(&project, chip, Level::Speed, "costs", &lengthen), 20_000);
        assert!(
            matches!(&validation.verdict, Verdict::Miscount { reason, .. } if reason.contains("this run of the handler"))
        );
    }
}

#[test]
fn a_half_written_pointer_keeps_the_external_stack_within_its_bound() {
    let source = "volatile uint8_t seen; __xdata __at(0x8000) volatile uint8_t port;
        static void down(uint8_t depth) { if (depth) { down(depth - 1); seen = depth + port; } }
        FIRST { WORK; } int main(void) { on(); for (uint8_t turn = 0; turn < 50; turn++) down(2); return 0; }";
    let project = project(source).with("a.stimulus", "takt-stimulus 1\nrandom 1 20 0\n");
    let external = |command: &str, work: &str| {
        let outcome = project.takt(&format!("{command} a.c --mcu 8052 -Os --json -DWORK={work}")).exits(0).json();
        outcome["external_stack_bytes"].as_u64().unwrap()
    };
    let run = "run --stimulus a.stimulus";
    assert_eq!(external(run, "seen++"), external("run", "seen++"));
    assert!((512..=external("bound", "down(1)")).contains(&external(run, "down(1)")));
}
