//! Proves two terms equal. Only the part in which they differ goes to the solver: what both are built from is left
//! unknown, which can lose a proof but never make a false one.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::evaluation::evaluate;
use super::term::Shape;
use super::{Bit, Circuit, Operator, TermId, Terms};

/// How far an attempt goes.
#[derive(Clone, Copy)]
struct Limits {
    /// How many shared terms it looks into.
    shared: usize,
    terms: usize,
    /// How many terms it looks into. Older ones are left unknown.
    newest: usize,
    /// The solver's steps.
    effort: u64,
    products: Products,
}

/// What the solver is told of products and quotients.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Products {
    Nothing,
    /// Equal operands give equal results.
    Congruence,
    /// How a product is computed.
    Circuits,
}

const ALL: usize = usize::MAX;
const ATTEMPTS: [Limits; 6] = [
    Limits { shared: 0, terms: 80, newest: ALL, effort: 2_000, products: Products::Nothing },
    Limits { shared: 12, terms: 300, newest: ALL, effort: 4_000, products: Products::Nothing },
    Limits { shared: 96, terms: 600, newest: ALL, effort: 10_000, products: Products::Nothing },
    // One side may name a value with a long history that does not matter, as `sbiw` names the high byte.
    Limits { shared: 0, terms: 80, newest: 16, effort: 2_000, products: Products::Nothing },
    Limits { shared: 96, terms: 600, newest: ALL, effort: 400_000, products: Products::Congruence },
    // More may be known of the bits of one product than of the other's.
    Limits { shared: 12, terms: 300, newest: ALL, effort: 100_000, products: Products::Circuits },
];

/// A step of a question, which refers to earlier steps by their positions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Number(u16),
    Unknown(u16),
    Apply(Operator, [usize; 3]),
    /// An unknown value with these possible bits, which depends only on the operator and the operands.
    Congruent(Operator, [usize; 3], u16),
}

/// Steps, and the two to compare.
pub(super) type Question = (Vec<Step>, [usize; 2]);

thread_local! {
    /// The same few questions recur, such as whether `adiw` does what `subi` and `sbci` did.
    static ANSWERS: RefCell<FxHashMap<(Question, u64), bool>> = RefCell::default();
}

impl Terms {
    /// `true` only if they are equal for all values of the unknowns.
    pub fn are_equal(&self, left: TermId, right: TermId) -> bool {
        self.try_proofs(left, right, &ATTEMPTS[..3])
    }

    /// The same, but it also looks through products, and may take seconds.
    pub fn are_equal_at_length(&self, left: TermId, right: TermId) -> bool {
        self.try_proofs(left, right, &ATTEMPTS)
    }

    /// Like `are_equal`, but it gives up sooner.
    pub fn are_plainly_equal(&self, left: TermId, right: TermId) -> bool {
        self.try_proofs(left, right, &ATTEMPTS[..1])
    }

    /// `attempts` are the first few of `ATTEMPTS`.
    fn try_proofs(&self, left: TermId, right: TermId, attempts: &[Limits]) -> bool {
        left == right || self.remembered((left, right, attempts.len()), || self.prove_anew(left, right, attempts))
    }

    fn prove_anew(&self, mut left: TermId, mut right: TermId, attempts: &[Limits]) -> bool {
        // An unknown function has equal values on equal arguments. Histories nest in the first.
        while left != right
            && let Some((operator @ Operator::Unknown { .. }, one)) = self.shape(left)
            && let Some((_, other)) = self.shape(right).filter(|&(same, _)| same == operator)
        {
            if self.samples(left) != self.samples(right)
                || !(1..3).all(|index| self.try_proofs(one[index], other[index], attempts))
            {
                return false;
            }
            (left, right) = (one[0], other[0]);
        }
        let succeeds = |&limits: &Limits| {
            self.question([left, right], limits).is_some_and(|question| {
                let decide =
                    |question: &Question| evaluate(question).or_else(|| solve(question, limits.effort)) == Some(true);
                ANSWERS.with_borrow_mut(|answers| {
                    *answers.entry((question, limits.effort)).or_insert_with_key(|(question, _)| decide(question))
                })
            })
        };
        left == right || self.samples(left) == self.samples(right) && attempts.iter().any(succeeds)
    }

    /// Puts the whole of both terms to the solver. `None` if `effort` runs out. Quotients are left unknown, so with
    /// one of those `Some(false)` only means that there is no proof.
    pub fn decide_equal(&self, left: TermId, right: TermId, effort: u64) -> Option<bool> {
        let limits =
            Limits { shared: usize::MAX, terms: usize::MAX, newest: ALL, effort, products: Products::Circuits };
        solve(&self.question([left, right], limits)?, effort)
    }

