//! Moves the offset that all uses of an indexed address share into the address's constant part.

use rustc_hash::FxHashMap;
use takt_semantics::operators::signed;
use takt_semantics::rtl::{Expression, Function, Operand, Operation, Program, Value};

use crate::analysis::accesses;
use crate::optimise::edit::memories_mut;
use crate::optimise::simplify::use_counts;
use crate::options::Options;

pub fn run(program: &mut Program, _: &Options) {
    program.functions.values_mut().for_each(rebase);
}

fn rebase(function: &mut Function) {
    let uses = use_counts(function);
    let mut offsets: FxHashMap<Value, Vec<i16>> = FxHashMap::default();
    for operation in function.operations() {
        let mut found = accesses(function, operation);
        // An update is one operand, though it reads and writes.
        found.truncate(if matches!(operation, Operation::Update { .. }) { 1 } else { 2 });
        for access in found {
            access
                .memory
                .pointer
                .as_value()
                .into_iter()
                .for_each(|pointer| offsets.entry(pointer).or_default().push(access.memory.offset));
        }
    }
    for (pointer, step) in function.operations().filter_map(constant_step) {
        offsets.entry(pointer).or_default().push(step);
    }
    let mut moved: FxHashMap<Value, i16> = FxHashMap::default();
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        if let Operation::Compute { result, expression: Expression::Offset(Operand::Address { offset, .. }, _) } =
            &mut instruction.operation
            && let Some(&least) = offsets
                .get(result)
                .filter(|found| found.len() == uses[*result] as usize)
                .and_then(|found| found.iter().min())
        {
            *offset = offset.wrapping_add(least);
            moved.insert(*result, least);
        }
    }
    let distance = |pointer: Operand| pointer.as_value().and_then(|pointer| moved.get(&pointer)).copied().unwrap_or(0);
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        for memory in memories_mut(&mut instruction.operation) {
            memory.offset = memory.offset.wrapping_sub(distance(memory.pointer));
        }
        if let Operation::Compute { expression, .. } = &mut instruction.operation
            && let Expression::Offset(pointer, Operand::Constant(step, width)) = *expression
        {
            let step = Operand::constant(step.wrapping_sub(distance(pointer) as u64), width);
            *expression = if step.as_constant() == Some(0) {
                Expression::Resize(pointer)
            } else {
                Expression::Offset(pointer, step)
            };
        }
    }
}

fn constant_step(operation: &Operation) -> Option<(Value, i16)> {
    let Operation::Compute {
        expression: Expression::Offset(Operand::Value(pointer), Operand::Constant(step, width)),
        ..
    } = *operation
    else {
        return None;
    };
    Some((pointer, signed(step, width) as i16))
}
