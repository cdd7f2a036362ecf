//! Choices between two values, in constant time.

use takt_semantics::isa::avr::Opcode::*;
use takt_semantics::isa::{self, Register};
use takt_semantics::operators::{Binary, Comparison};
use takt_semantics::rtl::{Condition, Expression, Operand, Operation, Value};

use super::build::{Build, as_bytes};
use crate::avr::ZERO;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Bytes, Selector, bits_in};

pub fn select(selector: &mut Selector<'_>, condition: Condition, then: &[Byte], otherwise: &[Byte]) -> Bytes {
    if let (&[then], &[otherwise]) = (then, otherwise)
        && let (Some(then), Some(otherwise)) = (then.as_number(), otherwise.as_number())
        && let Some(result) = without_branch(selector, condition, then, otherwise)
    {
        return Rule::ChooseByCarry.gives(as_bytes(&[result]));
    }
    let constants = |bytes: &[Byte]| bytes.iter().filter(|byte| byte.as_register().is_none()).count();
    // Overwriting one byte takes no more than the branch; with more, both arms may as well do their own moves.
    if then.len() == 1 || constants(then) + constants(otherwise) == 0 {
        let (condition, then, otherwise) = match constants(otherwise) > constants(then) {
            true => (Condition { comparison: condition.comparison.negated(), ..condition }, otherwise, then),
            false => (condition, then, otherwise),
        };
        return Rule::ChooseByOverwriting.gives(selector.choose_by_branch(condition, then, otherwise));
    }
    let results: Vec<Register> = then.iter().map(|_| selector.fresh()).collect();
    let test = selector.test(condition);
    let arm = |selector: &mut Selector<'_>, bytes: &[Byte]| {
        selector.put_all(results.iter().copied().zip(bytes.iter().copied()))
    };
    selector.balanced(test, |selector| arm(selector, then), |selector| arm(selector, otherwise));
    Rule::ChooseInBothArms.gives(as_bytes(&results))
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

/// A choice whose operands are computed for it alone computes each in its own arm. The code that was selected for
/// them earlier is then dead.
pub fn select_with_arms(selector: &mut Selector<'_>, operation: &Operation) -> bool {
    let Operation::Compute { result, expression: Expression::Select(condition, then, otherwise) } = *operation else {
        return false;
    };
    if [then, otherwise].iter().all(|&operand| movable(selector, operand).is_none()) {
        return false;
    }
    let wanted = selector.wanted(result);
    let (then_bytes, otherwise_bytes) = (selector.bytes(then), selector.bytes(otherwise));
    let mut bytes = then_bytes.clone();
    let differing: Vec<(usize, Register)> = (0..bytes.len())
        .filter(|&index| bits_in(wanted, index) != 0 && then_bytes[index] != otherwise_bytes[index])
        .map(|index| (index, selector.fresh()))
        .collect();
    if differing.is_empty() {
        return false;
    }
    let arm = |selector: &mut Selector<'_>, operand: Operand| {
        recompute(selector, operand, MOST_LEVELS);
        let source = selector.bytes(operand);
        selector.put_all(differing.iter().map(|&(index, register)| (register, source[index])));
    };
    let test = selector.test(condition);
    selector.balanced(test, |selector| arm(selector, then), |selector| arm(selector, otherwise));
    differing.iter().for_each(|&(index, register)| bytes[index] = register.into());
    selector.define(result, &bytes);
    Rule::ComputeInArms.gives(true)
}

/// How deep an operand's tree is moved into an arm.
const MOST_LEVELS: u32 = 2;

/// A value of this block with one use, whose code is straight and short.
fn movable(selector: &Selector<'_>, operand: Operand) -> Option<(Value, Expression)> {
    let value = operand.as_value().filter(|&value| selector.uses(value) == 1)?;
    let expression = selector.expression(operand)?;
    let is_short = matches!(
        expression,
        Expression::Offset(..)
            | Expression::Binary(Binary::Add | Binary::Subtract | Binary::And | Binary::Or | Binary::Xor, ..)
    );
    (is_short && selector.is_recent(operand)).then_some((value, expression))
}

fn recompute(selector: &mut Selector<'_>, operand: Operand, levels: u32) {
    let Some((value, expression)) = movable(selector, operand).filter(|_| levels > 0) else { return };
    if let Expression::Binary(_, left, right) | Expression::Offset(left, right) = expression {
        recompute(selector, left, levels - 1);
        recompute(selector, right, levels - 1);
    }
    let bytes = selector.compute(expression, selector.function.widths[value], selector.wanted(value));
    selector.define(value, &bytes);
}
