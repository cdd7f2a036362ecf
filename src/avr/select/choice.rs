//! Choices between two values, in constant time.

use takt_semantics::isa::avr::Opcode::*;
use takt_semantics::isa::{self, Register};
use takt_semantics::operators::Comparison;
use takt_semantics::rtl::Condition;

use super::build::{Build, as_bytes};
use crate::avr::ZERO;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Bytes, Selector};

pub fn select(selector: &mut Selector<'_>, condition: Condition, then: &[Byte], otherwise: &[Byte]) -> Bytes {
    if let (&[then], &[otherwise]) = (then, otherwise)
        && let (Some(then), Some(otherwise)) = (then.as_number(), otherwise.as_number())
        && let Some(result) = without_branch(selector, condition, then, otherwise)
    {
        return Rule::ChooseByCarry.gives(as_bytes(&[result]));
    }
    let constants = |bytes: &[Byte]| bytes.iter().filter(|byte| byte.as_register().is_none()).count();
    // A register is the better start, as it may need no move at all.
    let (condition, then, otherwise) = match constants(otherwise) > constants(then) {
        true => (Condition { comparison: condition.comparison.negated(), ..condition }, otherwise, then),
        false => (condition, then, otherwise),
    };
    Rule::ChooseByOverwriting.gives(selector.choose_by_branch(condition, then, otherwise))
}

/// Two constants that the carry can choose between in fewer than the three instructions of a branch.
fn without_branch(selector: &mut Selector<'_>, condition: Condition, then: u8, otherwise: u8) -> Option<Register> {
    let (if_carry, if_clear) = match condition.comparison {
        Comparison::LessUnsigned => (then, otherwise),
        Comparison::AtLeastUnsigned => (otherwise, then),
        _ => return None,
    };
    if if_carry.wrapping_sub(if_clear).cast_signed().unsigned_abs() != 1 && if_clear != 0 {
        return None;
    }
    let start = selector.statements().len();
    let test = selector.test(condition);
    let (if_carry, if_clear) = match (test.instruction.opcode, test.taken_if_true) {
        (isa::Opcode::Avr(Brcs), true) => (then, otherwise),
        (isa::Opcode::Avr(Brcc), true) => (otherwise, then),
        _ => (1, 1),
    };
    let result = selector.fresh();
    match (if_carry.wrapping_sub(if_clear), if_clear) {
        (0xFF, 0) => selector.one(Fill, result),
        (step @ (0x01 | 0xFF), _) => {
            selector.put(result, Byte::number(if_clear));
            selector.two(if step == 1 { Adc } else { Sbc }, result, ZERO.into());
        }
        (_, 0) => {
            selector.one(Fill, result);
            selector.immediate(Andi, result, if_carry);
        }
        _ => {
            selector.statements().truncate(start);
            return None;
        }
    }
    Some(result)
}
