//! Puts each constant step of a pointer right after the accesses that cover the bytes it steps over, one piece after
//! each. Selection then does access and step with one post-increment or pre-decrement.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::operators::signed;
use takt_semantics::rtl::{BlockId, Expression, Function, Instruction, Memory, Operand, Operation, Program, Value};

use crate::analysis::Flow;
use crate::options::Options;
use crate::pass::Refusal;

/// `result = pointer + distance`, in `block`.
#[derive(Clone, Copy)]
struct Step {
    block: BlockId,
    result: Value,
    distance: i16,
}

/// A load or store, by its position in its block.
#[derive(Clone, Copy)]
struct Access {
    position: usize,
    offset: i16,
    size: i16,
}

pub fn run(program: &mut Program, _: &Options) -> Result<(), Refusal> {
    program.functions.values_mut().for_each(place_steps);
    Ok(())
}

fn place_steps(function: &mut Function) {
    let flow = Flow::of(function);
    let mut steps: SecondaryMap<Value, Vec<Step>> = SecondaryMap::new();
    // The block of each use.
    let mut users: SecondaryMap<Value, Vec<BlockId>> = SecondaryMap::new();
    for (block, contents) in function.blocks.iter() {
        contents.each_operand(|operand| operand.as_value().into_iter().for_each(|value| users[value].push(block)));
        for instruction in &contents.instructions {
            if let Operation::Compute { result, expression } = instruction.operation
                && let Expression::Offset(Operand::Value(pointer), Operand::Constant(bits, width)) = expression
            {
                steps[pointer].push(Step { block, result, distance: signed(bits, width) as i16 });
            }
        }
    }
    let mut moved: SecondaryMap<Value, Option<BlockId>> = SecondaryMap::new();
    for &block in &flow.order {
        let mut plan: FxHashMap<usize, (i16, Option<Value>)> = FxHashMap::default();
        for (pointer, accesses) in accesses_by_pointer(function, block) {
            // A step from a later block only helps if nothing else there needs the old pointer.
            let is_last_use = |step: &Step| {
                let elsewhere = users[pointer].iter().filter(|&&user| !flow.dominates(user, block));
                flow.dominates(block, step.block)
                    && flow.loop_of(block) == flow.loop_of(step.block)
                    && elsewhere.count() == 1
            };
            let candidates = steps[pointer].iter().filter(|step| step.block == block || is_last_use(step));
            let choice = candidates.filter(|step| moved[step.result].is_none()).find_map(|step| {
                let tiles = tiles(&accesses, step.distance)?;
                let until = tiles.last()?.position;
                let mut before = function.blocks[block].instructions[..=until].iter();
                let is_needed_sooner = before.any(|early| early.operation.operands().contains(&&step.result.into()));
                (!is_needed_sooner).then_some((step, tiles))
            });
            let Some((step, tiles)) = choice else { continue };
            moved[step.result] = Some(step.block);
            for (index, tile) in tiles.iter().enumerate() {
                let result = (index + 1 == tiles.len()).then_some(step.result);
                plan.insert(tile.position, (tile.size * step.distance.signum(), result));
            }
        }
        rewrite(function, block, &plan, &moved);
    }
}

/// In the order of the pointers.
fn accesses_by_pointer(function: &Function, block: BlockId) -> BTreeMap<Value, Vec<Access>> {
    let mut all: BTreeMap<Value, Vec<Access>> = BTreeMap::new();
    for (position, instruction) in function.blocks[block].instructions.iter().enumerate() {
        let (memory, size) = match instruction.operation {
            Operation::Load { result, source, volatile: false } => (source, function.widths[result]),
            Operation::Store { target, value, volatile: false } => (target, function.width(value)),
            _ => continue,
        };
        if let Some(pointer) = memory.pointer.as_value() {
            all.entry(pointer).or_default().push(Access { position, offset: memory.offset, size: size.into() });
        }
    }
    all
}

/// Accesses that cover the bytes of a step, one after another in its direction. No access may be left with a
/// negative displacement, so going up it takes the last access to each byte, and going down the first.
fn tiles(accesses: &[Access], distance: i16) -> Option<Vec<Access>> {
    let mut tiles = Vec::new();
    let mut edge = distance.max(0);
    let mut take = |access: &Access| {
        if edge > distance.min(0) && i32::from(access.offset) + i32::from(access.size) == i32::from(edge) {
            tiles.push(*access);
            edge = access.offset;
        }
    };
    if distance > 0 {
        accesses.iter().rev().for_each(&mut take);
        tiles.reverse();
    } else {
        accesses.iter().for_each(&mut take);
    }
    (edge == distance.min(0)).then_some(tiles)
}

/// `plan` has the step to put after each of some positions, and its result if that exists already.
fn rewrite(
    function: &mut Function,
    block: BlockId,
    plan: &FxHashMap<usize, (i16, Option<Value>)>,
    moved: &SecondaryMap<Value, Option<BlockId>>,
) {
    // For each pointer, the latest one made from it, and how far apart they are.
    let mut cursors: FxHashMap<Operand, (Value, i16)> = FxHashMap::default();
    let mut instructions = Vec::new();
    for (position, mut instruction) in std::mem::take(&mut function.blocks[block].instructions).into_iter().enumerate()
    {
        let mut step = None;
        match &mut instruction.operation {
            Operation::Compute { result, .. } if moved[*result] == Some(block) => continue,
            Operation::Load { source: memory, .. } | Operation::Store { target: memory, .. } => {
                let (original, planned) = (memory.pointer, plan.get(&position));
                let mut travelled = 0;
                if let Some(&(cursor, distance)) = cursors.get(&original)
                    && (memory.offset >= distance || planned.is_some())
                {
                    *memory =
                        Memory { pointer: cursor.into(), offset: memory.offset.wrapping_sub(distance), ..*memory };
                    travelled = distance;
                }
                if let Some(&(distance, result)) = planned {
                    let result = result.unwrap_or_else(|| function.widths.push(2));
                    cursors.insert(original, (result, travelled + distance));
                    let expression = Expression::Offset(memory.pointer, Operand::constant(distance as u64, 2));
                    step = Some(Instruction {
                        place: instruction.place,
                        operation: Operation::Compute { result, expression },
                    });
                }
            }
            _ => {}
        }
        instructions.push(instruction);
        instructions.extend(step);
    }
    function.blocks[block].instructions = instructions;
}
