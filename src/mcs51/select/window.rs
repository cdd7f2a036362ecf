//! Shifts by 1 to 7 bits: through the carry in either direction, or by rotating each byte and merging the parts.

use takt_semantics::isa::mcs51::Opcode::{self, *};

use super::Rule;
use super::accumulator::{alter, apply, fetch, keep};
use crate::backend::select::{Byte, Bytes, Selector, bits_in};
use crate::mcs51::registers::{accumulator, accumulator_bit};

/// `source` shifted right by `shift`, without its top byte.
pub fn window(selector: &mut Selector<'_>, source: &[Byte], shift: u32, wanted: u64) -> Bytes {
    let length = source.len() - 1;
    let (bottom, top) = (source[0], source[length]);
    let is_signed = selector.is_sign_of(top, source[length - 1]) && top != Byte::ZERO;
    // A byte costs three instructions a round, or one if it is alone and so stays in A.
    let chain = |rounds: u32, end_is_free: bool, start: u32| {
        let bytes = length as u32 + u32::from(!end_is_free);
        if bytes == 1 { 2 + rounds * (1 + start) } else { rounds * (3 * bytes + start) }
    };
    let rightwards = chain(shift, top == Byte::ZERO || is_signed, u32::from(top == Byte::ZERO || is_signed));
    let leftwards = chain(8 - shift, bottom == Byte::ZERO, 0);
    // The last round needs just one bit of the byte at the far end.
    let rightwards = rightwards - u32::from(top != Byte::ZERO && !is_signed);
    let leftwards = leftwards - u32::from(bottom != Byte::ZERO) + if is_signed { 3 } else { 0 };
    // A rotated byte that serves two results is kept in between.
    let variable = |bytes: &[Byte]| bytes.iter().filter(|byte| byte.as_number().is_none()).count() as u32;
    let merge = |(index, pair): (usize, &[Byte])| match bits_in(wanted, index) {
        bits if bits >> (8 - shift) == 0 || bits << shift == 0 => 1,
        _ if pair.contains(&Byte::ZERO) => 2,
        _ => 4,
    };
    let merges: u32 = source.windows(2).enumerate().map(merge).sum();
    let rotating = variable(source) * (1 + rotation(shift).len() as u32) + variable(&source[1..length]) + merges;
    // On a tie, a shift by one leaves its bit in the carry, where a branch may find it.
    if length == 1 && bottom == top || rotating + u32::from(shift == 1) <= rightwards.min(leftwards) {
        Rule::RotateAndMerge.gives(by_rotation(selector, source, shift, wanted))
    } else if rightwards <= leftwards {
        Rule::ShiftRight.gives(shift_right(selector, source, shift, is_signed))
    } else {
        Rule::ShiftLeft.gives(shift_left(selector, source, 8 - shift))
    }
}

fn shift_right(selector: &mut Selector<'_>, source: &[Byte], rounds: u32, is_signed: bool) -> Bytes {
    let (mut bytes, mut top) = (Bytes::from(&source[..source.len() - 1]), source[source.len() - 1]);
    for round in 1..=rounds {
        if top != Byte::ZERO && !is_signed {
            fetch(selector, top);
            selector.emit(LoadCarry, [accumulator_bit(0)]);
            if round < rounds {
                alter(selector, Rr);
                top = keep(selector);
            }
        }
        for (position, byte) in bytes.iter_mut().rev().enumerate() {
            fetch(selector, *byte);
            if position == 0 && is_signed {
                selector.emit(LoadCarry, [accumulator_bit(7)]);
            } else if position == 0 && top == Byte::ZERO {
                selector.emit(ClrCarry, []);
            }
            alter(selector, Rrc);
            *byte = keep(selector);
        }
    }
    bytes
}

fn shift_left(selector: &mut Selector<'_>, source: &[Byte], rounds: u32) -> Bytes {
    let skipped = usize::from(source[0] == Byte::ZERO);
    let mut bytes = Bytes::from(source);
    for _ in 0..rounds {
        for (position, byte) in bytes[skipped..].iter_mut().enumerate() {
            fetch(selector, *byte);
            if position == 0 {
                selector.emit(Add, [accumulator(), accumulator()]);
            } else {
                alter(selector, Rlc);
            }
            *byte = keep(selector);
        }
    }
    bytes[1..].into()
}

/// The instructions that rotate A right by 1 to 7 bits.
fn rotation(shift: u32) -> &'static [Opcode] {
    [&[Rr][..], &[Rr, Rr], &[Swap, Rl], &[Swap], &[Swap, Rr], &[Rl, Rl], &[Rl]][shift as usize - 1]
}

/// Each byte of the result has the low part of one rotated byte, and the high part of the next.
fn by_rotation(selector: &mut Selector<'_>, source: &[Byte], shift: u32, wanted: u64) -> Bytes {
    let low_part = 0xFF >> shift;
    let mut done: Vec<(Byte, Byte)> = Vec::new();
    let mut rotated = |selector: &mut Selector<'_>, byte: Byte| {
        if let Some(number) = byte.as_number() {
            return Byte::number(number.rotate_right(shift));
        }
        if let Some(&(_, result)) = done.iter().find(|&&(original, _)| original == byte) {
            return result;
        }
        if selector.is_sign_of(byte, byte) {
            return byte;
        }
        fetch(selector, byte);
        rotation(shift).iter().for_each(|&opcode| alter(selector, opcode));
        let result = keep(selector);
        done.push((byte, result));
        result
    };
    let merge = |(index, pair): (usize, &[Byte])| {
        let wanted = bits_in(wanted, index);
        if pair[0] == pair[1] || wanted & !low_part == 0 {
            return rotated(selector, pair[0]);
        }
        if wanted & low_part == 0 {
            return rotated(selector, pair[1]);
        }
        let (low, high) = (rotated(selector, pair[0]), rotated(selector, pair[1]));
        // The part of `newer` that the mask picks, and the rest from `older`: ((newer ^ older) & mask) ^ older.
        let (newer, mask, older) = if high.as_number().is_some() || selector.is_sign_of(high, high) {
            (low, low_part, high)
        } else {
            (high, !low_part, low)
        };
        fetch(selector, newer);
        apply(selector, Xrl, older);
        apply(selector, Anl, Byte::number(mask));
        apply(selector, Xrl, older);
        keep(selector)
    };
    source.windows(2).enumerate().map(merge).collect()
}
