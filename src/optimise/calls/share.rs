//! Removes calls of functions that only compute: one that repeats an earlier call, and one whose results are unused.
//! A ghost of all the callee's paths takes the call's place.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_semantics::data::{FunctionId, Globals};
use takt_semantics::marks::{Mark, Marks, Step};
use takt_semantics::rtl::{BlockId, Function, Operand, Operation, Program, Terminator, Value};

use crate::analysis::{CallGraph, Definitions, Flow};
use crate::optimise::context::{Context, Functions};
use crate::optimise::edit::rewrite_block;
use crate::optimise::simplify::{self, use_counts};
use crate::options::Options;

/// What the result of a call depends on, and whether there is one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Purity {
    #[default]
    HasEffects,
    /// Its results depend only on its arguments, but it may loop for ever.
    Computes,
    AlwaysReturns,
}

pub fn run(program: &mut Program, options: &Options) {
    let calls = CallGraph::of(program);
    let (functions, mut context) = Context::split(program, options);
    let mut purities: SecondaryMap<FunctionId, Purity> = SecondaryMap::new();
    let mut ghosts: FxHashMap<FunctionId, Option<Mark>> = FxHashMap::default();
    for id in calls.bottom_up() {
        let Some(mut function) = functions.remove(id) else { continue };
        let flow = Flow::of(&function);
        let mut ghost_of = |callee: FunctionId| ghost(callee, functions, &mut ghosts, context.marks);
        let changed = remove_calls(&mut function, &flow, &purities, &mut ghost_of);
        purities[id] = purity(&function, &flow, &purities, context.globals);
        if changed {
            simplify::function(&mut function, &mut context);
        }
        functions.insert(id, function);
    }
}

/// A function in a cycle sees one that is not judged yet, and so has effects.
fn purity(function: &Function, flow: &Flow, purities: &SecondaryMap<FunctionId, Purity>, globals: &Globals) -> Purity {
    let definitions = Definitions::of(function);
    let of_operation = |operation: &Operation| match *operation {
        Operation::Compute { .. } | Operation::Mark(_) => Purity::AlwaysReturns,
        Operation::Load { source, volatile: false, .. }
            if definitions
                .address(source)
                .global()
                .is_some_and(|id| globals[id].read_only && globals[id].address.is_none()) =>
        {
            Purity::AlwaysReturns
        }
        Operation::Call { callee, .. } => callee.as_function().map_or(Purity::HasEffects, |id| purities[id]),
        _ => Purity::HasEffects,
    };
    let of_block = |&block: &BlockId| match function.blocks[block].terminator {
        Terminator::Exit(_) => Purity::HasEffects,
        _ if flow.closes_cycle(block) => Purity::Computes,
        _ => Purity::AlwaysReturns,
    };
    function.operations().map(of_operation).chain(flow.order.iter().map(of_block)).min().unwrap_or_default()
}

fn remove_calls(
    function: &mut Function,
    flow: &Flow,
    purities: &SecondaryMap<FunctionId, Purity>,
    ghost_of: &mut impl FnMut(FunctionId) -> Option<Mark>,
) -> bool {
    let uses = use_counts(function);
    let mut latest: FxHashMap<(FunctionId, Vec<Operand>), (BlockId, Vec<Value>)> = FxHashMap::default();
    let mut changed = false;
    for &block in &flow.order {
        changed |= rewrite_block(function, block, |emitter, operation| {
            let Operation::Call { results, callee, arguments } = operation else { return false };
            let Some(callee) = callee.as_function().filter(|&callee| purities[callee] > Purity::HasEffects) else {
                return false;
            };
            let key = (callee, arguments.clone());
            let earlier =
                latest.get(&key).filter(|&&(home, _)| flow.dominates(home, block)).map(|(_, results)| results);
            let is_idle = purities[callee] == Purity::AlwaysReturns && results.iter().all(|&result| uses[result] == 0);
            let Some(mark) = (is_idle || earlier.is_some()).then(|| ghost_of(callee)).flatten() else {
                latest.insert(key, (block, results.clone()));
                return false;
            };
            emitter.push(Operation::Mark(mark));
            results
                .iter()
                .zip(earlier.into_iter().flatten())
                .for_each(|(&result, &value)| emitter.copy(result, value.into()));
            true
        });
    }
    changed
}

/// A ghost of every path through a function that only computes.
fn ghost(
    id: FunctionId,
    functions: &Functions,
    ghosts: &mut FxHashMap<FunctionId, Option<Mark>>,
    marks: &mut Marks,
) -> Option<Mark> {
    if let Some(&known) = ghosts.get(&id) {
        return known;
    }
    let function = &functions[id];
    // Node 0 is the call, 1 the return, and each block has one for its start and one for its end.
    let start = |block: BlockId| 2 + 2 * block.index();
    let mut paths: Vec<(usize, Vec<Mark>, usize)> = vec![(0, Vec::new(), start(function.entry))];
    for (block, code) in function.blocks.iter() {
        let passed = code.instructions.iter().filter_map(|instruction| match instruction.operation {
            Operation::Mark(mark) => Some(Some(mark)),
            Operation::Call { callee, .. } => {
                Some(callee.as_function().and_then(|callee| ghost(callee, functions, ghosts, marks)))
            }
            _ => None,
        });
        paths.push((start(block), passed.collect::<Option<_>>()?, start(block) + 1));
        paths.extend(
            code.terminator.edges().iter().map(|edge| (start(block) + 1, edge.marks.clone(), start(edge.target))),
        );
        paths.extend(matches!(code.terminator, Terminator::Return(_)).then(|| (start(block) + 1, Vec::new(), 1)));
    }
    let steps: Vec<Step> = paths.iter().map(|(from, passed, to)| (*from, &passed[..], *to)).collect();
    *ghosts.entry(id).or_insert(marks.ghost_of_region(&steps, 1))
}
