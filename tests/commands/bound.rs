//! `takt bound`, facts and budgets.

use std::path::{Path, PathBuf};

use serde_json::Value;
use takt::bound::{self, Query, Wanted, Work};
use takt::{Chip, Compilation, Level, Options, Plan, Request, Simulator};
use takt_semantics::trace::{Event, Hardware};

use crate::{CHIPS, Project};

fn compile(path: &Path, chip: &str, level: Level) -> Compilation {
    let request = Request { files: vec![path.into()], ..Request::default() };
    takt::compile(&request, &Options::new(Chip::named(chip).unwrap(), level), Plan::default())
}

fn programs(folder: &str) -> Vec<PathBuf> {
    let paths = takt::frontend::programs::entries(Path::new(folder)).unwrap();
    paths.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "c")).collect()
}

fn bounds(source: &str, flags: &str) -> Value {
    Project::new(source).takt(&format!("bound a.c --json {flags}")).exits(0).json()
}

fn cycles(source: &str, flags: &str) -> u64 {
    Project::new(source).takt(&format!("run a.c --json {flags}")).json()["cycles"].as_u64().unwrap()
}

/// The cycles and both stacks of a run in which the low byte of `input` is given.
fn run_on(compilation: &Compilation, input: u8) -> (u64, u32, u32) {
    let (image, source) = (compilation.image().unwrap(), compilation.products.labelled.as_ref().unwrap());
    let (id, _) = source.globals.iter().find(|(_, global)| global.name == "input").unwrap();
    let mut simulator = Simulator::certified(&compilation.options.chip, image);
    while simulator.machine.events.is_empty() {
        simulator.step().unwrap();
    }
    *simulator.machine.cell(image.addresses.globals[id].unwrap()).unwrap() = input;
    simulator.run(10_000_000).unwrap();
    (simulator.cycles, simulator.stack_bytes(), simulator.external_stack_bytes())
}

#[test]
fn the_bounds_over_a_byte_of_input_are_the_true_extremes() {
    for (path, chip) in programs("corpus/bounds").iter().flat_map(|path| CHIPS.map(|chip| (path, chip))) {
        let compilation = compile(path, chip, Level::Speed);
        let runs: Vec<(u64, u32, u32)> = (0..=255).map(|input| run_on(&compilation, input)).collect();
        let found = bound::bound(&compilation, Query { wanted: Wanted::NoMore, ..Query::default() }).unwrap().subject;
        let (cycles, name) = (runs.iter().map(|run| run.0), format!("{} on the {chip}", path.display()));
        assert_eq!((found.min_cycles, found.max_cycles), (cycles.clone().min(), cycles.max()), "{name}");
        assert_eq!(found.worst_path.iter().map(|step| step.cycles).sum::<u64>(), found.max_cycles.unwrap(), "{name}");
        let stacks = [
            (found.stack_bytes, runs.iter().map(|run| run.1).max()),
            (found.external_stack_bytes, runs.iter().map(|run| run.2).max()),
        ];
        for (bound, deepest) in stacks.map(|(bound, deepest)| (bound.unwrap(), deepest.unwrap())) {
            assert!((deepest..=deepest + 8).contains(&bound), "{name}: {bound} bytes for {deepest}");
        }
    }
}

#[test]
fn a_loop_over_many_cases_has_a_close_bound() {
    let action = |case: u32| format!("case {case}: port = {case}; {} break;\n", "port++;".repeat(case as usize % 7));
    let source = |count: &str| {
        format!(
            "volatile unsigned char input, port;\nint main(void) {{ for (unsigned i = 0; {count}; i++)\n\
             switch (input) {{ {} }} return 0; }}",
            (0..200).map(action).collect::<String>()
        )
    };
    for chip in CHIPS {
        let project = Project::new(&source("i < 3000"));
        let compilation = compile(&project.path("a.c"), chip, Level::Speed);
        let runs: Vec<u64> = (0..7).chain([255]).map(|input| run_on(&compilation, input).0).collect();
        let query = Query { wanted: Wanted::NoMore, work: Work::QUICK };
        let found = bound::bound(&compilation, query).unwrap().subject;
        let (least, most) = (*runs.iter().min().unwrap(), *runs.iter().max().unwrap());
        assert!((least / 2..=least).contains(&found.min_cycles.unwrap()), "{:?} for {least}", found.min_cycles);
        assert!((most..=most * 4 / 3).contains(&found.max_cycles.unwrap()), "{:?} for {most}", found.max_cycles);
        assert_eq!(found.worst_path.iter().map(|step| step.cycles).sum::<u64>(), found.max_cycles.unwrap());
        let waiting = compile(&Project::new(&source("!port")).path("a.c"), chip, Level::Speed);
        let query = Query { wanted: Wanted::NoMore, work: Work::QUICK };
        assert_eq!(bound::bound(&waiting, query).unwrap().subject.max_cycles, None);
    }
}

