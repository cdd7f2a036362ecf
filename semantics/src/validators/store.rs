//! The symbolic state of one side.

use crate::data::Space;
use crate::isa::{Register, RegisterName};
use crate::symbolic::TermId;

/// Something that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Memory(Space),
    /// The events since the last pause.
    Trace,
    StackPointer,
    Flag(u8),
    /// A spilled byte, by its address.
    Spill(u16),
    Register(Register),
}

impl Key {
    /// New virtual registers come last, where they are cheap to insert.
    fn rank(self) -> u32 {
        match self {
            Self::Memory(space) => space as u32,
            Self::Trace => 0x10,
            Self::StackPointer => 0x11,
            Self::Flag(mask) => 0x100 + u32::from(mask),
            Self::Spill(address) => 0x1_0000 + u32::from(address),
            Self::Register(name) => 0x2_0000 + name.index() as u32,
        }
    }

    pub fn mask(self) -> u16 {
        match self {
            Self::Flag(_) => 1,
            Self::Register(_) | Self::Spill(_) => 0xFF,
            Self::Memory(_) | Self::Trace | Self::StackPointer => 0xFFFF,
        }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// What is not in `values` is unknown.
#[derive(Clone, Default)]
pub struct Store {
    pub values: Values,
    /// The address and value of each byte on the hardware stack, the newest last.
    pub stack: Vec<[TermId; 2]>,
    /// The same for the bytes that allocation keeps on the 8051's external stack.
    pub saved: Vec<[TermId; 2]>,
}

/// A map that is cheap to copy, since the walk copies one at each branch.
#[derive(Clone, Default)]
pub struct Values(Vec<(u32, Key, TermId)>);

impl Values {
    fn find(&self, key: Key) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key.rank(), |&(rank, ..)| rank)
    }

    pub fn get(&self, key: Key) -> Option<TermId> {
        self.find(key).ok().map(|index| self.0[index].2)
    }

    pub fn insert(&mut self, key: Key, value: TermId) {
        match self.find(key) {
            Ok(index) => self.0[index].2 = value,
            Err(index) => self.0.insert(index, (key.rank(), key, value)),
        }
    }

    pub fn remove(&mut self, key: Key) {
        if let Ok(index) = self.find(key) {
            self.0.remove(index);
        }
    }

    /// Visits the keys in order.
    pub fn retain(&mut self, mut keep: impl FnMut(Key) -> bool) {
        self.0.retain(|&(_, key, _)| keep(key));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, TermId)> {
        self.0.iter().map(|&(_, key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Key, &mut TermId)> {
        self.0.iter_mut().map(|(_, key, value)| (*key, value))
    }

    /// The keys whose values `other` does not have too.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Key> {
        self.iter().filter(|&(key, value)| other.get(key) != Some(value)).map(|(key, _)| key)
    }
}
