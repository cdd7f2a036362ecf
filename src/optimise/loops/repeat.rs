//! Repeats the body of a short, hot loop with a constant count several times for each test.
//!
//! It runs after the instructions have been ordered, and simplifies only the graph, so that each copy keeps its own
//! pointer steps.

use takt_semantics::operators::{Binary, Comparison};
use takt_semantics::rtl::{BlockId, Condition, Expression, Function, Operand, Operation, Program, Terminator};

use super::Loops;
use super::evolution::{Carried, Evolution};
use super::unroll::peel;
use crate::analysis::{CallGraph, Definitions, LoopId};
use crate::optimise::context::Context;
use crate::optimise::cost::{HOT, block_frequencies, blocks_size, function_frequencies, growth_budget};
use crate::optimise::edit::{Copies, redirect};
use crate::optimise::simplify::{self, use_counts};
use crate::options::Options;

/// The most instructions that the repeated body may have.
const MAX_SIZE: u32 = 64;
/// Beside a longer body, the test hardly shows.
const MAX_BODY_SIZE: u32 = 22;
const MAX_COPIES: u32 = 4;

pub fn run(program: &mut Program, options: &Options) {
    let frequencies = function_frequencies(&program.functions, &CallGraph::of(program), program.entry);
    let mut budget = growth_budget(&program.functions, options) / 2;
    let (functions, context) = Context::split(program, options);
    for (id, function) in functions.iter_mut() {
        let Some(loops) = Loops::prepare(function) else { continue };
        let (definitions, blocks, uses) =
            (Definitions::of(function), block_frequencies(function, &loops.flow), use_counts(function));
        let mut copies = Copies::default();
        for (each, found) in loops.flow.loops.iter().filter(|(_, found)| found.is_innermost) {
            let size = blocks_size(function, &found.blocks);
            let calls = found
                .blocks
                .iter()
                .flat_map(|&block| &function.blocks[block].instructions)
                .any(|instruction| matches!(instruction.operation, Operation::Call { .. }));
            let is_private = |counter: &Carried| {
                uses[counter.value] == 1 && counter.next.as_value().is_some_and(|next| uses[next] == 2)
            };
            let Some((counter, trips)) = counter(function, &Evolution::of(function, &loops, each, &definitions))
                .filter(|(counter, _)| is_private(counter))
            else {
                continue;
            };
            let is_hot = frequencies[id] * blocks[loops.preheader(each)] * trips as f32 >= HOT * 16.0;
            let fits =
                |&count: &u32| trips.is_multiple_of(count) && count * size <= MAX_SIZE && (count - 1) * size <= budget;
            if let Some(count) = (2..=MAX_COPIES).rev().find(fits).filter(|_| is_hot && !calls && size <= MAX_BODY_SIZE)
            {
                budget -= (count - 1) * size;
                repeat(function, &mut copies, &loops, each, counter, trips, count);
            }
        }
        copies.finish(function);
        simplify::shape(function, context.marks);
    }
}

/// The byte that the latch counts down to zero, and how often it lets the loop run.
fn counter(function: &Function, evolution: &Evolution) -> Option<(Carried, u32)> {
    let Evolution { loops, id, definitions, .. } = *evolution;
    let Terminator::Branch {
        condition: Condition { comparison, left, right: Operand::Constant(0, 1) }, ref then, ..
    } = function.blocks[loops.latch(id)].terminator
    else {
        return None;
    };
    let repeats_on = if then.target == loops.header(id) { Comparison::NotEqual } else { Comparison::Equal };
    let counter = evolution.carried.iter().copied().find(|carried| carried.next == left)?;
    let decrement = Expression::Binary(Binary::Add, counter.value.into(), Operand::Constant(0xFF, 1));
    let trips = u32::from((counter.first.as_constant()? as u8).wrapping_sub(1)) + 1;
    (comparison == repeats_on
        && definitions.expression(left) == Some(decrement)
        && loops.has_exit(function, loops.latch(id), id))
    .then_some((counter, trips))
}

/// Puts `count - 1` copies of the body, which neither count nor test, before the original in each iteration.
fn repeat(
    function: &mut Function,
    copies: &mut Copies,
    loops: &Loops,
    id: LoopId,
    counter: Carried,
    trips: u32,
    count: u32,
) {
    let (blocks, header, latch) = (&loops.flow.loops[id].blocks, loops.header(id), loops.latch(id));
    let Some(position) = function.blocks[header].parameters.iter().position(|&parameter| parameter == counter.value)
    else {
        return;
    };
    function.blocks[loops.preheader(id)].terminator.edges_mut()[0].arguments[position] =
        Operand::constant((trips / count).into(), 1);
    let back = usize::from(function.blocks[latch].terminator.edges()[0].target != header);
    let bodies: Vec<Vec<BlockId>> = peel(function, copies, blocks, loops.preheader(id), count - 1);
    for body in &bodies {
        let copy = body[blocks.iter().position(|&block| block == latch).unwrap_or(0)];
        let mut onward = function.blocks[copy].terminator.edges()[back].clone();
        // The original's name, which the repair of the copies resolves to this iteration's value.
        onward.arguments[position] =
            if copy == body[0] { function.blocks[copy].parameters[position] } else { counter.value }.into();
        function.blocks[copy].terminator = Terminator::Goto(onward);
    }
    redirect(function, latch, header, bodies[0][0]);
}