#[test]
fn runs_with_other_inputs_are_within_their_bounds() {
    let levels = [Level::Speed, Level::Size, Level::Plain].into_iter().cycle();
    let paths = [programs("corpus/bounds"), programs("corpus/firmware"), programs("corpus/examples")].concat();
    for ((path, chip), level) in paths.iter().flat_map(|path| CHIPS.map(|chip| (path, chip))).zip(levels) {
        let (compilation, mut state) = (compile(path, chip, level), 1_u32);
        let random = || {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            (state >> 16) as u8
        };
        assert_eq!(
            bound::check_runs(&compilation, Work::GLANCE, 3, 300_000, random),
            Ok(()),
            "{} on the {chip}",
            path.display()
        );
    }
}

/// Each loop's count depends on more than a byte of input. The second item is the worst input.
const WIDE: [(&str, &str, u64); 8] = [
    ("for (uint16_t used = 0; used <= 480; used += (once & 7) + 3) out = used;", "0", 100),
    (
        "static const char *const words[2] = {\"a\", \"longer\"}; uint16_t n = strlen(words[once & 1]); while (n--) out = n;",
        "1",
        100,
    ),
    ("for (uint16_t i = 0; i < wide; i++) out = i;", "65535", 100),
    ("uint16_t n = wide; while (n--) out = n;", "65535", 100),
    ("uint32_t n = wide * 65537ul; while (n) { out = n; n >>= 1; }", "65535", 100),
    ("uint16_t first = wide; for (uint16_t i = first; i != first + 300; i += 3) out = i;", "65535", 100),
    (
        "uint16_t n = wide; if (n > 400) n = 400; for (uint16_t i = 0; i < n; i++) for (uint16_t j = i; j < n; j++) out = j;",
        "400",
        105,
    ),
    ("out = wide; for (uint32_t i = 0; i < 300000; i++) out = i;", "1", 100),
];

#[test]
fn loops_over_wide_inputs_are_bounded_closely() {
    for (body, worst, percent) in WIDE {
        let source = format!(
            "#include <stdint.h>\n#include <string.h>\nvolatile uint16_t once = {worst}, out;\nint main(void) {{ uint16_t wide = once; {body} return 0; }}"
        );
        let (found, measured) = (bounds(&source, "")["max_cycles"].as_u64().unwrap(), cycles(&source, ""));
        assert!((measured..=measured * percent / 100 + 8).contains(&found), "{body}: {found} for {measured}");
    }
}

#[test]
fn a_formula_gives_the_time_of_each_call() {
    let source = |rows: u64| {
        format!(
            "volatile unsigned char size = {rows}, out;
         __attribute__((noinline)) void draw(unsigned char n) {{
             for (unsigned char i = 0; i < n; i++) for (unsigned char j = 0; j <= i; j++) out = j;
         }}
         int main(void) {{ draw(size & 63); return 0; }}"
        )
    };
    let found = bounds(&source(1), "--function draw -Os");
    assert_eq!(found["formula"]["conditions"][0], "0 <= n <= 63");
    let formula = found["formula"]["cycles"].as_str().unwrap();
    assert!(formula.contains("n*n"), "{formula}");
    // C evaluates the formula, which at the greatest argument is the bound.
    let value = format!(
        "int main(void) {{ long n = 63, cycles = {formula}; return cycles < {0} || cycles > {0} * 102L / 100; }}",
        found["max_cycles"]
    );
    Project::new(&value).takt("run a.c").exits(0);
    assert_eq!(
        cycles(&source(63), "-Os") - cycles(&source(64), "-Os"),
        found["max_cycles"].as_u64().unwrap() - found["min_cycles"].as_u64().unwrap()
    );
    // Where a loop's body is repeated, the formula gives each turn the time of the slowest copy.
    let fast = bounds(&source(1), "--function draw");
    let (formula, most) = (fast["formula"]["cycles"].as_str().unwrap(), &fast["max_cycles"]);
    Project::new(&format!("int main(void) {{ long n = 63; return {formula} < {most}; }}")).takt("run a.c").exits(0);
}

