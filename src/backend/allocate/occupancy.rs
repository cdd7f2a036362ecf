//! Which virtual registers have each colour. A web's neighbours are held against a colour a word at a time.

use takt_semantics::isa::{Physical, Register, RegisterName};

use super::neighbours::{self, Neighbours, Union, WORD, Word};
use super::webs::Member;

/// The registers that a web's first and second byte must differ from.
pub struct Rivals {
    words: Vec<Word>,
    /// Where those of the second byte start.
    second: usize,
}

impl Rivals {
    pub fn count(&self) -> u32 {
        self.words.iter().map(|(_, bits)| bits.count_ones()).sum()
    }
}

pub struct Occupancy {
    /// By register index. A physical register has itself.
    pub colours: Vec<Option<Physical>>,
    /// A bit set for each colour, of `length` words.
    coloured: Vec<u64>,
    length: usize,
    union: Union,
}

impl Occupancy {
    pub fn new(bound: usize) -> Self {
        let colours = (0..bound).map(|index| Register::from_index(index).as_physical()).collect();
        let length = bound.div_ceil(WORD);
        Self { colours, coloured: vec![0; length * Physical::COUNT], length, union: Union::new(bound) }
    }

    pub fn paint(&mut self, register: Register, colour: Option<Physical>) {
        let (old, (index, bit)) =
            (std::mem::replace(&mut self.colours[register.index()], colour), neighbours::word_of(register));
        old.into_iter().chain(colour).for_each(|changed| self.coloured[changed.index() * self.length + index] ^= bit);
    }

    pub fn rivals(&mut self, neighbours: &Neighbours, members: &[Member]) -> Rivals {
        let mut words = Vec::with_capacity(2 * neighbours.words(members[0].0).len());
        let [second, _] = [0, 1].map(|byte| {
            let own = members.iter().filter(|&&(_, distance)| distance == byte);
            self.union.append(own.flat_map(|&(register, _)| neighbours.words(register)).copied(), &mut words);
            words.len()
        });
        Rivals { words, second }
    }

    /// Whether `accepts` holds of each rival that is in the way of a web whose first byte is `first`.
    pub fn all_in_way(&self, rivals: &Rivals, first: Physical, mut accepts: impl FnMut(Register) -> bool) -> bool {
        let (low, high) = rivals.words.split_at(rivals.second);
        (first.index()..).zip([low, high]).all(|(colour, words)| {
            words.iter().all(|&(index, bits)| {
                let bits = bits & self.coloured[colour * self.length + index];
                bits == 0 || neighbours::registers((index, bits)).all(&mut accepts)
            })
        })
    }
}
