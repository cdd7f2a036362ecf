//! Unsigned division in constant time.

use takt_semantics::isa::Operand;
use takt_semantics::isa::Register;
use takt_semantics::isa::mcs51::B;
use takt_semantics::isa::mcs51::Opcode::*;
use takt_semantics::operators::Binary;

use super::accumulator::{alter, apply, as_bytes, assign, fetch, for_speed, keep, repeat, rotate_in_place};
use super::{Rule, arithmetic, compare};
use crate::backend::select::{Byte, Bytes, Selector, resized};
use crate::mcs51::registers::{accumulator, named};

/// The quotient and the remainder.
pub fn divide(selector: &mut Selector<'_>, dividend: &[Byte], divisor: &[Byte]) -> (Bytes, Bytes) {
    match (dividend, divisor) {
        (&[dividend], &[divisor]) => {
            Rule::DivideBytes.fire();
            fetch(selector, dividend);
            let (quotient, remainder) = divide_accumulator(selector, divisor);
            (Bytes::from_elem(quotient, 1), Bytes::from_elem(remainder, 1))
        }
        (_, &[divisor]) if divisor.as_number().is_some_and(|number| number <= 16) && dividend.len() <= 4 => {
            Rule::DivideNibbles.gives(by_nibbles(selector, dividend, divisor))
        }
        _ => Rule::DivideBits.gives(by_bits(selector, dividend, divisor)),
    }
}

fn divide_accumulator(selector: &mut Selector<'_>, divisor: Byte) -> (Byte, Byte) {
    selector.put(B, divisor);
    selector.emit(Div, [accumulator(), named(B)]);
    (keep(selector), selector.take(B).into())
}

/// The remainder fits four bits, so with the next four of the dividend it fits `div`.
fn by_nibbles(selector: &mut Selector<'_>, dividend: &[Byte], divisor: Byte) -> (Bytes, Bytes) {
    let (mut quotient, top) = (Bytes::from(dividend), dividend.len() - 1);
    fetch(selector, dividend[top]);
    let mut remainder;
    (quotient[top], remainder) = divide_accumulator(selector, divisor);
    for byte in quotient[..top].iter_mut().rev() {
        fetch(selector, *byte);
        apply(selector, Anl, Byte::number(0xF0));
        apply(selector, Orl, remainder);
        alter(selector, Swap);
        let (high, rest) = divide_accumulator(selector, divisor);
        fetch(selector, *byte);
        alter(selector, Swap);
        apply(selector, Anl, Byte::number(0xF0));
        apply(selector, Orl, rest);
        alter(selector, Swap);
        let low;
        (low, remainder) = divide_accumulator(selector, divisor);
        fetch(selector, high);
        alter(selector, Swap);
        apply(selector, Orl, low);
        *byte = keep(selector);
    }
    (quotient, Bytes::from_elem(remainder, 1))
}

/// Restoring division. For speed each byte of the dividend has its own loop, in which the remainder is no wider than
/// the bytes that have entered it.
fn by_bits(selector: &mut Selector<'_>, dividend: &[Byte], divisor: &[Byte]) -> (Bytes, Bytes) {
    let negated = selector.sum(Binary::Subtract, &Byte::split(0, divisor.len()), divisor);
    let quotient: Vec<Register> = dividend.iter().map(|&byte| selector.copy(byte)).collect();
    let group = if for_speed(selector) && dividend.len() <= 4 { 1 } else { dividend.len() };
    let mut remainder: Vec<Register> = Vec::new();
    let mut entered = 0;
    for digits in quotient.rchunks(group) {
        entered += digits.len();
        while remainder.len() < entered.min(divisor.len()) {
            remainder.push(selector.copy(Byte::ZERO));
        }
        let (low, high) = divisor.split_at(remainder.len());
        let stage = Stage {
            digits,
            remainder: &remainder,
            negated: &negated[..low.len()],
            fits: (!high.is_empty()).then(|| all_ones_if_zero(selector, high)),
            may_overflow: entered > divisor.len() && low[low.len() - 1].as_number().is_none_or(|top| top >= 0x80),
        };
        stage.run(selector);
    }
    (as_bytes(&quotient).into(), resized(&as_bytes(&remainder), divisor.len()))
}

fn all_ones_if_zero(selector: &mut Selector<'_>, bytes: &[Byte]) -> Byte {
    fetch(selector, bytes[0]);
    bytes[1..].iter().for_each(|&byte| apply(selector, Orl, byte));
    selector.emit(ClrCarry, []);
    apply(selector, Subb, Byte::number(1));
    selector.emit(Subb, [accumulator(), accumulator()]);
    keep(selector)
}

/// One loop, which shifts the bits of `digits` into the remainder and the bits of the quotient into `digits`.
struct Stage<'a> {
    digits: &'a [Register],
    remainder: &'a [Register],
    /// Adding this carries exactly if the divisor's low bytes can be subtracted.
    negated: &'a [Byte],
    /// All ones if the divisor is no wider than the remainder, else zero.
    fits: Option<Byte>,
    /// Whether a bit can leave the top of the remainder.
    may_overflow: bool,
}

impl Stage<'_> {
    /// The carry takes each bit of the quotient to the next round. What enters in the first round leaves at the end.
    fn run(&self, selector: &mut Selector<'_>) {
        selector.emit(ClrCarry, []);
        repeat(selector, 8 * self.digits.len() as u32, |selector| self.round(selector));
        self.digits.iter().for_each(|&digit| rotate_in_place(selector, Rlc, digit));
    }

    fn round(&self, selector: &mut Selector<'_>) {
        self.digits.iter().chain(self.remainder).for_each(|&register| rotate_in_place(selector, Rlc, register));
        if self.may_overflow {
            selector.emit(Subb, [accumulator(), accumulator()]);
            assign(selector, B);
        }
        let reduced: Bytes = (0..self.remainder.len())
            .map(|index| {
                arithmetic::step(selector, Binary::Add, index == 0, self.remainder[index].into(), self.negated[index]);
                keep(selector)
            })
            .collect();
        if self.may_overflow {
            selector.emit(OrlCarry, [Operand::RegisterBit(B.into(), 0)]);
        }
        if let Some(fits) = self.fits {
            arithmetic::step(selector, Binary::Add, false, fits, Byte::ZERO);
        }
        let commit = |selector: &mut Selector<'_>| selector.put_all(self.remainder.iter().copied().zip(reduced).rev());
        selector.balanced(compare::on_carry(true), commit, |_| {});
    }
}
