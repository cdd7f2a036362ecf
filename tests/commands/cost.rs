use serde_json::Value;

use crate::{CHIPS, Project, SUM};

fn rows(report: &Value) -> &[Value] {
    report["rows"].as_array().unwrap()
}

#[track_caller]
fn row<'a>(report: &'a Value, line: u32, kind: &str) -> &'a Value {
    let row = rows(report).iter().find(|row| row["line"] == line && row["kind"] == kind);
    row.unwrap_or_else(|| panic!("no `{kind}` on line {line}: {report:#}"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn a_profile_counts_each_point_and_adds_up_to_the_run() {
    let project = Project::new(SUM);
    for chip in CHIPS {
        let report = project.takt(&format!("cost a.c --mcu {chip} -O0 --profile --json")).exits(0).json();
        let cycles = &project.takt(&format!("run a.c --mcu {chip} -O0 --json")).json()["cycles"];
        assert_eq!(&report["profile"]["cycles"], cycles);
        assert_eq!(rows(&report).iter().map(|row| number(&row["total_cycles"])).sum::<u64>(), number(cycles));
        let counts = [(2, "entry"), (5, "loop test"), (6, "loop body"), (5, "loop exit"), (7, "after loop")];
        assert_eq!(counts.map(|(line, kind)| number(&row(&report, line, kind)["count"])), [1, 11, 10, 1, 1]);
    }
}

#[test]
fn the_static_figures_predict_what_one_more_turn_costs() {
    let project = Project::new(SUM).with("b.c", &SUM.replace("10", "11"));
    for chip in CHIPS {
        let report = project.takt(&format!("cost a.c --mcu {chip} -O0 --format json")).json();
        let test = row(&report, 5, "loop test");
        let onward = test["reasons"].as_array().unwrap().iter().find(|reason| reason["when"] == "to line 6");
        let turn = onward.map_or(&test["min_cycles"], |reason| &reason["max_cycles"]);
        let turn = number(turn) + number(&row(&report, 6, "loop body")["max_cycles"]);
        let cycles =
            |file: &str| number(&project.takt(&format!("run {file} --mcu {chip} -O0 --json")).json()["cycles"]);
        assert_eq!(cycles("b.c") - cycles("a.c"), turn);
    }
}

#[test]
fn copies_that_differ_give_a_range_and_the_reason() {
    let project = Project::new(
        "volatile unsigned char port;
        static inline __attribute__((always_inline)) void send(unsigned char value) { port = value; }
        __attribute__((noinline)) void once(void) { send(1); }
        __attribute__((noinline)) void twice(void) { send(2); port = 3; }
        int main(void) { once(); twice(); return 0; }",
    );
    // ldi, sts and ret; and with another ldi and sts.
    project.takt("cost a.c").exits(0).prints("7-10  entry").prints("^ 7 inlined in `once`; 10 inlined in `twice`");
    project.takt("cost a.c --clock 1MHz").prints("7-10  7 µs-10 µs  entry");
}

#[test]
fn the_library_is_charged_to_the_calling_line() {
    let project = Project::new(
        "#include <string.h>
        char text[40] = \"the quick brown fox jumps over it\";
        volatile unsigned char start = 30, zero;
        int main(void) {
            int short_one = strlen(text + start);
            char *long_one = strchr(text + zero, 'v');
            return long_one - text - short_one - 24;
        }",
    );
    for flags in ["-O0", "-O2", "-O0 --mcu 8052", "-O2 --mcu 8052"] {
        let report = project.takt(&format!("cost a.c {flags} --profile --json")).exits(0).json();
        assert!(rows(&report).iter().all(|row| row["file"] == "a.c" || row["file"].is_null()));
        let [short, long] = [5, 6].map(|line| row(&report, line, "library"));
        assert!(
            short["callee"] == "strlen"
                && long["callee"] == "strchr"
                && short["max_cycles"].is_null()
                && long["count"] == 1,
            "{flags}"
        );
        assert!(number(&long["total_cycles"]) > 3 * number(&short["total_cycles"]), "{flags}: {short} {long}");
    }
    project.takt("cost a.c").prints("+  strlen()").prints("depends on its data");
}

#[test]
fn the_listing_has_every_line_of_the_source() {
    let listing = Project::new(SUM).takt("cost a.c --mcu 8052").exits(0).prints("machine cycles").output;
    let numbered =
        listing.lines().filter_map(|line| line.split_once(" |").filter(|(left, _)| left.ends_with(char::is_numeric)));
    assert!(numbered.map(|(_, text)| &text[1..]).eq(SUM.lines()), "{listing}");
}

#[test]
fn validate_comes_first_and_withholds_the_report_if_it_fails() {
    let project = Project::new(SUM).with("b.c", "int a[2]; volatile int i = 2; int main(void) { return a[i]; }");
    let [line, listing] = ["validate a.c", "cost a.c"].map(|command| project.takt(command).exits(0).output);
    assert_eq!(project.takt("cost a.c --validate").exits(0).output, line + &listing);
    assert_eq!(project.takt("cost a.c --validate --json").json()["validation"]["exit"], 45);
    assert!(project.takt("cost a.c --validate --format c").says("stages agree").output.starts_with("/*"));
    assert_eq!(project.takt("cost b.c --validate").exits(1).says("undefined behaviour").output, "");
}

#[test]
fn the_counting_c_counts_the_images_cycles() {
    let project = Project::new(SUM).with(
        "check.c",
        "#define main counted\n#include \"counting.c\"\n#undef main\nint main(void) { return counted() == 45 && __takt_cycles == CYCLES; }",
    );
    assert_eq!(project.takt("cost a.c --format c -o counting.c").exits(0).output, "");
    let cycles = &project.takt("run a.c --json").json()["cycles"];
    assert_eq!(project.takt(&format!("run check.c --mcu atmega1284p -DCYCLES={cycles} --json")).json()["exit"], 1);
}

#[test]
fn the_readmes_first_command_prints_its_listing() {
    let blocks: Vec<&str> = include_str!("../../README.md").split("```").collect();
    let command = blocks[1].trim().strip_prefix("sh\ncargo run --release -- ").unwrap();
    let project = Project::new(include_str!("../../corpus/examples/smooth.c"));
    let outcome = project.takt(&command.replace("corpus/examples/smooth.c", "a.c")).exits(0);
    outcome.prints("stages agree: exit 0").prints(blocks[3]);
}
