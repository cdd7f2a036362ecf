//! Names for the bytes that instructions work on.

use std::fmt;
use std::hash::Hash;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A byte of the chip that can hold a value. On AVR, 0 to 31 are the registers. On the 8051, 0 to 255 are the direct
/// addresses (so A is 0xE0), and 256 to 263 are R0 to R7.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Physical(pub u16);

impl Physical {
    pub const COUNT: usize = 264;
    /// The number of the 8051's R0.
    pub const BANK: u16 = 256;
}

/// ERTL's operand: a physical register, or one of any number of virtual bytes that each activation has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u32);

impl Register {
    pub const fn physical(register: Physical) -> Self {
        Self(register.0 as u32)
    }
}

impl From<Physical> for Register {
    #[inline]
    fn from(register: Physical) -> Self {
        Self::physical(register)
    }
}

/// Physical registers come first in the numbering; the rest are virtual.
pub trait RegisterName: Copy + Ord + Hash + fmt::Debug + From<Physical> + Send + Sync + 'static {
    fn index(self) -> usize;

    fn from_index(index: usize) -> Self;

    #[inline]
    fn as_physical(self) -> Option<Physical> {
        (self.index() < Physical::COUNT).then(|| Physical(self.index() as u16))
    }
}

impl RegisterName for Physical {
    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    fn from_index(index: usize) -> Self {
        Self(index as u16)
    }

    #[inline]
    fn as_physical(self) -> Option<Physical> {
        Some(self)
    }
}

impl RegisterName for Register {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; 5]);

impl RegisterSet {
    #[inline]
    pub fn insert(&mut self, register: Physical) {
        self.0[register.index() / 64] |= 1 << (register.index() % 64);
    }

    #[inline]
    pub fn contains(&self, register: Physical) -> bool {
        self.0[register.index() / 64] >> (register.index() % 64) & 1 != 0
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn iter(self) -> impl Iterator<Item = Physical> {
        (0u16..).step_by(64).zip(self.0).flat_map(|(base, word)| {
            std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| Physical(base + rest.trailing_zeros() as u16))
        })
    }

    fn combine(self, other: Self, operator: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| operator(self.0[word], other.0[word])))
    }
}

impl FromIterator<Physical> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Physical>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.combine(other, |left, right| left | right)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, |left, right| left & right)
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.combine(other, |left, right| left & !right)
    }
}
