//! The rules of well-formedness that only ERTL has.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::{Block, Frame, Function};
use crate::graph::{Action, BlockId, Terminator};
use crate::isa::{Instruction, Physical, Register, RegisterName};

/// Marks apart, `New` is the function's first statement and `Delete` the last before each return. Neither is elsewhere.
pub(super) fn frames(function: &Function) -> Result<(), String> {
    for (id, block) in function.blocks.iter() {
        let mut frames = block.statements.iter().filter_map(|statement| match statement.action {
            Action::Mark(_) => None,
            Action::Frame(frame) => Some(Some(frame)),
            Action::Execute(..) | Action::Call(_) => Some(None),
        });
        if id == function.entry && frames.next() != Some(Some(Frame::New)) {
            return Err("it does not begin with a new frame".into());
        }
        if block.terminator == Terminator::Return && frames.next_back() != Some(Some(Frame::Delete)) {
            return Err(format!("{id}: a return does not follow the deletion of the frame"));
        }
        if let Some(frame) = frames.flatten().next() {
            return Err(format!("{id}: `{frame}` is out of place"));
        }
    }
    Ok(())
}

/// Wherever a virtual register is read, every path from the entry has written it. Selection gives what C leaves
/// undefined a value, so this holds even for a program that reads such a variable.
pub(super) fn definitions(function: &Function) -> Result<(), String> {
    // Only the registers that some block reads before it writes them need the flow analysis, so only they get numbers.
    let mut numbers: FxHashMap<Register, usize> = FxHashMap::default();
    let mut exposed: SecondaryMap<BlockId, Vec<Register>> = SecondaryMap::new();
    let mut written: SecondaryMap<BlockId, Vec<Register>> = SecondaryMap::new();
    let mut last_writer: Vec<Option<BlockId>> = vec![None; function.register_bound];
    for (id, block) in function.blocks.iter() {
        for instruction in instructions(block) {
            let mut accesses = instruction.accesses();
            accesses.retain(|(register, _)| register.as_physical().is_none());
            for &(register, role) in &accesses {
                if role.reads() && last_writer[register.index()] != Some(id) {
                    let next = numbers.len();
                    numbers.entry(register).or_insert(next);
                    exposed[id].push(register);
                }
            }
            for &(register, role) in &accesses {
                if role.writes() && last_writer[register.index()].replace(id) != Some(id) {
                    written[id].push(register);
                }
            }
        }
    }
    let mut at_start: SecondaryMap<BlockId, Option<FixedBitSet>> = SecondaryMap::new();
    at_start[function.entry] = Some(FixedBitSet::with_capacity(numbers.len()));
    let order = reverse_postorder(function);
    let mut ranks: SecondaryMap<BlockId, usize> = SecondaryMap::new();
    order.iter().enumerate().for_each(|(rank, &id)| ranks[id] = rank);
    // Sweeps in that order, each visiting only the blocks whose start has changed.
    let mut pending = BTreeSet::from([(0, 0)]);
    while let Some((sweep, rank)) = pending.pop_first() {
        let id = order[rank];
        let mut at_end = at_start[id].clone().unwrap_or_default();
        at_end.extend(written[id].iter().filter_map(|register| numbers.get(register).copied()));
        for edge in function.blocks[id].terminator.edges() {
            match &mut at_start[edge.target] {
                Some(old) if old.is_subset(&at_end) => continue,
                Some(old) => old.intersect_with(&at_end),
                unreached => *unreached = Some(at_end.clone()),
            }
            pending.insert((sweep + usize::from(ranks[edge.target] <= rank), ranks[edge.target]));
        }
    }
    for (id, defined) in at_start.iter().filter_map(|(id, defined)| Some((id, defined.as_ref()?))) {
        if let Some(register) = exposed[id].iter().find(|register| !defined.contains(numbers[register])) {
            return Err(format!(
                "{id}: %{} is read, but some path does not write it first",
                register.index() - Physical::COUNT
            ));
        }
    }
    Ok(())
}

fn instructions(block: &Block) -> impl Iterator<Item = &Instruction<Register>> {
    let test = if let Terminator::Branch { test, .. } = &block.terminator { Some(test) } else { None };
    let executed = block.statements.iter().filter_map(|statement| match &statement.action {
        Action::Execute(instruction, _) => Some(instruction),
        Action::Call(_) | Action::Mark(_) | Action::Frame(_) => None,
    });
    executed.chain(test)
}

fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    let (mut pending, mut order) = (vec![(function.entry, false)], Vec::new());
    while let Some((id, leaving)) = pending.pop() {
        if leaving {
            order.push(id);
        } else if !std::mem::replace(&mut seen[id], true) {
            pending.push((id, true));
            pending.extend(function.blocks[id].terminator.edges().iter().map(|edge| (edge.target, false)));
        }
    }
    order.reverse();
    order
}
