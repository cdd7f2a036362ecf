//! Replaces an address that is computed from a counter by a pointer that walks.

use rustc_hash::FxHashSet;
use takt_semantics::chip::Family;
use takt_semantics::rtl::{BlockId, Expression, Function, Memory, Operand, Program, Value};

use super::Loops;
use super::evolution::Evolution;
use crate::analysis::{Definitions, Facts, LoopId, Root, accesses};
use crate::optimise::context::{Context, each_function};
use crate::optimise::edit::{Substitution, append, pass_argument};
use crate::options::Options;

/// The AVR has three pointer registers. A fourth pointer still costs no more than computing its address.
const MAX_POINTERS: usize = 4;
/// The 8051 indexes a table of this size in one instruction.
const PAGE: u32 = 256;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| reduce(function, context));
}

fn reduce(function: &mut Function, context: &Context) -> bool {
    let Some(loops) = Loops::prepare(function) else { return false };
    let (definitions, facts) = (Definitions::of(function), Facts::of(function, &loops.flow));
    let evolutions: Vec<Evolution> =
        loops.flow.loops.keys().map(|id| Evolution::of(function, &loops, id, &definitions)).collect();
    let chosen: Vec<Vec<(Value, i64)>> =
        evolutions.iter().map(|evolution| choose(function, evolution, &facts, context)).collect();
    for (evolution, pointers) in evolutions.iter().zip(chosen) {
        let (preheader, header, latch) =
            (loops.preheader(evolution.id), loops.header(evolution.id), loops.latch(evolution.id));
        let mut substitution = Substitution::default();
        for (pointer, step) in pointers {
            let walker = function.widths.push(function.widths[pointer]);
            function.blocks[header].parameters.push(walker);
            let first = append(function, preheader, |emitter| evolution.emit_first(emitter, pointer.into()));
            pass_argument(function, preheader, header, first);
            let next = append(function, latch, |emitter| emitter.offset(walker.into(), step));
            pass_argument(function, latch, header, next);
            substitution.replace(pointer, walker.into());
        }
        // The old value stays right wherever it is used; inner loops may yet compute their first pointers from it.
        for &block in &loops.flow.loops[evolution.id].blocks {
            function.blocks[block].operands_mut(|operand| *operand = substitution.resolve(*operand));
        }
    }
    true
}

/// The pointers to replace, with their steps.
fn choose(function: &Function, evolution: &Evolution, facts: &Facts, context: &Context) -> Vec<(Value, i64)> {
    let Evolution { loops, id, definitions, .. } = *evolution;
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    let mut pointers = Vec::new();
    for &block in own_blocks(loops, id)
        .filter(|&&block| loops.flow.dominates(block, loops.latch(id)) || is_on_main_path(loops, id, block))
    {
        for operation in function.blocks[block].instructions.iter().map(|instruction| &instruction.operation) {
            for memory in accesses(function, operation).into_iter().map(|access| access.memory) {
                if let Operand::Value(pointer) = memory.pointer
                    && matches!(
                        definitions.expression(memory.pointer),
                        Some(Expression::Offset(_, Operand::Value(_))) | Some(Expression::Offset(Operand::Value(_), _))
                    )
                    && seen.insert(pointer)
                    && let Some(step) = evolution.step(memory.pointer, facts).filter(|&step| step != 0)
                    && pays(memory, step, definitions, context)
                {
                    pointers.push((pointer, step));
                }
            }
        }
    }
    pointers.truncate(MAX_POINTERS);
    pointers
}

fn own_blocks(loops: &Loops, id: LoopId) -> impl Iterator<Item = &BlockId> {
    loops.flow.loops[id].blocks.iter().filter(move |&&block| loops.flow.loop_of(block) == Some(id))
}

/// Whether the block is one branch away from those that every iteration runs.
fn is_on_main_path(loops: &Loops, id: LoopId, block: BlockId) -> bool {
    loops.flow.loops[id].is_innermost
        && loops.flow.dominator(block).is_some_and(|above| loops.flow.dominates(above, loops.latch(id)))
}

fn pays(memory: Memory, step: i64, definitions: &Definitions, context: &Context) -> bool {
    if context.family == Family::Avr {
        return true;
    }
    let address = definitions.address(memory);
    let is_small_table =
        address.global().is_some_and(|id| context.globals[id].read_only && context.globals[id].size <= PAGE);
    !is_small_table
        && (step.abs() > 1
            || address.indices.len() > 1
            || !matches!(address.root, Root::Object(_))
            || context.wants_speed())
}
