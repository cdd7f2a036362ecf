//! The registers that each must differ from. A long-lived one has thousands, so they are sparse bit sets.

use takt_semantics::isa::{Register, RegisterName};

pub const WORD: usize = u64::BITS as usize;

/// A word of a bit set that is not zero, after its index.
pub type Word = (usize, u64);

/// The registers of a word's set bits.
pub fn registers((index, bits): Word) -> impl Iterator<Item = Register> {
    std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(move |rest| Register::from_index(index * WORD + rest.trailing_zeros() as usize))
}

/// The word that has only this register.
pub fn word_of(register: Register) -> Word {
    (register.index() / WORD, 1 << (register.index() % WORD))
}

/// Unites words.
pub struct Union {
    /// All zero between calls.
    dense: Vec<u64>,
}

impl Union {
    pub fn new(bound: usize) -> Self {
        Self { dense: vec![0; bound.div_ceil(WORD)] }
    }

    /// Adds the union of `parts` to the end of `words`, in no order.
    pub fn append(&mut self, parts: impl Iterator<Item = Word>, words: &mut Vec<Word>) {
        let first = words.len();
        parts.for_each(|(index, bits)| {
            if self.dense[index] == 0 {
                words.push((index, 0));
            }
            self.dense[index] |= bits;
        });
        words[first..].iter_mut().for_each(|(index, bits)| *bits = std::mem::take(&mut self.dense[*index]));
    }
}

#[derive(Default)]
pub struct Neighbours {
    /// The sorted words of every register, one after another, and where each one's start.
    words: Vec<Word>,
    starts: Vec<usize>,
}

impl Neighbours {
    /// Each pair may come in either order, and many times.
    pub fn of_pairs(pairs: &[[Register; 2]], bound: usize) -> Self {
        // Each register's list is filled from its end.
        let mut firsts = vec![0; bound + 1];
        pairs.as_flattened().iter().for_each(|register| firsts[register.index()] += 1);
        (1..=bound).for_each(|index| firsts[index] += firsts[index - 1]);
        let mut lists = vec![Register::from_index(0); 2 * pairs.len()];
        for &[left, right] in pairs {
            for (one, other) in [(left, right), (right, left)] {
                firsts[one.index()] -= 1;
                lists[firsts[one.index()]] = other;
            }
        }
        let (mut union, mut words, mut starts) = (Union::new(bound), Vec::new(), vec![0]);
        for ends in firsts.windows(2) {
            let start = words.len();
            union.append(lists[ends[0]..ends[1]].iter().copied().map(word_of), &mut words);
            words[start..].sort_unstable_by_key(|&(index, _)| index);
            starts.push(words.len());
        }
        Self { words, starts }
    }

    pub fn words(&self, register: Register) -> &[Word] {
        &self.words[self.starts[register.index()]..self.starts[register.index() + 1]]
    }

    pub fn of(&self, register: Register) -> impl Iterator<Item = Register> {
        self.words(register).iter().copied().flat_map(registers)
    }

    pub fn has(&self, register: Register, other: Register) -> bool {
        let (words, (wanted, bit)) = (self.words(register), word_of(other));
        words.binary_search_by_key(&wanted, |&(index, _)| index).is_ok_and(|position| words[position].1 & bit != 0)
    }
}
