//! Rules for pointer steps. Constant steps go outermost, where an access absorbs them, or into a constant address.

use takt_semantics::chip::Family;
use takt_semantics::operators::{Binary, Width, signed};
use takt_semantics::rtl::{Expression, Memory, Operand};

use super::Rule;
use super::builder::Builder;

/// How many displacements the AVR has, and how many of them go to elements before the one at offset 0.
const REACH: i16 = 64;
const BELOW: i16 = 16;

impl Builder<'_> {
    pub(super) fn simplify_offset(&mut self, pointer: Operand, distance: Operand, width: Width) -> Option<Operand> {
        if let Operand::Constant(0, _) | Operand::Undefined(_) = distance {
            return Some(Rule::ZeroStep.gives(pointer));
        }
        if let Some(Expression::Offset(inner, first @ Operand::Constant(..))) = self.expression(pointer) {
            if distance.as_constant().is_some() {
                let total = self.binary(Binary::Add, first, distance);
                return Some(Rule::TwoSteps.gives(self.build(Expression::Offset(inner, total), width)));
            }
            if self.sole_expression(pointer).is_some() {
                return Some(Rule::TwoSteps.gives(self.offset_twice(inner, distance, first, width)));
            }
        }
        // Elements that lie close together are reached through one pointer, if the core has displacements.
        if let Operand::Address { base, offset, width } = pointer
            && let Some(rest) = Some((offset.wrapping_add(BELOW) & (REACH - 1)) - BELOW)
                .filter(|&rest| rest != 0 && self.family == Family::Avr)
        {
            let start = Operand::Address { base, offset: offset.wrapping_sub(rest), width };
            return Some(Rule::SplitAddress.gives(self.offset_twice(
                start,
                distance,
                Operand::constant(rest as u64, width.min(2)),
                width,
            )));
        }
        let (variable, constant) = self.split_constant(distance)?;
        Rule::SplitIndex.fire();
        Some(match pointer {
            Operand::Value(_) => self.offset_twice(pointer, variable, constant, width),
            _ => self.offset_twice(pointer, constant, variable, width),
        })
    }

    fn offset_twice(&mut self, pointer: Operand, first: Operand, second: Operand, width: Width) -> Operand {
        let between = self.build(Expression::Offset(pointer, first), width);
        self.build(Expression::Offset(between, second), width)
    }

    /// `x + c`, or a multiple of it, as a variable part and a constant one.
    fn split_constant(&mut self, distance: Operand) -> Option<(Operand, Operand)> {
        match self.expression(distance)? {
            Expression::Binary(Binary::Add, variable, constant @ Operand::Constant(..)) => Some((variable, constant)),
            Expression::Binary(scale @ (Binary::ShiftLeft | Binary::Multiply), sum, factor @ Operand::Constant(..)) => {
                let Expression::Binary(Binary::Add, variable, constant @ Operand::Constant(..)) =
                    self.expression(sum)?
                else {
                    return None;
                };
                Some((self.binary(scale, variable, factor), self.binary(scale, constant, factor)))
            }
            _ => None,
        }
    }

    /// Moves a constant step into the access, and the access's offset into a constant address.
    pub(super) fn simplify_memory(&mut self, memory: &mut Memory) {
        if let Some(Expression::Offset(pointer, Operand::Constant(distance, width))) = self.expression(memory.pointer)
            && let Some(offset) = memory.offset.checked_add(signed(distance, width) as i16)
        {
            (memory.pointer, memory.offset) = (pointer, offset);
        }
        if let Operand::Address { offset, .. } = &mut memory.pointer {
            *offset = offset.wrapping_add(std::mem::take(&mut memory.offset));
        }
    }
}
