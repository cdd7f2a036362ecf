//! What the two sides of a comparison share: the terms, and one spelling for values that are proved equal. What is
//! computed from such values is then alike on both sides, with no further proof.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::isa::Word;
use crate::symbolic::{Operator, Samples, Term, TermId, Terms};

/// How many earlier values, with the same samples, a new one is held against.
const CANDIDATES: usize = 4;

/// How hard a walk looks for equal values. Each step is slower, and more seldom needed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Effort {
    #[default]
    Quick,
    /// Values of one side are also held against each other.
    Thorough,
    /// It looks far back, since carries that are seldom set all have the same samples. Of several equal values it takes
    /// the oldest, from which the first side made the others.
    Exhaustive,
}

#[derive(Default)]
pub struct Shared {
    pub terms: Terms,
    effort: Effort,
    /// The states of memory that the first side has been in.
    pub memories: RefCell<FxHashSet<TermId>>,
    values: RefCell<Values>,
    /// Those of the conditionals so far, by their samples.
    conditions: RefCell<FxHashMap<Samples, Vec<TermId>>>,
}

#[derive(Default)]
struct Values {
    by_samples: FxHashMap<Samples, Vec<TermId>>,
    /// Each value's representative, and which sides have computed it.
    known: FxHashMap<TermId, (TermId, [bool; 2])>,
}

impl Shared {
    pub fn new(effort: Effort) -> Self {
        Self { effort, ..Self::default() }
    }

    pub fn is_thorough(&self) -> bool {
        self.effort != Effort::Quick
    }

    /// For an equality without which the function is refused.
    pub fn proves(&self, left: TermId, right: TermId) -> bool {
        if self.is_thorough() { self.terms.are_equal_at_length(left, right) } else { self.terms.are_equal(left, right) }
    }

    /// An earlier value that is provably equal, or else the value itself.
    pub fn representative(&self, side: usize, value: TermId) -> TermId {
        if value.as_number().is_some() {
            return value;
        }
        let Values { by_samples, known } = &mut *self.values.borrow_mut();
        if let Some((chosen, sides)) = known.get_mut(&value) {
            sides[side] = true;
            return *chosen;
        }
        let samples = self.terms.samples(value);
        let alike = by_samples.entry(samples).or_default();
        // Samples that are all one number say little.
        let is_varied = samples.iter().any(|&sample| sample != samples[0]);
        // The other side may have folded it to a number, which leaves no value to find.
        let number = TermId::number(samples[0]);
        if self.is_thorough() && !is_varied && self.terms.are_equal(value, number) {
            known.insert(value, (number, [false; 2]));
            return number;
        }
        let is_unknown = matches!(self.terms.shape(value), Some((Operator::Unknown { .. }, _)));
        let is_of_interest = |earlier: &&TermId| {
            let [first, second] = known[earlier].1;
            self.is_thorough() && is_varied || if side == 0 { second && !first } else { first }
        };
        let window = match self.effort {
            Effort::Quick if !is_varied || is_unknown => 0,
            Effort::Quick | Effort::Thorough => 4 * CANDIDATES,
            Effort::Exhaustive => 64 * CANDIDATES,
        };
        let mut candidates: Vec<TermId> = alike.iter().rev().take(window).filter(is_of_interest).copied().collect();
        if self.effort == Effort::Exhaustive {
            candidates.reverse();
        }
        // A pointer's high byte seldom changes in the samples, so its equal may lie behind many of its successors.
        let most = if self.is_thorough() { usize::MAX } else { CANDIDATES };
        let earlier = candidates.iter().take(most).find(|&&earlier| self.terms.are_plainly_equal(earlier, value));
        // With few distinct samples, a match is more often chance than an equality that needs a deep proof.
        let is_likely = || self.is_thorough() || samples.iter().collect::<FxHashSet<&u16>>().len() > 4;
        let deeply = || candidates.iter().take(2).find(|&&earlier| is_likely() && self.terms.are_equal(earlier, value));
        let earlier = earlier.or_else(deeply).copied();
        let chosen = earlier.and_then(|earlier| known.get_mut(&earlier)).map_or(value, |(chosen, sides)| {
            sides[side] = true;
            *chosen
        });
        alike.push(value);
        known.insert(value, (chosen, [side == 0, side == 1]));
        chosen
    }

    /// One spelling for a bit and its opposite, and whether this is the opposite.
    pub fn condition(&self, bit: TermId) -> (TermId, bool) {
        let is_opposite = self.terms.samples(bit)[0] == 1;
        let value = if is_opposite { self.terms.term(bit).flipped().id } else { bit };
        let mut conditions = self.conditions.borrow_mut();
        let alike = conditions.entry(self.terms.samples(value)).or_default();
        if alike.contains(&value) {
            return (value, is_opposite);
        }
        let most = if self.is_thorough() { 4 * CANDIDATES } else { 0 };
        let earlier = alike.iter().rev().take(most).copied().find(|&earlier| self.terms.are_equal(earlier, value));
        alike.extend(earlier.is_none().then_some(value));
        (earlier.unwrap_or(value), is_opposite)
    }

    /// `address - base`, if that is provably one number.
    pub fn distance(&self, base: TermId, address: TermId) -> Option<i16> {
        let difference = self.terms.samples(address)[0].wrapping_sub(self.terms.samples(base)[0]);
        let expected = self.terms.term(base) + Term::number(difference);
        self.terms.are_equal(expected.id, address).then_some(difference.cast_signed())
    }
}
