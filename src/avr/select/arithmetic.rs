//! Addition, subtraction and the bitwise operators.

use takt_semantics::isa::Constant;
use takt_semantics::isa::avr::Opcode::*;
use takt_semantics::operators::Binary;

use super::build::{Build, as_bytes};
use crate::avr::ZERO;
use crate::backend::select::{Byte, Bytes, Selector};

pub fn logic(selector: &mut Selector<'_>, operator: Binary, left: Byte, right: Byte) -> Byte {
    let result = selector.copy(left);
    match (operator, right) {
        (Binary::And, Byte::Constant(value)) => selector.immediate(Andi, result, value),
        (Binary::Or, Byte::Constant(value)) => selector.immediate(Ori, result, value),
        (Binary::Xor, Byte::ONES) => selector.one(Com, result),
        (Binary::Xor, _) if right.as_number() == Some(0x80) => selector.immediate(Subi, result, 0x80),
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
    result.into()
}

pub fn add(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte]) -> Bytes {
    // There is no instruction that adds a constant, so its negation is subtracted.
    if let Some(negated) = negated(right) {
        return subtract(selector, left, &negated);
    }
    if let Some(negated) = negated(left) {
        return subtract(selector, right, &negated);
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
    as_bytes(&results)
}

pub fn subtract(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte]) -> Bytes {
    if Byte::join(left) == Some(0) && (right.len() == 1 || right.len() == 2 && right[1] != Byte::ZERO) {
        let results = selector.copies(right);
        selector.chain(Neg, Neg, results.iter().rev());
        results[1..].iter().for_each(|&high| selector.two(Sbc, high, ZERO.into()));
        return as_bytes(&results);
    }
    let results = selector.copies(left);
    match (&results[..], Byte::join(right)) {
        (&[only], Some(0x01)) => selector.one(Dec, only),
        (&[only], Some(0xFF)) => selector.one(Inc, only),
        _ => {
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

/// The bytes of minus a number or an address.
fn negated(bytes: &[Byte]) -> Option<Bytes> {
    if let Some(number) = Byte::join(bytes) {
        return Some(Byte::split(number.wrapping_neg(), bytes.len()));
    }
    let address = Byte::join_constant(bytes).filter(|_| bytes.len() <= 2)?;
    let negated = Constant { negated: !address.negated, ..address };
    Some((0..bytes.len() as u8).map(|index| negated.select_byte(index).into()).collect())
}
