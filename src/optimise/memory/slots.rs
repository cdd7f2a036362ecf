//! Turns slots whose address does not escape into values, one for each piece.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Base, BlockId, Function, Memory, Operand, Operation, Program, SlotId, Value};

use super::pieces::{Cuts, access_by_pieces};
use crate::analysis::{Mentions, direct_target};
use crate::optimise::context::{Context, each_function, repeat};
use crate::optimise::edit::{Frontiers, Substitution, Variable, remove_unreachable};
use crate::options::Options;

/// A slot that is copied or filled becomes a load or store for each piece, so beyond these sizes it stays in memory.
const MAX_COPIED_FOR_SPEED: u32 = 24;
const MAX_COPIED_FOR_SIZE: u32 = 12;
/// A slot may hold the address of another, which is free only once the first is gone.
const ROUNDS: usize = 4;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| split(function, context));
}

/// Returns whether the function is left to be simplified.
pub fn split(function: &mut Function, context: &mut Context) -> bool {
    repeat(ROUNDS, function, context, |function, context| {
        if function.slots.ids().next().is_none() {
            return false;
        }
        let cuts = choose(function, if context.wants_speed() { MAX_COPIED_FOR_SPEED } else { MAX_COPIED_FOR_SIZE });
        if !cuts.is_empty() {
            access_by_pieces(function, &cuts);
            make_values(function, |slot| cuts.contains_key(&Base::Slot(slot)));
        }
        !cuts.is_empty()
    })
}

fn choose(function: &mut Function, max_copied: u32) -> FxHashMap<Base, Cuts> {
    let mentions = Mentions::in_function(function);
    function.slots.retain(|slot, _| mentions.contains_key(&Base::Slot(slot)));
    let mut chosen: FxHashMap<Base, Cuts> = FxHashMap::default();
    for (id, slot) in function.slots.iter() {
        let mentions = &mentions[&Base::Slot(id)];
        if mentions.accesses.iter().all(|access| access.is_scalar || access.size <= max_copied) {
            chosen.extend(Cuts::of(mentions, slot.size).map(|cuts| (Base::Slot(id), cuts)));
        }
    }
    // Slots that are copied into each other are best cut alike. Fields are found at either end of a chain of copies.
    let copies: Vec<(Memory, Memory, u32)> = function
        .operations()
        .filter_map(|operation| match *operation {
            Operation::Copy { target, source, size } => Some((target, source, size)),
            _ => None,
        })
        .collect();
    for &(target, source, size) in copies.iter().chain(copies.iter().rev()).chain(&copies) {
        share_cuts(&mut chosen, source, target, size);
        share_cuts(&mut chosen, target, source, size);
    }
    chosen.iter_mut().for_each(|(base, cuts)| cuts.cut_plain_stretches(&mentions[base].accesses));
    chosen
}

fn share_cuts(chosen: &mut FxHashMap<Base, Cuts>, from: Memory, to: Memory, size: u32) -> Option<()> {
    let ((source, start), (target, destination)) = (direct_target(from)?, direct_target(to)?);
    let start = start.cast_unsigned();
    let cuts = chosen.get(&source)?.0.range(start..start + size);
    let moved: Vec<u32> = cuts.map(|cut| cut - start + destination.cast_unsigned()).collect();
    chosen.get_mut(&target)?.0.extend(moved);
    Some(())
}

#[derive(Default)]
struct Piece {
    width: Width,
    last_stores: FxHashMap<BlockId, Operand>,
    /// The loads that no store precedes in their block.
    first_loads: Vec<(BlockId, Value)>,
}

/// Removes the chosen slots. Their accesses must be loads and stores that overlap exactly or not at all.
pub fn make_values(function: &mut Function, is_chosen: impl Fn(SlotId) -> bool) {
    let flow = remove_unreachable(function);
    let piece_of = |memory: Memory| match direct_target(memory)? {
        (Base::Slot(slot), offset) if is_chosen(slot) => Some((slot, offset)),
        _ => None,
    };
    let mut pieces: BTreeMap<(SlotId, i32), Piece> = BTreeMap::new();
    let mut substitution = Substitution::default();
    for (block, code) in function.blocks.iter_mut() {
        code.instructions.retain(|instruction| match instruction.operation {
            Operation::Load { result, source, .. } if let Some(key) = piece_of(source) => {
                let piece = pieces.entry(key).or_default();
                piece.width = function.widths[result];
                match piece.last_stores.get(&block) {
                    Some(&stored) => substitution.replace(result, stored),
                    None => piece.first_loads.push((block, result)),
                }
                false
            }
            Operation::Store { target, value, .. } if let Some(key) = piece_of(target) => {
                pieces.entry(key).or_default().last_stores.insert(block, value);
                false
            }
            _ => true,
        });
    }
    let frontiers = Frontiers::of(&flow);
    for piece in pieces.into_values().filter(|piece| !piece.first_loads.is_empty()) {
        let mut variable = Variable::new(&frontiers, piece.width, piece.last_stores);
        for (block, result) in piece.first_loads {
            substitution.replace(result, variable.value_entering(function, block));
        }
    }
    substitution.apply(function);
    function.slots.retain(|slot, _| !is_chosen(slot));
}
