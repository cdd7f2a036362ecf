//! Rules for truncation and extension.

use takt_semantics::operators::{Binary, Width, mask};
use takt_semantics::rtl::{Expression, Operand};

use super::Rule;
use super::builder::Builder;

/// How many definitions the search for the origin of some bytes looks through.
const MAX_STEPS: usize = 12;

impl Builder<'_> {
    pub(super) fn simplify_resize(&mut self, operand: Operand, width: Width) -> Option<Operand> {
        let from = self.width(operand);
        if from == width {
            return Some(operand);
        }
        if let Operand::Undefined(_) = operand {
            return Some(if width < from { Operand::Undefined(width) } else { Operand::Constant(0, width) });
        }
        match self.expression(operand)? {
            // Only an extension of a truncation says more than one resizing does.
            Expression::Resize(inner) if width < from || self.width(inner) < from => {
                Some(Rule::TwoResizes.gives(self.resize(inner, width)))
            }
            Expression::SignExtend(inner) if width < from && width > self.width(inner) => {
                Some(Rule::TwoResizes.gives(self.sign_extend(inner, width)))
            }
            _ if width < from => self.simplify_bytes(operand, 0, width),
            _ => None,
        }
    }

    pub(super) fn simplify_sign_extension(&mut self, operand: Operand, width: Width) -> Option<Operand> {
        match self.expression(operand)? {
            _ if self.fact(operand).is_non_negative() => {
                Some(Rule::ExtendNonNegative.gives(self.resize(operand, width)))
            }
            Expression::SignExtend(inner) => Some(Rule::TwoResizes.gives(self.sign_extend(inner, width))),
            _ => None,
        }
    }

    /// Takes `width` bytes from `start` on out of the value that they first came from, if that skips any work.
    /// This undoes the packing of structs and unions into integers.
    pub(super) fn simplify_bytes(&mut self, operand: Operand, start: Width, width: Width) -> Option<Operand> {
        let (mut source, mut start) = (operand, start);
        let (mut steps, mut plain_shifts) = (0, 0);
        while steps < MAX_STEPS
            && let Some((inner, inner_start)) = self.origin_of_bytes(source, start, width)
        {
            plain_shifts += usize::from(steps == 0 && inner_start > start);
            (source, start, steps) = (inner, inner_start, steps + 1);
        }
        // A truncated shift is the form that this builds.
        if steps == plain_shifts {
            return None;
        }
        let shifted = self.by_constant(Binary::ShiftRightUnsigned, source, u64::from(start) * 8);
        Some(Rule::OriginOfBytes.gives(self.resize(shifted, width)))
    }

    /// An operand of the value's expression that holds those bytes, and where.
    fn origin_of_bytes(&self, operand: Operand, start: Width, width: Width) -> Option<(Operand, Width)> {
        let wanted = mask(width) << (start * 8);
        let is_blank = |operand: Operand| self.fact(operand).possible_ones() & wanted == 0;
        let whole_bytes = |count: u64| count.is_multiple_of(8).then_some((count / 8) as Width);
        let (inner, inner_start) = match self.expression(operand)? {
            Expression::Resize(inner) | Expression::SignExtend(inner) => (inner, start),
            Expression::Binary(Binary::Or | Binary::Xor, inner, other) if is_blank(other) => (inner, start),
            Expression::Binary(Binary::Or | Binary::Xor, other, inner) if is_blank(other) => (inner, start),
            Expression::Binary(Binary::And, inner, Operand::Constant(bits, _)) if bits & wanted == wanted => {
                (inner, start)
            }
            Expression::Binary(Binary::ShiftLeft, inner, Operand::Constant(count, _)) => {
                (inner, start.checked_sub(whole_bytes(count)?)?)
            }
            Expression::Binary(
                Binary::ShiftRightUnsigned | Binary::ShiftRightSigned,
                inner,
                Operand::Constant(count, _),
            ) => (inner, start + whole_bytes(count)?),
            _ => return None,
        };
        (inner_start + width <= self.width(inner)).then_some((inner, inner_start))
    }
}