    /// Unfolds the two terms, newest first, so that each term is known to be shared before its turn comes.
    fn question(
        &self,
        roots: [TermId; 2],
        Limits { shared: mut depth, terms, newest, products, .. }: Limits,
    ) -> Option<Question> {
        const BOTH: u8 = 3;
        let mut pending: BTreeMap<TermId, u8> = BTreeMap::from([(roots[0], 1), (roots[1], 2)]);
        let mut parts: Vec<(TermId, Option<Shape>)> = Vec::new();
        while let Some((id, sides)) = pending.pop_last() {
            let unfolds = |&(operator, _): &Shape| match operator {
                Operator::Unknown { .. } => false,
                Operator::Multiply | Operator::Quotient if products != Products::Congruence => {
                    operator == Operator::Multiply && products == Products::Circuits
                }
                _ => sides != BOTH || depth > 0,
            };
            let shape = self.shape(id).filter(|shape| parts.len() < newest && unfolds(shape));
            if let Some((_, arguments)) = shape {
                depth = depth.saturating_sub(usize::from(sides == BOTH));
                arguments.into_iter().for_each(|argument| *pending.entry(argument).or_default() |= sides);
            }
            parts.push((id, shape));
            if parts.len() > terms {
                return None;
            }
        }
        parts.reverse();
        let position = |id: TermId| parts.partition_point(|&(other, _)| other < id);
        let steps = parts.iter().map(|&(id, shape)| match (id.as_number(), shape) {
            (Some(number), _) => Step::Number(number),
            (None, None) => Step::Unknown(self.possible(id)),
            (None, Some((operator @ (Operator::Multiply | Operator::Quotient), arguments)))
                if products == Products::Congruence =>
            {
                Step::Congruent(operator, arguments.map(position), self.possible(id))
            }
            (None, Some((operator, arguments))) => Step::Apply(operator, arguments.map(position)),
        });
        Some((steps.collect(), roots.map(position)))
    }
}

fn unknown(circuit: &mut Circuit, mask: u16) -> Vec<Bit> {
    (0..16).map(|bit| if mask >> bit & 1 != 0 { circuit.input() } else { circuit.constant(false) }).collect()
}

fn solve((steps, roots): &Question, effort: u64) -> Option<bool> {
    let mut circuit = Circuit::default();
    let zero = circuit.constant(false);
    let mut words: Vec<Vec<Bit>> = Vec::new();
    for &step in steps {
        let word = match step {
            Step::Number(number) => (0..16).map(|bit| circuit.constant(number >> bit & 1 != 0)).collect(),
            Step::Unknown(mask) => unknown(&mut circuit, mask),
            Step::Congruent(operator, arguments @ [first, second, third], mask) => {
                let swapped = (operator == Operator::Multiply).then_some([second, first, third]);
                let mut word = unknown(&mut circuit, mask);
                for (&earlier, result) in steps.iter().zip(&words) {
                    let Step::Congruent(same, others, _) = earlier else { continue };
                    for own in [arguments].into_iter().chain(swapped).filter(|_| same == operator) {
                        let pairs = (0..3).flat_map(|index| words[own[index]].iter().zip(&words[others[index]]));
                        let differences: Vec<Bit> = pairs.map(|(&left, &right)| circuit.xor(left, right)).collect();
                        let differ = circuit.any(&differences);
                        let possible = (0..16).filter(|bit| mask >> bit & 1 != 0);
                        possible.for_each(|bit| word[bit] = circuit.choose(differ, word[bit], result[bit]));
                    }
                }
                word
            }
            Step::Apply(operator, arguments) => {
                let [first, second, third] = arguments.map(|position| &words[position][..]);
                let count = if let Step::Number(count) = steps[arguments[1]] { usize::from(count) } else { 0 };
                match operator {
                    Operator::Add => circuit.add(first, second, zero),
                    Operator::Subtract => {
                        circuit.add(first, &second.iter().map(|&bit| !bit).collect::<Vec<Bit>>(), !zero)
                    }
                    Operator::Multiply => circuit.multiply(first, second),
                    Operator::And => (0..16).map(|bit| circuit.and(first[bit], second[bit])).collect(),
                    Operator::Or => (0..16).map(|bit| circuit.or(first[bit], second[bit])).collect(),
                    Operator::Xor => (0..16).map(|bit| circuit.xor(first[bit], second[bit])).collect(),
                    Operator::ShiftLeft => {
                        (0..16).map(|bit| if bit < count { zero } else { first[bit - count] }).collect()
                    }
                    Operator::ShiftRight => (0..16).map(|bit| *first.get(bit + count).unwrap_or(&zero)).collect(),
                    Operator::IsZero => [!circuit.any(first)].into_iter().chain([zero; 15]).collect(),
                    Operator::Choose => (0..16).map(|bit| circuit.choose(first[0], second[bit], third[bit])).collect(),
                    Operator::Quotient | Operator::Unknown { .. } => unreachable!("these are never unfolded"),
                }
            }
        };
        words.push(word);
    }
    circuit.are_equal(&words[roots[0]], &words[roots[1]], effort)
}
