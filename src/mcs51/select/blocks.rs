//! Copying and filling a constant number of bytes.

use takt_semantics::data::Space;
use takt_semantics::isa::mcs51::Opcode::*;
use takt_semantics::isa::{Operand, Register};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::Memory;

use super::accumulator::{as_bytes, assign, fetch, for_speed, repeat};
use super::memory::{Site, point};
use super::{Rule, arithmetic};
use crate::backend::select::{Byte, Bytes, Selector};
use crate::mcs51::registers::{accumulator, data_pointer};

/// The most bytes that pass through registers at once.
const CHUNK: u32 = 4;
const MOST_ROUNDS: u32 = 256;

pub fn copy(selector: &mut Selector<'_>, target: Memory, source: Memory, size: u32) {
    let (to, from) = (Site::plain(selector, target), Site::plain(selector, source));
    if size <= most_unrolled(selector, size, &[&to, &from]) {
        for start in (0..size).step_by(CHUNK as usize) {
            let length = CHUNK.min(size - start) as usize;
            let bytes = Site::of(selector, further(source, start), false).load(selector, length, u64::MAX);
            Site::of(selector, further(target, start), false).store(selector, &bytes);
        }
        return;
    }
    if [(&to, &from), (&from, &to)].iter().any(|(one, other)| one.space == Space::Data && other.space != Space::Generic)
    {
        let (to, from) = (Stream::open(selector, &to), Stream::open(selector, &from));
        return in_rounds(selector, size, &mut |selector, length| {
            for _ in 0..length {
                from.read(selector);
                to.write(selector);
            }
        });
    }
    // Both sides need DPTR, so it moves between them.
    let (to, from) = (Walker::open(selector, &to), Walker::open(selector, &from));
    in_rounds(selector, size, &mut |selector, length| {
        let bytes = from.site().load(selector, length as usize, u64::MAX);
        to.site().store(selector, &bytes);
        [&from, &to].into_iter().for_each(|walker| walker.advance(selector, length));
    });
}

pub fn fill(selector: &mut Selector<'_>, target: Memory, value: Byte, size: u32) {
    let site = Site::plain(selector, target);
    if size <= most_unrolled(selector, size, &[&site]) {
        return Site::of(selector, target, false).store(selector, &vec![value; size as usize]);
    }
    if site.space == Space::Generic {
        let walker = Walker::open(selector, &site);
        return in_rounds(selector, size, &mut |selector, length| {
            walker.site().store(selector, &Bytes::from_elem(value, length as usize));
            walker.advance(selector, length);
        });
    }
    let stream = Stream::open(selector, &site);
    fetch(selector, value);
    in_rounds(selector, size, &mut |selector, length| (0..length).for_each(|_| stream.write(selector)));
}

/// The largest size that is better without a loop.
fn most_unrolled(selector: &Selector<'_>, size: u32, sites: &[&Site]) -> u32 {
    let is_direct = sites.iter().all(|site| site.direct(0).is_some() && site.direct(size as usize - 1).is_some());
    match (for_speed(selector), is_direct) {
        (true, true) => 32,
        (true, false) => 2 * CHUNK,
        (false, _) => CHUNK,
    }
}

fn further(memory: Memory, distance: u32) -> Memory {
    Memory { offset: memory.offset.wrapping_add(distance as i16), ..memory }
}

/// Has `step` handle `size` bytes in all, a few at a time.
fn in_rounds(selector: &mut Selector<'_>, size: u32, step: &mut dyn FnMut(&mut Selector<'_>, u32)) {
    let length = if for_speed(selector) { CHUNK } else { 1 };
    let rounds = size / length;
    let (full, rest) = (rounds / MOST_ROUNDS, rounds % MOST_ROUNDS);
    if full > 0 {
        repeat(selector, full, |selector| repeat(selector, MOST_ROUNDS, |selector| step(selector, length)));
    }
    if rest > 0 {
        repeat(selector, rest, |selector| step(selector, length));
    }
    if !size.is_multiple_of(length) {
        step(selector, size % length);
    }
}

/// Bytes that pass through A in order, by a pointer that stays in R0, R1 or DPTR.
enum Stream {
    Internal(Register),
    External,
    Code,
}

impl Stream {
    fn open(selector: &mut Selector<'_>, site: &Site) -> Self {
        Rule::StreamBlock.fire();
        if site.space == Space::Data {
            return Self::Internal(Walker::open(selector, site).pointer[0]);
        }
        point(selector, &site.pointer, site.offset);
        if site.space == Space::Code { Self::Code } else { Self::External }
    }

    fn read(&self, selector: &mut Selector<'_>) {
        match *self {
            Self::Internal(pointer) => selector.emit(Mov, [accumulator(), Operand::Indirect(pointer)]),
            Self::External => selector.emit(MovxLoad, [accumulator(), data_pointer()]),
            Self::Code => {
                fetch(selector, Byte::ZERO);
                selector.emit(Movc, [accumulator(), data_pointer()]);
            }
        }
        self.step(selector);
    }

    /// A write to flash is undefined, and does nothing.
    fn write(&self, selector: &mut Selector<'_>) {
        match *self {
            Self::Internal(pointer) => selector.emit(Mov, [Operand::Indirect(pointer), accumulator()]),
            Self::External => selector.emit(MovxStore, [data_pointer(), accumulator()]),
            Self::Code => {}
        }
        self.step(selector);
    }

    fn step(&self, selector: &mut Selector<'_>) {
        match *self {
            Self::Internal(pointer) => selector.emit(Inc, [Operand::Register(pointer)]),
            Self::External | Self::Code => selector.emit(IncPointer, [data_pointer()]),
        }
    }
}

/// A pointer in registers of its own, which moves on after each access.
struct Walker {
    space: Space,
    pointer: Vec<Register>,
}

impl Walker {
    fn open(selector: &mut Selector<'_>, site: &Site) -> Self {
        let (address, tag) = site.pointer.split_at(site.pointer.len().min(2));
        let start = selector.sum(Binary::Add, address, &Byte::split(site.offset as u64, address.len()));
        Self { space: site.space, pointer: start.iter().chain(tag).map(|&byte| selector.copy(byte)).collect() }
    }

    fn site(&self) -> Site {
        Site::at(self.space, as_bytes(&self.pointer).into())
    }

    fn advance(&self, selector: &mut Selector<'_>, distance: u32) {
        Rule::WalkBlock.fire();
        let halves = self.pointer.iter().zip(Byte::split(distance.into(), 2));
        for (index, (&half, step)) in halves.enumerate() {
            arithmetic::step(selector, Binary::Add, index == 0, half.into(), step);
            assign(selector, half);
        }
    }
}
