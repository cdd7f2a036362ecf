//! Multiplication, as a sum of the products of bytes.

use takt_semantics::isa::mcs51::B;
use takt_semantics::isa::mcs51::Opcode::*;
use takt_semantics::isa::{Constant, Operand, Register};
use takt_semantics::operators::Binary;

use super::accumulator::{apply, as_bytes, assign, fetch, for_speed, keep, resolve};
use super::{Rule, arithmetic, compare};
use crate::backend::select::{Byte, Bytes, Selector, resized};
use crate::mcs51::registers::{accumulator, named};

pub fn multiply(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte]) -> Bytes {
    let length = left.len();
    let (left, right) = if Byte::join(left).is_some() { (right, left) } else { (left, right) };
    if let Some(product) = Byte::join(right).and_then(|factor| by_additions(selector, left, factor)) {
        return Rule::MultiplyByAdditions.gives(product);
    }
    let ((left, left_is_signed), (right, right_is_signed)) = (selector.significant(left), selector.significant(right));
    Rule::MultiplyBytes.fire();
    let needed = length.min(left.len() + right.len());
    let mut product = unsigned_product(selector, left, right, needed);
    if !left_is_signed && !right_is_signed {
        return resized(&product, length);
    }
    // A negative operand of n bytes was read as 256^n too much.
    for (operand, is_signed, other) in [(left, left_is_signed, right), (right, right_is_signed, left)] {
        if is_signed {
            subtract_if_negative(selector, &mut product[operand.len()..], operand[operand.len() - 1], other);
        }
    }
    if needed < length {
        let sign = selector.sign(product[needed - 1]);
        product.resize(length, sign);
    }
    product
}

/// Doubling and adding, for the few factors where that beats `mul`.
fn by_additions(selector: &mut Selector<'_>, value: &[Byte], factor: u64) -> Option<Bytes> {
    let steps = factor.checked_ilog2()? + factor.count_ones() - 1;
    let most = match value.len() {
        1 if for_speed(selector) => 5,
        1 => 2,
        _ if for_speed(selector) && value[1] != Byte::ZERO => 3,
        _ => 1,
    };
    (steps <= most).then(|| {
        (0..factor.ilog2()).rev().fold(Bytes::from(value), |product, bit| {
            let doubled = selector.sum(Binary::Add, &product, &product);
            if factor >> bit & 1 == 0 { doubled } else { selector.sum(Binary::Add, &doubled, value) }
        })
    })
}

/// Products are added lowest first. The sum so far is bounded, and a carry is taken only as far as that bound reaches.
/// A product that occurs again, as in a square or with a periodic constant, is kept.
fn unsigned_product(selector: &mut Selector<'_>, left: &[Byte], right: &[Byte], length: usize) -> Bytes {
    let mut terms: Vec<(usize, [Byte; 2])> = Vec::new();
    for column in 0..length {
        for index in (0..left.len().min(column + 1)).filter(|index| column - index < right.len()) {
            let mut factors = [left[index], right[column - index]].map(|byte| resolve(selector, byte));
            factors.sort_by_key(|byte| (byte.as_register().is_none(), byte.as_register()));
            terms.extend((!factors.contains(&Byte::ZERO)).then_some((column, factors)));
        }
    }
    let (mut sum, mut bound) = (Byte::split(0, length), 0);
    let mut kept: Vec<([Byte; 2], [Byte; 2])> = Vec::new();
    for (position, &(column, factors)) in terms.iter().enumerate() {
        bound +=
            factors.iter().map(|byte| u128::from(byte.as_number().unwrap_or(0xFF))).product::<u128>() << (8 * column);
        let high = if let Some(&(_, [low, high])) = kept.iter().find(|(known, _)| *known == factors) {
            fetch(selector, low);
            Rule::ReuseProduct.gives(Some(high.into()))
        } else if factors[1] == Byte::number(1) {
            fetch(selector, factors[0]);
            None
        } else {
            selector.put(B, factors[1]);
            fetch(selector, factors[0]);
            selector.emit(Mul, [accumulator(), named(B)]);
            if terms[position + 1..].iter().any(|(_, later)| *later == factors) {
                kept.push((factors, [keep(selector), selector.take(B).into()]));
            }
            Some(named(B))
        };
        accumulate(selector, &mut sum[column..length.min(bound.ilog2() as usize / 8 + 1)], high);
    }
    sum
}

/// Adds A, and `high` above it, to `sum`.
fn accumulate(selector: &mut Selector<'_>, sum: &mut [Byte], high: Option<Operand<Register, Constant>>) {
    let mut has_carry = sum[0] != Byte::ZERO;
    if has_carry {
        apply(selector, Add, sum[0]);
    }
    sum[0] = keep(selector);
    for (position, byte) in sum.iter_mut().enumerate().skip(1) {
        match high.filter(|_| position == 1) {
            Some(high) if has_carry || *byte != Byte::ZERO => {
                fetch(selector, *byte);
                selector.emit(if has_carry { Addc } else { Add }, [accumulator(), high]);
                has_carry = true;
            }
            Some(high) => selector.emit(Mov, [accumulator(), high]),
            None if has_carry => arithmetic::step(selector, Binary::Add, false, *byte, Byte::ZERO),
            None => return,
        }
        *byte = keep(selector);
    }
}

fn subtract_if_negative(selector: &mut Selector<'_>, target: &mut [Byte], top: Byte, amount: &[Byte]) {
    let amount = resized(amount, target.len());
    if top.as_number().is_some() || target.len() == 1 || !for_speed(selector) {
        Rule::CorrectByMask.fire();
        let sign = selector.sign(top);
        let masked: Bytes = amount.iter().map(|&byte| selector.logic(Binary::And, byte, sign, 0xFF)).collect();
        let difference = selector.sum(Binary::Subtract, target, &masked);
        return target.copy_from_slice(&difference);
    }
    Rule::CorrectByBranch.fire();
    let registers: Vec<Register> = target.iter().map(|&byte| selector.copy(byte)).collect();
    let is_negative = compare::test_bit(selector, top, 7);
    let subtract = |selector: &mut Selector<'_>| {
        for (index, &register) in registers.iter().enumerate() {
            arithmetic::step(selector, Binary::Subtract, index == 0, register.into(), amount[index]);
            assign(selector, register);
        }
    };
    selector.balanced(is_negative, subtract, |_| {});
    target.copy_from_slice(&as_bytes(&registers));
}
