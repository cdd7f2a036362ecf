//! Whole-program optimisation of RTL, as a list of small passes that each keep the trace.
//!
//! A pass writes what is simplest for it, and `simplify` cleans up each function that it has changed.

mod branches;
mod calls;
mod context;
pub mod cost;
pub mod edit;
pub mod frames;
mod loops;
mod memory;
mod placement;
mod prune;
mod simplify;
#[cfg(test)]
mod tests;
mod widths;

use takt_semantics::chip::Family;
use takt_semantics::rtl::Program;

pub use self::simplify::Rule;
use crate::options::{Level, Options};
use crate::pass::Pass;

/// Defines passes that cannot fail. Each is described in `proofs-notes/`, under its name.
macro_rules! passes {
    ($($constant:ident: $name:literal = $run:path;)*) => {$(
        pub const $constant: Pass<Program> = Pass {
            name: $name,
            run: |program, options| {
                $run(program, options);
                program.functions.values_mut().for_each(edit::compact);
                Ok(())
            },
        };
    )*};
}

passes! {
    PRUNE: "prune" = prune::run;
    SIMPLIFY: "simplify" = simplify::run;
    NARROW: "narrow" = widths::narrow::run;
    SIGNATURES: "signatures" = calls::signatures::run;
    RANGES: "ranges" = widths::ranges::run;
    DIVIDE: "divide" = widths::divide::run;
    SPLIT_SLOTS: "split-slots" = memory::slots::run;
    UNUSED_DATA: "unused-data" = memory::globals::find_unused;
    SPLIT_GLOBALS: "split-globals" = memory::globals::split;
    LOCALISE: "localise" = memory::globals::localise;
    FORWARD: "forward" = memory::forward::run;
    DEAD_STORES: "dead-stores" = memory::dead_stores::run;
    PROMOTE: "promote" = memory::promote::run;
    TAIL_RECURSION: "tail-recursion" = calls::tail::run;
    FOLD_CALLS: "fold-calls" = calls::fold::run;
    SPECIALISE: "specialise" = calls::specialise::run;
    INLINE: "inline" = calls::inline::run;
    THREAD: "thread" = branches::thread::run;
    CONVERT: "convert-branches" = branches::convert::run;
    MERGE_TESTS: "merge-tests" = branches::convert::only_merge;
    MERGE_TAILS: "merge-tails" = branches::tails::run;
    SWITCH_TABLES: "switch-tables" = branches::tables::run;
    HOIST: "hoist" = placement::hoist::run;
    DISTRIBUTE: "distribute" = placement::distribute::run;
    SHARE_CALLS: "share-calls" = calls::share::run;
    REPEAT: "repeat" = loops::repeat::run;
    SINK: "sink" = placement::sink::run;
    ADDRESSES: "addresses" = placement::addresses::run;
    SCHEDULE: "schedule" = placement::schedule::run;
    ROTATE: "rotate" = loops::rotate::run;
    IDIOMS: "idioms" = loops::idioms::run;
    INVARIANTS: "invariants" = loops::invariants::run;
    TABULATE: "tabulate" = loops::tabulate::run;
    UNROLL: "unroll" = loops::unroll::run;
    SHIFTS: "shifts" = loops::shifts::run;
    STRENGTH: "strength" = loops::strength::run;
    EXIT_VALUES: "exit-values" = loops::exits::run;
    FIX_ARGUMENTS: "fix-arguments" = frames::fix_arguments;
    COUNT_DOWN: "count-down" = loops::count_down::run;
}

/// The passes for this level, in order. A name may occur more than once.
pub fn passes(options: &Options) -> Vec<Pass<Program>> {
    if options.level == Level::Plain {
        return vec![PRUNE];
    }
    let groups: [&[Pass<Program>]; 7] = [
        // Each function is first made small, so that the inliner sees its real size.
        &[PRUNE, SIMPLIFY, SPLIT_SLOTS, UNUSED_DATA, NARROW, TAIL_RECURSION, FOLD_CALLS, PRUNE, SIGNATURES],
        &[FORWARD, SHARE_CALLS, THREAD, MERGE_TAILS, MERGE_TESTS, RANGES, SWITCH_TABLES, ROTATE, IDIOMS, TABULATE],
        &[INLINE, FOLD_CALLS, SIGNATURES, SPECIALISE, SIGNATURES, INLINE, FIX_ARGUMENTS, SIGNATURES],
        &[
            UNUSED_DATA,
            SPLIT_GLOBALS,
            LOCALISE,
            FORWARD,
            THREAD,
            MERGE_TESTS,
            NARROW,
            RANGES,
            ROTATE,
            IDIOMS,
            UNROLL,
            SPLIT_SLOTS,
        ],
        &[FORWARD, DEAD_STORES, INVARIANTS, PROMOTE, SHARE_CALLS, THREAD, CONVERT, DISTRIBUTE, HOIST],
        &[NARROW, RANGES, DIVIDE, NARROW, INVARIANTS, SHIFTS, FORWARD, UNUSED_DATA, MERGE_TAILS, PRUNE],
        // The 8051's back end first narrows its pointers, and then asks for the last passes itself.
        if options.chip.family == Family::Avr { LAST } else { &[] },
    ];
    let mut passes = listed(&groups);
    passes.retain(|pass| options.chip.has_near_code() || ![SWITCH_TABLES.name, TABULATE.name].contains(&pass.name));
    passes
}

/// Walking pointers and counters that run down hide ranges, so they come after all that uses those.
const LAST: &[Pass<Program>] =
    &[STRENGTH, INVARIANTS, STRENGTH, COUNT_DOWN, NARROW, SINK, ADDRESSES, SCHEDULE, EXIT_VALUES, REPEAT];

/// For a back end to run after it has changed the program's pointers. They leave objects at fixed addresses alone.
pub fn clean_up_passes(options: &Options) -> Vec<Pass<Program>> {
    if options.level == Level::Plain {
        vec![SIMPLIFY]
    } else {
        listed(&[&[SIMPLIFY, NARROW, RANGES, HOIST, INVARIANTS], LAST])
    }
}

fn listed(groups: &[&[Pass<Program>]]) -> Vec<Pass<Program>> {
    groups.iter().copied().flatten().map(|&Pass { name, run }| Pass { name, run }).collect()
}
