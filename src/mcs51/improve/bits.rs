//! Drops a mask that clears only bits that are zero already.

use rustc_hash::FxHashMap;
use takt_semantics::ertl::Block;
use takt_semantics::graph::Action;
use takt_semantics::isa::mcs51::A;
use takt_semantics::isa::mcs51::Opcode::*;
use takt_semantics::isa::{Operand, Register};

use super::{Argument, Rule, parts};
use crate::mcs51::registers::accumulator;

pub fn drop_masks(block: &mut Block) {
    // The bits of each register that may be set; all, for the others.
    let mut possible: FxHashMap<Register, u8> = FxHashMap::default();
    block.statements.retain(|statement| {
        let Action::Execute(instruction, _) = &statement.action else {
            if !matches!(statement.action, Action::Mark(_)) {
                possible.clear();
            }
            return true;
        };
        let bits = |operand: Argument<Register>| match operand {
            Operand::Register(name) => possible.get(&name).copied().unwrap_or(0xFF),
            Operand::Immediate(constant) => constant.as_number().map_or(0xFF, |number| number as u8),
            _ => 0xFF,
        };
        let (opcode, first, second) = parts(instruction);
        let (left, right) = (bits(first), bits(second));
        let is_mask = matches!(second, Operand::Immediate(constant) if constant.as_number().is_some());
        if opcode == Anl && first == accumulator() && is_mask && left & !right == 0 {
            return Rule::DropMask.gives(false);
        }
        let result = match opcode {
            Mov => right,
            Anl => left & right,
            Orl | Xrl => left | right,
            Rl => left.rotate_left(1),
            Rr => left.rotate_right(1),
            Swap => left.rotate_left(4),
            Rlc => left << 1 | 1,
            Rrc => left >> 1 | 0x80,
            Add if second == Operand::Register(A.into()) => left << 1,
            _ => 0xFF,
        };
        possible.extend(
            instruction.accesses().into_iter().filter(|(_, role)| role.writes()).map(|(name, _)| (name, result)),
        );
        true
    });
}
