//! Addition, subtraction and the bitwise operators.

use takt_semantics::isa::avr::Opcode::*;
use takt_semantics::isa::{Base, Constant};
use takt_semantics::operators::Binary;

use super::build::{Build, as_bytes};
use crate::avr::ZERO;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Bytes, Selector};

pub fn logic(selector: &mut Selector<'_>, operator: Binary, left: Byte, right: Byte) -> Byte {
    let result = selector.copy(left);
    match (operator, right) {
        (Binary::And, Byte::Constant(value)) => selector.immediate(Andi, result, value),
        (Binary::Or, Byte::Constant(value)) => selector.immediate(Ori, result, value),
        (Binary::Xor, Byte::ONES) => selector.one(Rule::FlipBits.gives(Com), result),
        (Binary::Xor, _) if right.as_number() == Some(0x80) => {
            selector.immediate(Rule::FlipBits.gives(Subi), result, 0x80)
        }
        _ => {
            let source = selector.readable(right);
            let opcode = match operator {
                Binary::And => And,
                Binary::Or => Or,
                _ => Eor,
            };
            selector.two(opcode, result, source);
        }
    }
    Rule::Logic.gives(result.into())
}

pub fn add(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte]) -> Bytes {
    // The low byte of an address that is already chosen, or aligned to a page, is known and may need no addition.
    if let Some(address) = placed(selector, left)
        && (address[0] == Byte::ZERO || Byte::join(&address).is_some())
    {
        return selector.sum(Binary::Add, &address, right);
    }
    // There is no instruction that adds a constant, so its negation is subtracted.
    if let Some(negated) = negated(right) {
        return Rule::AddConstant.gives(subtract(selector, left, &negated));
    }
    if let Some(negated) = negated(left) {
        return Rule::AddConstant.gives(subtract(selector, right, &negated));
    }
    // In each column a constant is the better one to overwrite, as it needs a register anyway.
    let is_loaded = |byte: Byte| byte.as_register().is_none() && byte != Byte::ZERO;
    let (targets, sources): (Bytes, Bytes) = std::iter::zip(left, right)
        .map(|(&left, &right)| if is_loaded(right) || left == Byte::ZERO { (right, left) } else { (left, right) })
        .unzip();
    let results = selector.copies(&targets);
    for (index, &result) in results.iter().enumerate() {
        if targets[index] == sources[index] {
            selector.one(if index == 0 { Lsl } else { Rol }, result);
        } else {
            let source = selector.readable(sources[index]);
            selector.two(if index == 0 { Add } else { Adc }, result, source);
        }
    }
    Rule::Add.gives(as_bytes(&results))
}

pub fn subtract(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte]) -> Bytes {
    if Byte::join(left) == Some(0) && (right.len() == 1 || right.len() == 2 && right[1] != Byte::ZERO) {
        let results = selector.copies(right);
        selector.chain(Neg, Neg, results.iter().rev());
        results[1..].iter().for_each(|&high| selector.two(Sbc, high, ZERO.into()));
        return Rule::Negate.gives(as_bytes(&results));
    }
    let results = selector.copies(left);
    match (&results[..], Byte::join(right)) {
        (&[only], Some(step @ (0x01 | 0xFF))) => {
            selector.one(Rule::Count.gives(if step == 1 { Dec } else { Inc }), only)
        }
        _ => {
            Rule::Subtract.fire();
            for (index, &result) in results.iter().enumerate() {
                match right[index] {
                    same if same == left[index] && index > 0 => selector.one(Fill, result),
                    Byte::Constant(value) if right[index] != Byte::ZERO => {
                        selector.immediate(if index == 0 { Subi } else { Sbci }, result, value);
                    }
                    byte => {
                        let source = selector.readable(byte);
                        selector.two(if index == 0 { Sub } else { Sbc }, result, source);
                    }
                }
            }
        }
    }
    as_bytes(&results)
}

fn placed(selector: &Selector<'_>, bytes: &[Byte]) -> Option<Bytes> {
    let constant = Byte::join_constant(bytes).filter(|_| bytes.len() <= 2)?;
    let Base::Global(id) = constant.base else { return None };
    let global = &selector.globals[id];
    match (global.address, bytes) {
        (Some(address), _) => Some(Byte::split(constant.evaluate(address).into(), bytes.len())),
        (None, &[_, high]) if global.alignment >= 256 => {
            Some([Byte::number(constant.evaluate(0) as u8), high].into_iter().collect())
        }
        (None, _) => None,
    }
}

/// The bytes of minus a number or an address.
fn negated(bytes: &[Byte]) -> Option<Bytes> {
    if let Some(number) = Byte::join(bytes) {
        return Some(Byte::split(number.wrapping_neg(), bytes.len()));
    }
    let address = Byte::join_constant(bytes).filter(|_| bytes.len() <= 2)?;
    let negated = Constant { negated: !address.negated, ..address };
    Some((0..bytes.len() as u8).map(|index| negated.select_byte(index).into()).collect())
}
