//! Which virtual registers have each colour. A long-lived web has thousands of neighbours, so they are held against a
//! colour a word at a time.

use takt_semantics::isa::{Physical, Register, RegisterName};

use super::interference::Graph;
use super::webs::Member;

const WORD: usize = u64::BITS as usize;

/// Some registers, as the words of their bit set that are not zero, with their indices.
type Words = Vec<(usize, u64)>;

/// The registers that a web's first and second byte must differ from.
pub struct Neighbours([Words; 2]);

impl Neighbours {
    pub fn count(&self) -> u32 {
        self.0.iter().flatten().map(|(_, bits)| bits.count_ones()).sum()
    }
}

pub struct Occupancy {
    /// By register index. A physical register has itself.
    pub colours: Vec<Option<Physical>>,
    /// A bit set for each colour, of `scratch.len()` words.
    coloured: Vec<u64>,
    /// The neighbours of every register, one after another, and where each one's start.
    rows: Words,
    starts: Vec<usize>,
    /// All zero between calls.
    scratch: Vec<u64>,
}

impl Occupancy {
    pub fn new(graph: &Graph, bound: usize) -> Self {
        let (mut rows, mut starts) = (Words::new(), vec![0]);
        for register in (0..bound).map(Register::from_index) {
            for run in
                graph.node(register).neighbours.chunk_by(|left, right| left.index() / WORD == right.index() / WORD)
            {
                rows.push((
                    run[0].index() / WORD,
                    run.iter().fold(0, |bits, other| bits | 1 << (other.index() % WORD)),
                ));
            }
            starts.push(rows.len());
        }
        let colours = (0..bound).map(|index| Register::from_index(index).as_physical()).collect();
        let words = bound.div_ceil(WORD);
        Self { colours, coloured: vec![0; words * Physical::COUNT], rows, starts, scratch: vec![0; words] }
    }

    pub fn paint(&mut self, register: Register, colour: Option<Physical>) {
        let old = std::mem::replace(&mut self.colours[register.index()], colour);
        for changed in old.into_iter().chain(colour) {
            self.coloured[changed.index() * self.scratch.len() + register.index() / WORD] ^=
                1 << (register.index() % WORD);
        }
    }

    pub fn neighbours(&mut self, members: &[Member]) -> Neighbours {
        Neighbours([0, 1].map(|byte| {
            let mut words = Words::new();
            for (register, _) in members.iter().filter(|&&(_, distance)| distance == byte) {
                for &(index, bits) in &self.rows[self.starts[register.index()]..self.starts[register.index() + 1]] {
                    if self.scratch[index] == 0 {
                        words.push((index, 0));
                    }
                    self.scratch[index] |= bits;
                }
            }
            words.iter_mut().for_each(|(index, bits)| *bits = std::mem::take(&mut self.scratch[*index]));
            words
        }))
    }

    /// Whether `accepts` holds of each neighbour that is in the way of a web whose first byte is `first`.
    pub fn all_rivals(
        &self,
        neighbours: &Neighbours,
        first: Physical,
        mut accepts: impl FnMut(Register) -> bool,
    ) -> bool {
        for (colour, words) in (first.index()..).zip(&neighbours.0) {
            for &(index, bits) in words {
                let mut rivals = bits & self.coloured[colour * self.scratch.len() + index];
                while rivals != 0 {
                    if !accepts(Register::from_index(index * WORD + rivals.trailing_zeros() as usize)) {
                        return false;
                    }
                    rivals &= rivals - 1;
                }
            }
        }
        true
    }
}
