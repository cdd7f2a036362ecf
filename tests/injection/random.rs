//! Seeded choices.

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// `bound` is not zero.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    /// A mask of one of a byte's bits.
    pub fn bit(&mut self) -> u8 {
        1 << self.below(8)
    }

    /// A small distance that is not zero.
    pub fn nudge(&mut self) -> i8 {
        [-2, -1, 1, 2][self.below(4)]
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// Removes one of the items that are `wanted`.
    pub fn remove<T>(&mut self, items: &mut Vec<T>, wanted: impl Fn(&T) -> bool) -> Option<()> {
        let index = self.pick((0..items.len()).filter(|&index| wanted(&items[index])))?;
        items.remove(index);
        Some(())
    }

    pub fn swap_neighbours<T>(&mut self, items: &mut [T]) -> Option<()> {
        let index = self.pick(1..items.len())?;
        items.swap(index - 1, index);
        Some(())
    }
}
