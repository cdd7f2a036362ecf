//! Moves a computation or a load down to the branch that needs it, so that the other paths neither run it nor hold it.

use cranelift_entity::SecondaryMap;
use takt_semantics::rtl::{Block, BlockId, Expression, Function, Instruction, Operand, Operation, Program, Value};

use crate::analysis::Flow;
use crate::optimise::context::each_function;
use crate::optimise::edit::split_edge;
use crate::optimise::simplify::is_removable;
use crate::options::Options;

/// How many blocks a load is moved past.
const MAX_LOAD_DISTANCE: usize = 8;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, _| sink(function));
}

fn sink(function: &mut Function) -> bool {
    if function.blocks.ids().nth(1).is_none() {
        return false;
    }
    give_edges_blocks(function);
    let flow = Flow::of(function);
    let may_write: SecondaryMap<BlockId, bool> =
        function.blocks.iter().map(|(id, block)| (id, block.instructions.iter().any(writes))).collect();
    // The nearest block that dominates all uses seen so far. Blocks are visited after those that they dominate.
    let mut needed: SecondaryMap<Value, Option<BlockId>> = SecondaryMap::new();
    let need = |needed: &mut SecondaryMap<Value, Option<BlockId>>, operand: &Operand, block: BlockId| {
        if let Operand::Value(value) = *operand {
            needed[value] = Some(needed[value].map_or(block, |known| flow.common_dominator(known, block)));
        }
    };
    let mut arrivals: SecondaryMap<BlockId, Vec<Instruction>> = SecondaryMap::new();
    for &block in flow.order.iter().rev() {
        let Block { instructions, terminator, .. } = &mut function.blocks[block];
        let arguments = terminator.edges().into_iter().flat_map(|edge| &edge.arguments);
        terminator.operands().into_iter().chain(arguments).for_each(|operand| need(&mut needed, operand, block));
        let mut is_written_later = false;
        let mut kept = Vec::new();
        while let Some(instruction) = instructions.pop() {
            let target = match instruction.operation {
                Operation::Compute { result, expression } => {
                    needed[result].map(|target| destination(&flow, block, target, expression))
                }
                Operation::Load { result, volatile: false, .. } if !is_written_later => {
                    needed[result].filter(|&target| is_plain_path(&flow, block, target, &may_write))
                }
                _ => None,
            };
            let target = target.unwrap_or(block);
            is_written_later |= writes(&instruction);
            instruction.operation.each_operand(|operand| need(&mut needed, operand, target));
            if target == block { &mut kept } else { &mut arrivals[target] }.push(instruction);
        }
        instructions.extend(kept.into_iter().rev());
    }
    for (block, arrived) in arrivals.iter_mut().filter(|(_, arrived)| !arrived.is_empty()) {
        function.blocks[block].instructions.splice(0..0, arrived.drain(..).rev());
    }
    true
}

/// What only one edge of a branch passes can then be computed on that edge. A back edge stays a single jump.
fn give_edges_blocks(function: &mut Function) {
    let flow = Flow::of(function);
    for &block in &flow.order {
        let edges = function.blocks[block].terminator.edges();
        let passes_values = |index: &usize| {
            let edge = edges[*index];
            edges.len() > 1
                && edge.arguments.iter().any(|argument| argument.as_value().is_some())
                && !flow.dominates(edge.target, block)
        };
        let indices: Vec<usize> = (0..edges.len()).filter(passes_values).collect();
        drop(edges);
        indices.into_iter().for_each(|index| _ = split_edge(function, block, index));
    }
}

fn writes(instruction: &Instruction) -> bool {
    !is_removable(&instruction.operation) && !matches!(instruction.operation, Operation::Mark(_))
}

/// The last dominator of `target` that runs no more often than `home`. A resizing is free, so it may enter a loop.
fn destination(flow: &Flow, home: BlockId, target: BlockId, expression: Expression) -> BlockId {
    let mut dominators = std::iter::successors(Some(target), |&block| flow.dominator(block));
    let is_no_deeper = |&block: &BlockId| flow.loop_of(block).is_none_or(|id| flow.is_in_loop(home, id));
    match expression {
        Expression::Resize(_) => target,
        _ => dominators.find(is_no_deeper).unwrap_or(home),
    }
}

/// Whether one path leads from the end of `home` to the start of `target`, within one loop and with no write on it.
fn is_plain_path(flow: &Flow, home: BlockId, target: BlockId, may_write: &SecondaryMap<BlockId, bool>) -> bool {
    let earlier = |&block: &BlockId| if let [only] = *flow.predecessors(block) { Some(only) } else { None };
    let mut path = std::iter::successors(Some(target), earlier).skip(1).take(MAX_LOAD_DISTANCE);
    path.find(|&block| block == home || may_write[block]) == Some(home)
}
