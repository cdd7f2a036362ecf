//! Rough sizes and frequencies, for the passes that trade space for time.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::FunctionId;
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{Block, BlockId, Expression, Function, Operand, Operation, Terminator};

use super::context::Functions;
use crate::analysis::{CallGraph, Flow};
use crate::options::Options;

/// How often a loop is assumed to repeat.
const TRIPS: f32 = 8.0;
/// Code that is thought to run this often in a run is worth making larger.
pub const HOT: f32 = 6.0;

/// How many instructions one pass may add for speed: in proportion to the program, and no more than half of what is
/// left of three quarters of the flash, at two bytes each.
pub fn growth_budget(functions: &Functions, options: &Options) -> u32 {
    let total: u32 = functions.values().map(function_size).sum();
    ((options.chip.flash_bytes * 3 / 8).saturating_sub(total) / 2).min(total / 2 + 200)
}

/// About how many instructions an 8-bit core needs for the function.
pub fn function_size(function: &Function) -> u32 {
    function.blocks.values().map(|block| block_size(function, block)).sum()
}

pub fn blocks_size(function: &Function, blocks: &[BlockId]) -> u32 {
    blocks.iter().map(|&block| block_size(function, &function.blocks[block])).sum()
}

pub fn block_size(function: &Function, block: &Block) -> u32 {
    let bytes = |operand: Operand| u32::from(function.width(operand));
    let constants = block
        .terminator
        .edges()
        .into_iter()
        .flat_map(|edge| &edge.arguments)
        .filter(|argument| matches!(argument, Operand::Constant(..) | Operand::Address { .. }));
    let terminator = match &block.terminator {
        Terminator::Goto(_) | Terminator::Return(_) => 1,
        Terminator::Branch { condition, .. } => bytes(condition.left) + 1,
        Terminator::Switch { arms, .. } => 3 + 2 * arms.len() as u32,
        Terminator::Exit(_) => 2,
    };
    instructions_size(function, block) + terminator + constants.map(|&argument| bytes(argument)).sum::<u32>()
}

pub fn instructions_size(function: &Function, block: &Block) -> u32 {
    block.instructions.iter().map(|instruction| operation_size(function, &instruction.operation)).sum()
}

pub fn operation_size(function: &Function, operation: &Operation) -> u32 {
    let bytes = |operand: Operand| u32::from(function.width(operand));
    match *operation {
        Operation::Compute { result, expression } => expression_size(function, expression, bytes(result.into())),
        Operation::Load { result, .. } => bytes(result.into()) + 1,
        Operation::Store { value, .. } => bytes(value) + 1,
        Operation::Update { .. } | Operation::SaveStack { .. } => 2,
        Operation::Copy { size, .. } => 4 + 2 * size.min(4),
        Operation::Fill { size, .. } => 2 + size.min(4),
        Operation::Call { ref results, ref arguments, .. } => {
            let moved: u32 =
                arguments.iter().copied().chain(results.iter().map(|&result| result.into())).map(bytes).sum();
            1 + moved * 2 / 3
        }
        Operation::Mark(_) => 0,
        Operation::Allocate { .. } | Operation::RestoreStack { .. } => 6,
    }
}

fn expression_size(function: &Function, expression: Expression, bytes: u32) -> u32 {
    match expression {
        Expression::Resize(_) => 0,
        Expression::SignExtend(_) | Expression::Offset(..) => 2,
        Expression::Binary(operator, _, right) if operator.is_shift() => match right.as_constant() {
            Some(count) => bytes * (count as u32 % 8).min(3),
            None => 4 + 2 * bytes,
        },
        Expression::Binary(Binary::Multiply, ..) => (bytes * (bytes + 1) * 3 / 2).min(20),
        Expression::Binary(operator, ..) if operator.is_division() => 6 * bytes,
        Expression::Binary(..) => bytes,
        Expression::Test(condition) => u32::from(function.width(condition.left)) + 2,
        Expression::Select(condition, ..) => u32::from(function.width(condition.left)) + 2 * bytes,
    }
}

/// How often each block runs for one call: each way out of a branch is as likely as the next, and a loop multiplies.
pub fn block_frequencies(function: &Function, flow: &Flow) -> SecondaryMap<BlockId, f32> {
    let mut frequencies: SecondaryMap<BlockId, f32> = SecondaryMap::new();
    let mut shares: SecondaryMap<BlockId, f32> = SecondaryMap::new();
    for &block in &flow.order {
        let depth = flow.loop_depth(block);
        // A block's share of its loop's iterations. Leaving a loop gives back the share with which it was entered.
        let share_from = |from: BlockId| {
            let left = std::iter::successors(flow.loop_of(from), |&inner| flow.loops[inner].parent);
            if let Some(left) = left.take_while(|&id| !flow.is_in_loop(block, id)).last() {
                return flow.dominator(flow.loops[left].header).map_or(1.0, |before| shares[before]);
            }
            let edges = function.blocks[from].terminator.edges();
            let staying = edges.iter().filter(|edge| flow.loop_depth(edge.target) >= flow.loop_depth(from)).count();
            shares[from] / staying.max(1) as f32
        };
        let forward = flow.predecessors(block).iter().filter(|&&from| flow.position(from) < flow.position(block));
        let share: f32 = forward.map(|&from| share_from(from)).sum();
        shares[block] =
            flow.dominator(block).map_or(1.0, |above| share.clamp(shares[above] / 4.0, shares[above]).max(0.125));
        frequencies[block] = shares[block] * TRIPS.powi(depth.min(6) as i32);
    }
    frequencies
}

/// How often each function is called in a run. Recursion counts as a loop.
pub fn function_frequencies(
    functions: &Functions,
    calls: &CallGraph,
    entry: FunctionId,
) -> SecondaryMap<FunctionId, f32> {
    let mut frequencies: SecondaryMap<FunctionId, f32> = SecondaryMap::new();
    frequencies[entry] = 1.0;
    for component in calls.components.iter().rev() {
        if calls.is_recursive(component[0]) {
            let entered: f32 = component.iter().map(|&id| frequencies[id]).sum();
            component.iter().for_each(|&id| frequencies[id] = entered * TRIPS);
        }
        for &id in component {
            let function = &functions[id];
            let (own, blocks) = (frequencies[id], block_frequencies(function, &Flow::of(function)));
            for (block, code) in function.blocks.iter() {
                for instruction in &code.instructions {
                    let Operation::Call { callee, .. } = instruction.operation else { continue };
                    let direct = callee.as_function();
                    let targets = if direct.is_some() { direct.as_slice() } else { &calls.address_taken };
                    for &target in targets.iter().filter(|&&target| calls.component(target) != calls.component(id)) {
                        frequencies[target] = (frequencies[target] + own * blocks[block]).min(1e9);
                    }
                }
            }
        }
    }
    frequencies
}
