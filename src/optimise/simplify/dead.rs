//! Removes the computations, loads and block parameters on which no effect depends.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use takt_semantics::rtl::{BlockId, Function, Operand, Operation, Value};

use crate::optimise::edit::retain_by;

/// Whether the operation matters only through its result.
pub fn is_removable(operation: &Operation) -> bool {
    matches!(
        operation,
        Operation::Compute { .. }
            | Operation::Load { volatile: false, .. }
            | Operation::Allocate { .. }
            | Operation::SaveStack { .. }
    )
}

pub fn use_counts(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::new();
    counts.resize(function.widths.len());
    for block in function.blocks.values() {
        block.each_operand(|operand| {
            if let Operand::Value(value) = *operand {
                counts[value] += 1;
            }
        });
    }
    counts
}

/// Returns whether anything was removed.
pub fn remove(function: &mut Function) -> bool {
    let live = live_values(function);
    let mut changed = false;
    let mut kept: SecondaryMap<BlockId, SmallVec<[bool; 8]>> = SecondaryMap::new();
    for (id, block) in function.blocks.iter_mut() {
        let count = block.instructions.len();
        block
            .instructions
            .retain(|instruction| !is_removable(&instruction.operation) || live[instruction.operation.results()[0]]);
        changed |= block.instructions.len() < count;
        if id != function.entry && block.parameters.iter().any(|&parameter| !live[parameter]) {
            kept[id] = block.parameters.iter().map(|&parameter| live[parameter]).collect();
            retain_by(&mut block.parameters, &kept[id]);
            changed = true;
        }
    }
    for edge in
        function.blocks.values_mut().take_while(|_| !kept.is_empty()).flat_map(|block| block.terminator.edges_mut())
    {
        if !kept[edge.target].is_empty() {
            retain_by(&mut edge.arguments, &kept[edge.target]);
        }
    }
    changed
}

fn live_values(function: &Function) -> SecondaryMap<Value, bool> {
    let mut pending: Vec<Value> = Vec::new();
    // The values that each value needs, as linked lists in one vector.
    let mut needs: Vec<(Value, Option<u32>)> = Vec::new();
    let mut first_need: SecondaryMap<Value, Option<u32>> = SecondaryMap::new();
    first_need.resize(function.widths.len());
    let mut need = |user: Option<Value>, operand: &Operand| match (user, *operand) {
        (Some(user), Operand::Value(value)) => needs.push((value, first_need[user].replace(needs.len() as u32))),
        (None, Operand::Value(value)) => pending.push(value),
        _ => {}
    };
    for block in function.blocks.values() {
        for operation in block.instructions.iter().map(|instruction| &instruction.operation) {
            let user = is_removable(operation).then(|| operation.results()[0]);
            operation.each_operand(|operand| need(user, operand));
        }
        block.terminator.each_operand(|operand| need(None, operand));
        for edge in block.terminator.edges() {
            let parameters = &function.blocks[edge.target].parameters;
            parameters.iter().zip(&edge.arguments).for_each(|(&parameter, argument)| need(Some(parameter), argument));
        }
    }
    let mut live: SecondaryMap<Value, bool> = SecondaryMap::new();
    live.resize(function.widths.len());
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value], true) {
            let indices = std::iter::successors(first_need[value], |&index| needs[index as usize].1);
            pending.extend(indices.map(|index| needs[index as usize].0));
        }
    }
    live
}
