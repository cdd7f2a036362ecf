//! Removes what folding has left behind: blocks that cannot be reached, and computations and slots that nothing uses.

use cranelift_entity::SecondaryMap;
use takt_semantics::operators::bits;
use takt_semantics::rtl::{Base, BlockId, Expression, Function, Operand, Operation, SlotId, Value};

/// Each block's id must be above those of the blocks that dominate it.
pub fn run(function: &mut Function) {
    let mut is_reached: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    let mut pending = vec![function.entry];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id], true) {
            pending.extend(function.blocks[id].terminator.edges().iter().map(|edge| edge.target));
        }
    }
    function.blocks.retain(|id, _| is_reached[id]);

    let mut used = Used::default();
    let ids: Vec<BlockId> = function.blocks.ids().rev().collect();
    for id in ids {
        let block = &mut function.blocks[id];
        used.note(block.terminator.operands());
        used.note(block.terminator.edges().into_iter().flat_map(|edge| &edge.arguments));
        block.instructions.reverse();
        block.instructions.retain(|instruction| {
            let is_needed = match instruction.operation {
                Operation::Compute { result, expression } => {
                    used.values[result] || may_be_undefined(expression, bits(function.widths[result]))
                }
                _ => true,
            };
            if is_needed {
                used.note(instruction.operation.operands());
            }
            is_needed
        });
        block.instructions.reverse();
    }
    function.slots.retain(|id, _| used.slots[id]);
}

/// Such a computation stays, so that the interpreter stops where Clight's does.
fn may_be_undefined(expression: Expression, bits: u32) -> bool {
    let Expression::Binary(operator, _, right) = expression else { return false };
    operator.is_division() && right.as_constant().is_none_or(|divisor| divisor == 0)
        || operator.is_shift() && right.as_constant().is_none_or(|count| count >= bits.into())
}

#[derive(Default)]
struct Used {
    values: SecondaryMap<Value, bool>,
    slots: SecondaryMap<SlotId, bool>,
}

impl Used {
    fn note<'a>(&mut self, operands: impl IntoIterator<Item = &'a Operand>) {
        for operand in operands {
            match *operand {
                Operand::Value(value) => self.values[value] = true,
                Operand::Address { base: Base::Slot(slot), .. } => self.slots[slot] = true,
                Operand::Address { .. } | Operand::Constant(..) | Operand::Undefined(_) => {}
            }
        }
    }
}
