//! Copies a small function for each mix of spaces that its callers are likely to pass it, so that `memcpy` from flash
//! and `memcpy` from RAM need not share generic pointers, and a small object is not tied to a large one.

use std::collections::BTreeMap;

use takt_semantics::data::{FunctionId, Global, Space};
use takt_semantics::rtl::{BlockId, Operand, Operation, Program};

use super::place::suits_flash;
use super::pointers::{Pointers, Targets, WIDE};
use crate::analysis::CallGraph;
use crate::optimise::cost::function_size;
use crate::optimise::frames::duplicate;
use crate::options::{Level, Options};
use crate::pass::Refusal;

/// Each round reaches one call deeper.
const ROUNDS: usize = 3;
const MOST_COPIES: usize = 4;
/// Objects of up to this many bytes in all have a fair chance of internal RAM.
const SMALL: u32 = 96;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Flash,
    Small,
    Large,
    Mixed,
}

type CallSite = (FunctionId, BlockId, usize);

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    let (largest, mut budget) = if options.level == Level::Speed { (400, 2000) } else { (30, 200) };
    for _ in 0..ROUNDS {
        let (calls, before) = (CallGraph::of(program), budget);
        for (callee, sites) in call_sites(program, &calls) {
            let size = function_size(&program.functions[callee]);
            // The original keeps the last kind, which is the most mixed.
            for sites in sites.values().rev().skip(1).take(MOST_COPIES) {
                if size > largest.min(budget) {
                    break;
                }
                budget -= size;
                let copy = Operand::function(duplicate(program, callee));
                for &(caller, block, index) in sites {
                    if let Operation::Call { callee, .. } =
                        &mut program.functions[caller].blocks[block].instructions[index].operation
                    {
                        *callee = copy;
                    }
                }
            }
        }
        if budget == before {
            break;
        }
    }
    Ok(())
}

/// The direct calls of each function that is not recursive, by the kinds of their pointer arguments.
fn call_sites(program: &Program, calls: &CallGraph) -> BTreeMap<FunctionId, BTreeMap<Vec<Kind>, Vec<CallSite>>> {
    let pointers = Pointers::of(program, calls);
    let kind = |targets: Targets| {
        let globals = || targets.objects.ones().map(|object| pointers.global(object).map(|id| &program.globals[id]));
        let in_flash =
            |global: Option<&Global>| global.is_some_and(|global| global.space == Space::Code || suits_flash(global));
        let size: u32 = globals().map(|global| global.map_or(SMALL + 1, |global| global.size.min(SMALL + 1))).sum();
        match (globals().any(in_flash), globals().all(in_flash)) {
            _ if targets.wild => Kind::Mixed,
            (true, true) => Kind::Flash,
            (true, false) => Kind::Mixed,
            _ if size <= SMALL && !targets.numeric => Kind::Small,
            _ => Kind::Large,
        }
    };
    let mut sites: BTreeMap<FunctionId, BTreeMap<Vec<Kind>, Vec<CallSite>>> = BTreeMap::new();
    for (caller, function) in program.functions.iter() {
        for (block, code) in function.blocks.iter() {
            for (index, instruction) in code.instructions.iter().enumerate() {
                if let Operation::Call { callee, arguments, .. } = &instruction.operation
                    && let Some(callee) = callee.as_function().filter(|&callee| !calls.is_recursive(callee))
                {
                    let passed = arguments.iter().filter(|&&argument| function.width(argument) == WIDE);
                    let kinds = passed.map(|&argument| kind(pointers.targets(caller, argument))).collect();
                    sites.entry(callee).or_default().entry(kinds).or_default().push((caller, block, index));
                }
            }
        }
    }
    sites
}