const WAIT: &str = "\
volatile unsigned char busy = 6;
int main(void)
{
    while (busy)
        busy--;
    return 0;
}
";

#[test]
fn a_wait_is_named_with_its_cost_and_the_fact_that_bounds_it() {
    for chip in CHIPS {
        let found = bounds(WAIT, &format!("--mcu {chip}"));
        let wait = &found["unbounded"][0];
        assert!(found["max_cycles"].is_null() && found["stack_bytes"] == 0);
        assert_eq!(
            (&wait["kind"], &wait["line"], &wait["fact"]),
            (&"wait".into(), &4.into(), &"loop a.c:4 max N".into())
        );
        let [six, seven] = ["6", "7"].map(|turns| cycles(&WAIT.replace('6', turns), &format!("--mcu {chip}")));
        assert_eq!(wait["max_cycles_per_turn"], seven - six);

        let project = Project::new(WAIT).with("f", "\u{FEFF}version 1\r\nloop a.c:4 min 6 max 6 # known\r\n");
        let found = project.takt(&format!("bound a.c --facts f --json --mcu {chip}")).exits(0).json();
        assert_eq!((&found["min_cycles"], &found["max_cycles"]), (&six.into(), &six.into()));
        assert_eq!(found["facts"][0]["text"], "loop a.c:4 min 6 max 6");
        project.takt(&format!("validate a.c --facts f --mcu {chip}")).exits(0);
    }
}

#[test]
fn a_fact_counts_the_runs_of_the_body_in_every_kind_of_loop() {
    let loops = [
        "while (busy) busy--;",
        "do busy--; while (busy);",
        "for (;;) { if (!--busy) break; }",
        "while (busy > 3 || busy) busy--;",
        "while (busy != 99) { if (--busy == 0) break; }",
    ];
    for text in loops {
        let source = |least: u32, most: u32| {
            format!(
                "volatile char busy = 6;\nint main(void) {{\n_Pragma(\"loopbound min {least} max {most}\")\n{text}\nreturn 0; }}"
            )
        };
        Project::new(&source(6, 6)).takt("validate a.c").exits(0);
        Project::new(&source(0, 5))
            .takt("validate a.c")
            .exits(1)
            .says("contradicts the fact `loopbound min 0 max 5`: the body runs 6 times");
        Project::new(&source(7, 9)).takt("validate a.c").exits(1).says("the body runs 6 times");
        let (found, measured) = (bounds(&source(6, 6), ""), cycles(&source(6, 6), ""));
        assert!(
            (found["min_cycles"].as_u64().unwrap()..=found["max_cycles"].as_u64().unwrap()).contains(&measured),
            "{text}"
        );
    }
}

const WALK: &str = "\
volatile unsigned char left = 4, count = 9, out;
void walk(void) { if (left) { left--; walk(); } out = 1; }
void fill(unsigned n) { while (n--) out = 2; }
int main(void) { walk(); fill(count); return 0; }
";

#[test]
fn depths_and_ranges_bound_a_program_and_are_held_against_its_run() {
    assert_eq!(bounds(WALK, "")["unbounded"][0]["fact"], "recursion walk max N");
    let with = |facts: &str| Project::new(WALK).with("f", &format!("version 1\n{facts}"));
    for range in ["range fill.n min -1 max 9", "range count min 0 max 9"] {
        let project = with(&format!("recursion walk max 5\n{range}"));
        let (found, run) = (project.takt("bound a.c --facts f --json").json(), project.takt("run a.c --json").json());
        project.takt("validate a.c --facts f").exits(0);
        assert_eq!(found["stack_bytes"], run["stack_bytes"]);
        assert!(found["max_cycles"] == run["cycles"] || range.contains("-1"), "{found}");
    }
    with("recursion walk max 4").takt("validate a.c --facts f").exits(1).says("the function is active 5 times at once");
    with("range count min 0 max 8").takt("validate a.c --facts f").exits(1).says("the value is 9");
    with("range fill.n min 1 max 9").takt("validate a.c --facts f").exits(1).says("the value is 0");
}

