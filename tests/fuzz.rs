//! A short seeded fuzzing run, and the reducer on planted faults.

use std::any::Any;
use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use takt::fuzz::Campaign;
use takt::fuzz::reduce::reduce;
use takt::fuzz::trial::{Outcome, Symptom};
use takt::{Chip, Level};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{Expression, Operation, Program};
use tempfile::TempDir;

const SEEDS: u64 = 120;

fn campaign(chip: &str, seeds: std::ops::Range<u64>) -> Campaign<'static> {
    Campaign::new(Chip::named(chip).unwrap(), seeds)
}

fn assert_validates(chip: &str) {
    let findings = campaign(chip, 0..SEEDS).run(&()).unwrap();
    let reports: String =
        findings.faults.iter().map(|(seed, fault)| format!("seed {seed}: {}", fault.report)).collect();
    assert!(findings.faults.is_empty(), "{reports}");
    assert_eq!(findings.programs(), SEEDS);
    assert!(findings.passed > SEEDS * 9 / 10, "{findings:?}");
    assert!(findings.passes["inline"] > 0 && findings.passes["inline"] < SEEDS);
}

#[test]
fn generated_programs_validate_on_avr() {
    assert_validates("atmega328p");
}

#[test]
fn generated_programs_validate_on_the_8051() {
    assert_validates("8052");
}

#[test]
fn a_range_of_seeds_can_be_split() {
    let [whole, first, second] = [10..18, 10..13, 13..18].map(|seeds| campaign("8052", seeds).run(&()).unwrap());
    assert_eq!(whole.passed, first.passed + second.passed);
    for (rule, count) in whole.rules {
        assert_eq!(count, first.rules[&rule] + second.rules[&rule], "{rule}");
    }
    for (pass, count) in whole.passes {
        assert_eq!(count, [&first, &second].iter().filter_map(|part| part.passes.get(&pass)).sum::<u64>(), "{pass}");
    }
}

/// Calls `change` on the operator of each exclusive or that the translator to RTL has made.
fn at_each_xor(stage: &str, program: &mut dyn Any, change: fn(&mut Binary)) {
    let Some(program) = program.downcast_mut::<Program>().filter(|_| stage == "rtl") else { return };
    let blocks = program.functions.values_mut().flat_map(|function| function.blocks.values_mut());
    for instruction in blocks.flat_map(|block| &mut block.instructions) {
        if let Operation::Compute { expression: Expression::Binary(operator @ Binary::Xor, ..), .. } =
            &mut instruction.operation
        {
            change(operator);
        }
    }
}

/// Reduces the first program on which the fault shows.
fn find_and_reduce(change: fn(&mut Binary)) -> (Symptom, String) {
    let tamper = |stage: &str, program: &mut dyn Any| at_each_xor(stage, program, change);
    let campaign = Campaign { tamper: Some(&tamper), level: Some(Level::Plain), ..campaign("atmega328p", 0..12) };
    let (seed, fault) = campaign.run(&()).unwrap().faults.pop_first().expect("the planted fault shows");
    let (original, mut trial) = (campaign.program(seed), campaign.trial(seed));
    let (small, found) = reduce(vec![original.clone().into_bytes()], &trial, fault.clone()).unwrap();
    assert_eq!(found.symptom, fault.symptom);

    let text = String::from_utf8(small[0].clone()).unwrap();
    // Both operators become an exclusive or.
    assert!(text.contains(['^', '~']) && text.lines().count() <= 12 && original.lines().count() > 30, "{text}");
    trial.tamper = None;
    assert!(matches!(trial.run(&small).unwrap(), Outcome::Passed(_)), "it is not defined:\n{text}");
    (found.symptom, found.report)
}

#[test]
fn a_wrong_operator_is_found_and_reduced() {
    let (symptom, report) = find_and_reduce(|operator| *operator = Binary::Or);
    assert_eq!(symptom, Symptom::Difference { pass: "rtl".into() });
    assert!(report.contains("`takt reduce`"), "{report}");
}

#[test]
fn a_panic_is_found_and_reduced() {
    let (symptom, report) = find_and_reduce(|_| panic!("planted"));
    assert!(matches!(symptom, Symptom::Internal { pass, reason } if pass == "rtl" && reason.ends_with("planted")));
    assert!(report.contains("`takt reduce`"), "{report}");
}

fn takt(folder: &TempDir, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_takt")).args(line.split(' ')).current_dir(folder).output().unwrap()
}

#[test]
fn the_command_counts_time_outs_apart() {
    let folder = TempDir::new().unwrap();
    for (limit, counted) in [(3_000_000, "passed"), (10, "timed_out")] {
        let output = takt(&folder, &format!("fuzz --mcu 8052 --seed 7 --count 3 --max-cycles {limit} --json"));
        assert!(output.status.success());
        let object: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(["programs", counted, "failures"].map(|field| object[field].as_u64()), [3, 3, 0].map(Some));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn only_takts_own_faults_are_reduced() {
    let folder = TempDir::new().unwrap();
    let cases =
        [("return 0;", "the program validates"), ("int a[2] = {0}, i = 2; return a[i];", "undefined behaviour")];
    for (body, cause) in cases {
        fs::write(folder.path().join("a.c"), format!("int main(void) {{ {body} }}\n")).unwrap();
        let output = takt(&folder, "reduce a.c");
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
    assert!(!folder.path().join("reduced.c").exists());
}
