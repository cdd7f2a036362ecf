//! Unsigned division: one balanced step of long division for each bit of the dividend.

use takt_semantics::isa::Register;
use takt_semantics::isa::avr::Opcode::*;

use super::build::{Build, as_bytes, flag_test};
use crate::avr::ZERO;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Bytes, Selector, resized};

pub fn select(selector: &mut Selector<'_>, dividend: &[Byte], divisor: &[Byte]) -> (Bytes, Bytes) {
    // Twice a remainder needs another byte, unless the divisor's top bit is known to be clear.
    let has_room = divisor[divisor.len() - 1].as_number().is_some_and(|top| top < 0x80);
    let longest = divisor.len() + usize::from(!has_room);
    let subtrahend: Vec<Register> = divisor.iter().map(|&byte| selector.readable(byte)).collect();
    let quotient = selector.copies(dividend);
    let mut remainder: Vec<Register> = Vec::new();
    // A loop for each byte shifts less, and the remainder is no longer than the bytes taken so far.
    let stride = if selector.is_for_speed() { 1 } else { quotient.len() };
    for (stage, digits) in quotient.rchunks(stride).enumerate() {
        while remainder.len() < longest.min((stage + 1) * stride) {
            remainder.push(selector.copy(Byte::ZERO));
        }
        steps(selector, digits, &remainder, &subtrahend);
    }
    Rule::Divide.gives((as_bytes(&quotient), resized(&as_bytes(&remainder), divisor.len())))
}

/// Shifts `digits` into the remainder, and leaves the quotient's digits in their place. Each step's borrow is the
/// complement of a quotient bit. It enters `digits` as the dividend's next bit leaves, in the carry.
fn steps(selector: &mut Selector<'_>, digits: &[Register], remainder: &[Register], divisor: &[Register]) {
    let column = |bytes: &[Register], index: usize| bytes.get(index).copied().unwrap_or(ZERO.into());
    selector.chain(Lsl, Rol, digits);
    selector.times(8 * digits.len() as u32, |selector| {
        selector.chain(Rol, Rol, remainder);
        for index in 0..remainder.len().max(divisor.len()) {
            selector.two(if index == 0 { Cp } else { Cpc }, column(remainder, index), column(divisor, index));
        }
        let subtract = |selector: &mut Selector<'_>| {
            for (index, &byte) in remainder.iter().enumerate() {
                selector.two(if index == 0 { Sub } else { Sbc }, byte, column(divisor, index));
            }
        };
        selector.balanced(flag_test(Brcc), subtract, |_| {});
        selector.chain(Rol, Rol, digits);
    });
    selector.chain(Com, Com, digits);
}