#[test]
fn faulty_facts_are_refused_with_their_place() {
    let cases = [
        ("loop a.c:4 max 3", "starts with the line `version 1`"),
        ("version 2", "these facts have version 2"),
        ("version 1\nloop a.c:5 max 3", "no loop of the program starts at a.c:5"),
        ("version 1\nloop b.c:4 max 3", "the program has no file `b.c`"),
        ("version 1\nrange busy min 0 max 256", "more values than `busy` can hold"),
        ("version 1\nbudget max 1ms", "a budget in time needs the clock"),
        ("version 1\ninterrupt main every 9 cycles", "`main` is not an interrupt handler"),
    ];
    for (facts, message) in cases {
        Project::new(WAIT).with("f", facts).takt("build a.c --facts f").exits(1).says(message).says("--> f:");
    }
    Project::new(WAIT).takt("bound a.c --function mian").exits(1).says("did you mean `main`?");
}

#[test]
fn a_budget_holds_to_the_cycle_and_a_broken_one_leaves_no_image() {
    let project = Project::new(&crate::SUM.replace("i < limit", "i < 9 && limit"));
    let worst = project.takt("bound a.c --json").json()["max_cycles"].as_u64().unwrap();
    project
        .takt(&format!("build a.c -o a.hex --budget {}cycles", worst - 1))
        .exits(1)
        .says("1 over its budget")
        .says("spends 40 cycles here, in 9 runs")
        .says("a.c:5:");
    assert!(!project.path("a.hex").exists());
    project.takt(&format!("build a.c -o a.hex --budget {worst}us --clock 1MHz")).exits(0);
    project.takt(&format!("bound a.c --budget {worst}us --clock 2000001")).exits(0);
    project.takt(&format!("bound a.c --budget {worst}us --clock 999999")).exits(1).prints("BROKEN");
    Project::new(WAIT)
        .takt("build a.c --budget 1000000cycles")
        .exits(1)
        .says("the fact `loop a.c:4 max N` would bound it");
}

#[test]
fn every_build_gives_the_stack_and_warns_if_it_may_not_fit() {
    let source = "volatile char in; char big[SIZE];
        __attribute__((noinline)) void inner(void) { big[in] = in; }
        __attribute__((noinline)) void outer(void) { inner(); in = big[in]; }
        int main(void) { outer(); return 0; }";
    let project = Project::new(source);
    let (built, run) =
        (project.takt("build a.c -DSIZE=9 --json").json(), project.takt("run a.c -DSIZE=9 --json").json());
    assert_eq!((&built["stack_bytes"], &built["free_ram_bytes"]), (&run["stack_bytes"], &2038.into()));
    project.takt("build a.c -DSIZE=9").exits(0).prints("stack: at most 4 of 2,038 free bytes");
    let handler = "\n#include <avr/interrupt.h>\nISR(INT0_vect) { outer(); in = 1; }";
    Project::new(&format!("{source}{handler}")).takt("build a.c -DSIZE=2038").exits(0).says("but there is room for 9");
}

const HANDLERS: &str = "\
#include <avr/interrupt.h>
#include <avr/io.h>
volatile unsigned char out, fast, slow;
ISR(TIMER0_OVF_vect) { for (unsigned char i = slow & 7; i; i--) out = i; slow++; }
ISR(TIMER2_OVF_vect) { fast++; }
#pragma takt interrupt TIMER0_OVF every 2048 cycles
#pragma takt interrupt TIMER2_OVF every PERIOD cycles
int main(void)
{
    TCCR0B = 2; TIMSK0 = 1; TCCR2B = 1; TIMSK2 = 1;
    sei();
    for (unsigned i = 0; i < 900; i++) {
        unsigned char status = SREG;
        cli();
        out = 1; out = 2; out = 3;
        SREG = status;
    }
    return 0;
}
";

#[test]
fn a_handler_in_assembly_includes_the_handler_that_it_jumps_on_to() {
    let source = "volatile __bit seen;\nvoid tick(void) __interrupt 3 { seen = 1; }\n\
                  void first(void) __interrupt 1 __naked { __asm__(\"ljmp _tick\"); }\nint main(void) { return seen; }";
    let bounds = bounds(source, "--mcu 8052");
    let worst = |name: &str| {
        let mut handlers = bounds["interrupts"]["handlers"].as_array().unwrap().iter();
        handlers.find(|handler| handler["function"] == name).unwrap()["max_cycles"].as_u64().unwrap()
    };
    // `setb` and `reti`, and before those the jumps of the vector and of the assembly.
    assert_eq!((worst("tick"), worst("first")), (3, 7));
}

