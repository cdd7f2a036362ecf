//! Comparisons.

use takt_semantics::isa::avr::Opcode::*;
use takt_semantics::operators::{Comparison, Width, mask};

use super::build::{Build, flag_test};
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Selector, Test};

pub fn select(selector: &mut Selector<'_>, comparison: Comparison, left: &[Byte], right: &[Byte]) -> Test {
    // Only the right operand can be an immediate, so `k < x` becomes `x >= k + 1`.
    if let (Some(constant), None) = (Byte::join(left), Byte::join(right)) {
        let largest = mask(left.len() as Width) >> u32::from(comparison.is_signed());
        if comparison.is_equality() {
            return select(selector, comparison, right, left);
        } else if constant != largest && constant != 0 {
            let next = Byte::split(constant.wrapping_add(1), left.len());
            return Rule::CompareSwapped.gives(selector.compare(comparison.negated(), right, &next));
        }
    }
    let mut columns: Vec<(Byte, Byte)> = left.iter().copied().zip(right.iter().copied()).collect();
    if comparison.is_equality() {
        // Any order serves, and only the first column can have an immediate.
        columns.sort_by_key(|&(_, right)| right.as_register().is_some() || right == Byte::ZERO);
    }
    for (index, (left, right)) in columns.into_iter().enumerate() {
        match right {
            Byte::Constant(value) if index == 0 && right != Byte::ZERO => {
                let left = selector.in_register(left);
                selector.immediate(Cpi, left, value);
            }
            _ => {
                let (left, right) = (selector.readable(left), selector.readable(right));
                selector.two(if index == 0 { Cp } else { Cpc }, left, right);
            }
        }
    }
    Rule::Compare.fire();
    flag_test(match comparison {
        Comparison::Equal => Breq,
        Comparison::NotEqual => Brne,
        Comparison::LessUnsigned => Brcs,
        Comparison::AtLeastUnsigned => Brcc,
        Comparison::LessSigned => Brlt,
        Comparison::AtLeastSigned => Brge,
    })
}
