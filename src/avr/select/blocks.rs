//! Copies and fills of a constant size.

use takt_semantics::isa::Watch;
use takt_semantics::rtl::Memory;

use super::build::Build;
use super::memory::Site;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Selector};

pub fn copy(selector: &mut Selector<'_>, target: Memory, source: Memory, size: u32) {
    let is_spelled = size <= if selector.is_for_speed() { 16 } else { 3 };
    let [source, target] = [source, target].map(|memory| site(selector, memory, size, is_spelled));
    each_byte(selector, size, is_spelled, |selector, index| {
        let byte = source.load(selector, index, Watch::NONE);
        target.store(selector, index, byte, Watch::NONE);
    });
}

pub fn fill(selector: &mut Selector<'_>, target: Memory, value: Byte, size: u32) {
    let is_spelled = size <= if selector.is_for_speed() { 24 } else { 4 };
    let (target, value) = (site(selector, target, size, is_spelled), selector.readable(value));
    each_byte(selector, size, is_spelled, |selector, index| target.store(selector, index, value, Watch::NONE));
}

fn site(selector: &mut Selector<'_>, memory: Memory, size: u32, is_spelled: bool) -> Site {
    if is_spelled { Site::of(selector, memory, size) } else { Site::rising(selector, memory) }
}

/// In a loop, `step` gets no true index, so its sites must be rising ones.
fn each_byte(selector: &mut Selector<'_>, size: u32, is_spelled: bool, step: impl Fn(&mut Selector<'_>, usize)) {
    let steps = |selector: &mut Selector<'_>, count: u32| (0..count as usize).for_each(|index| step(selector, index));
    if is_spelled {
        Rule::SpelledBlock.fire();
        return steps(selector, size);
    }
    Rule::LoopedBlock.fire();
    let unrolling = if selector.is_for_speed() { 8 } else { 1 };
    steps(selector, size % unrolling);
    selector.times(size / unrolling, |selector| steps(selector, unrolling));
}