#[test]
fn assembly_that_calls_a_handler_has_no_bound() {
    let tick = "#include <avr/interrupt.h>\nvolatile char n;\nISR(INT1_vect) { for (char i = 0; i < 100; i++) n++; }\n";
    for (caller, source) in [
        ("main", "int main(void) { __asm__(\"call __vector_2\"); }"),
        ("INT0_vect", "ISR(INT0_vect) { n = 1; __asm__(\"call __vector_2\"); } int main(void) {}"),
        (
            "INT0_vect",
            "ISR(INT0_vect, ISR_NAKED) { __asm__(\"call __vector_2\\n jmp __vector_2\"); } int main(void) {}",
        ),
    ] {
        let project = Project::new(&format!("{tick}{source}"));
        let found = project.takt(&format!("bound a.c --function {caller} --json")).json();
        assert_eq!(found["max_cycles"], Value::Null, "{source}");
        assert!(found.to_string().contains("this assembly calls C"), "{found}");
        project.takt("validate a.c").exits(0).prints("stages agree");
    }
}

#[test]
fn recursive_assembly_has_no_bound_on_its_stack() {
    let project = Project::new(
        r#"__asm__(".global down\n down: dec r24\n breq 1f\n push r24\n rcall down\n pop r24\n 1: ret");
        void down(char); int main(void) { down(200); }"#,
    );
    assert_eq!(project.takt("run a.c --json").json()["stack_bytes"], 599);
    let found = project.takt("bound a.c --json").json();
    assert_eq!((&found["stack_bytes"], &found["max_cycles"]), (&Value::Null, &Value::Null));
    assert!(found.to_string().contains("this assembly is recursive"), "{found}");
    project.takt("build a.c").exits(0).prints("since assembly is recursive");
}

#[test]
fn interrupts_have_their_latency_load_and_share_of_the_run() {
    let project = Project::new(&HANDLERS.replace("PERIOD", "256"));
    let (found, run) = (project.takt("bound a.c --json").exits(0).json(), project.takt("run a.c --json").json());
    let number = |value: &Value| value.as_u64().unwrap();
    assert!(
        (number(&run["cycles"])..number(&run["cycles"]) * 104 / 100).contains(&number(&found["max_cycles"])),
        "{found}"
    );
    assert_eq!(found["stack_bytes"], run["stack_bytes"]);
    assert!((8..=16).contains(&number(&found["interrupts"]["max_cycles_off"])), "{found}");
    assert_eq!(found["interrupts"]["turned_off_at"]["line"], 14);
    let fast = &found["interrupts"]["handlers"][0];
    assert_eq!(fast["load"], (number(&fast["max_cycles"]) + 4) as f64 / 256.0);

    // The timer's requests are evenly spaced, so the entries show how much its latency varies.
    let compilation = compile(&project.path("a.c"), "atmega328p", Level::Speed);
    let mut simulator = Simulator::certified(&compilation.options.chip, compilation.image().unwrap());
    let mut delays: Vec<i64> = Vec::new();
    while simulator.ending().is_none() {
        simulator.step().unwrap();
        let is_fast = |event: Event| matches!(event, Event::Hardware(Hardware::Enter { vector: 9, .. }));
        if simulator.machine.events.drain(..).any(is_fast) {
            delays.push(simulator.cycles.cast_signed() - 256 * delays.len() as i64);
        }
    }
    let longest = 4 + delays.iter().max().unwrap().abs_diff(*delays.iter().min().unwrap());
    assert!((longest..longest * 3).contains(&number(&fast["latency_cycles"])), "{longest}: {fast}");

    project.takt("validate a.c").exits(0);
    project.takt("build a.c --budget interrupts-off=7cycles").exits(1).says("they are turned off here");
    Project::new(&HANDLERS.replace("PERIOD", "300"))
        .takt("validate a.c")
        .exits(1)
        .says("it has been requested more often");
    let unlimited = bounds(&HANDLERS.replace("#pragma takt", "//"), "");
    assert!(unlimited["max_cycles"].is_null() && unlimited["interrupts"]["handlers"][1]["latency_cycles"].is_null());
}
