//! Does once, before a branch, what both of its arms start by doing.

use takt_semantics::rtl::{Block, BlockId, Function, Operand, Operation, Program, Terminator, Value};

use crate::analysis::Flow;
use crate::optimise::context::each_function;
use crate::optimise::edit::Substitution;
use crate::options::Options;

/// How far into each arm equal instructions are looked for.
const WINDOW: usize = 12;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, _| {
        let flow = Flow::of(function);
        let mut substitution = Substitution::default();
        let mut changed = false;
        for &block in flow.order.iter().rev() {
            while hoist_one(function, &flow, block, &mut substitution).is_some() {
                changed = true;
            }
        }
        substitution.apply(function);
        changed
    });
}

fn hoist_one(function: &mut Function, flow: &Flow, block: BlockId, substitution: &mut Substitution) -> Option<()> {
    let Terminator::Branch { then, otherwise, .. } = &function.blocks[block].terminator else { return None };
    let arms = [then.target, otherwise.target];
    if arms.iter().any(|&arm| flow.predecessors(arm).len() > 1 || flow.loop_of(arm) != flow.loop_of(block)) {
        return None;
    }
    let [left, right] = arms.map(|arm| movable(&function.blocks[arm], substitution));
    let is_same = |one: &Operation, other: &Operation| {
        function.widths[one.results()[0]] == function.widths[other.results()[0]]
            && match (one, other) {
                (Operation::Compute { expression, .. }, Operation::Compute { expression: other, .. }) => {
                    expression == other
                }
                (Operation::Load { source, .. }, Operation::Load { source: other, .. }) => source == other,
                _ => false,
            }
    };
    let (kept, dropped) =
        left.iter().find_map(|(index, one)| Some((*index, right.iter().find(|(_, other)| is_same(one, other))?.0)))?;
    let instruction = function.blocks[arms[0]].instructions.remove(kept);
    let twin = function.blocks[arms[1]].instructions.remove(dropped);
    substitution.replace(twin.operation.results()[0], instruction.operation.results()[0].into());
    function.blocks[block].instructions.push(instruction);
    Some(())
}

/// The computations and loads that could be the block's first instruction, with their indices.
fn movable(block: &Block, substitution: &Substitution) -> Vec<(usize, Operation)> {
    let mut defined: Vec<Value> = block.parameters.clone();
    let mut found = Vec::new();
    for (index, instruction) in block.instructions.iter().enumerate().take(WINDOW) {
        let mut operation = instruction.operation.clone();
        match operation {
            Operation::Mark(_) => continue,
            Operation::Compute { .. } | Operation::Load { volatile: false, .. } => {}
            _ => break,
        }
        operation.each_operand_mut(|operand| *operand = substitution.resolve(*operand));
        let is_local = |operand: &Operand| operand.as_value().is_some_and(|value| defined.contains(&value));
        let is_free = !operation.operands().into_iter().any(is_local);
        defined.extend(operation.results());
        found.extend(is_free.then_some((index, operation)));
    }
    found
}
