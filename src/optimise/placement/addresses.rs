//! Moves the offset that all accesses through an indexed address share into the address's constant part.

use rustc_hash::FxHashMap;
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
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        for memory in memories_mut(&mut instruction.operation) {
            let distance = memory.pointer.as_value().and_then(|pointer| moved.get(&pointer));
            memory.offset = memory.offset.wrapping_sub(distance.copied().unwrap_or(0));
        }
    }
}
