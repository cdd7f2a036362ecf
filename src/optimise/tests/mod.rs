//! Runs random programs after every pass, and compares each trace with the original's.

mod generate;
mod rules;

use std::collections::BTreeMap;

use takt_semantics::chip::Chip;
use takt_semantics::comparison::{Follower, Stream};
use takt_semantics::data::{Addresses, Location};
use takt_semantics::rtl::Program;
use takt_semantics::trace::{Event, Inputs, Stage};

use self::generate::Random;
use super::passes;
use crate::options::{Level, Options};

const SEEDS: u64 = 150;
/// Longer runs are compared this far.
const MAX_EVENTS: usize = 3000;
const INPUT_SETS: u64 = 3;

impl Inputs for Random {
    fn read(&mut self, _: Location) -> Option<u8> {
        Some(self.number(1) as u8)
    }
}

fn trace(program: &Program, chip: &Chip, inputs: u64) -> Vec<Event> {
    let addresses = Addresses::default();
    let mut stream = Stream::new(program.start(chip, &addresses), Random(inputs));
    let mut events = Vec::new();
    while events.len() < MAX_EVENTS && !matches!(events.last(), Some(Event::Exit(_))) {
        events.push(stream.next_event().expect("a generated program is defined"));
    }
    events
}

fn follow(program: &Program, chip: &Chip, traces: &[Vec<Event>]) -> Result<(), String> {
    program.check(chip).map_err(|malformed| malformed.reason)?;
    let addresses = Addresses::default();
    (0..).zip(traces).try_for_each(|(inputs, events)| {
        let mut follower =
            Follower::new(Stream::new(program.start(chip, &addresses), Random(inputs)), Some(&program.marks));
        events.iter().try_for_each(|&event| {
            follower.follow(event).map_err(|departure| format!("{event:?} became {:?}", departure.found))
        })
    })
}

/// `TAKT_SEEDS=1000..9000` tries other programs.
fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("TAKT_SEEDS").ok().and_then(|text| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    });
    given.unwrap_or(0..SEEDS)
}

#[test]
fn every_pass_keeps_the_trace_of_random_programs() {
    let mut changes: BTreeMap<&str, u32> = BTreeMap::new();
    for seed in seeds() {
        let chip = Chip::named(if seed % 3 == 0 { "8052" } else { "atmega328p" }).unwrap();
        let options = Options { chip, level: if seed % 4 == 0 { Level::Size } else { Level::Speed } };
        let mut program = generate::program(seed, &options.chip);
        program.check(&options.chip).unwrap();
        let traces: Vec<Vec<Event>> = (0..INPUT_SETS).map(|inputs| trace(&program, &options.chip, inputs)).collect();
        for pass in passes(&options) {
            let before = program.clone();
            (pass.run)(&mut program, &options).unwrap();
            *changes.entry(pass.name).or_default() += u32::from(program != before);
            if program != before
                && let Err(reason) = follow(&program, &options.chip, &traces)
            {
                panic!("seed {seed}, pass {}: {reason}\n=== before\n{before}\n=== after\n{program}", pass.name);
            }
        }
    }
    println!("programs changed: {changes:?}");
    // Random programs seldom have what these look for; `effects` has a program for each.
    let rare = [
        "tail-recursion",
        "split-globals",
        "fold-calls",
        "switch-tables",
        "share-calls",
        "addresses",
        "specialise",
        "tabulate",
        "idioms",
        "shifts",
    ];
    changes.retain(|name, count| *count == 0 && !rare.contains(name));
    assert!(changes.is_empty(), "never exercised: {changes:?}");
}
