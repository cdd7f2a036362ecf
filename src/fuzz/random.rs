//! A seeded source of choices that is the same on every machine.

use std::cell::Cell;
use std::ops::RangeInclusive;

/// SplitMix64. Its state is in a cell, so that a choice can be made among borrowed things.
pub struct Random(Cell<u64>);

impl Random {
    pub fn new(seed: u64) -> Self {
        let random = Self(Cell::new(seed));
        Self(Cell::new(random.bits()))
    }

    pub fn bits(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9E37_79B9_7F4A_7C15));
        let stir = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        stir(stir(stir(self.0.get(), 30, 0xBF58_476D_1CE4_E5B9), 27, 0x94D0_49BB_1331_11EB), 31, 1)
    }

    pub fn below(&self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }

    pub fn within(&self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    /// True so many times in a hundred.
    pub fn percent(&self, chance: u32) -> bool {
        self.below(100) < chance
    }

    pub fn choose<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        (!items.is_empty()).then(|| &items[self.below(items.len() as u32) as usize])
    }

    /// `items` is not empty.
    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    /// One of the items, in proportion to its weight. Some weight is not zero.
    pub fn weighted<T: Copy>(&self, items: &[(u32, T)]) -> T {
        let mut rest = self.below(items.iter().map(|(weight, _)| weight).sum());
        let mut items = items.iter();
        loop {
            let &(weight, item) = items.next().expect("the choice is below the sum of the weights");
            if rest < weight {
                return item;
            }
            rest -= weight;
        }
    }

    /// `text` so many times in a hundred, and otherwise nothing.
    pub fn maybe(&self, chance: u32, text: &'static str) -> &'static str {
        if self.percent(chance) { text } else { "" }
    }
}
