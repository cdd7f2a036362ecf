//! Sixteen-bit terms over unknowns, and proofs that two are equal for all values of the unknowns.

mod circuit;
mod evaluation;
mod linear;
mod proof;
mod term;
#[cfg(test)]
mod tests;

pub use circuit::{Bit, Circuit};
pub use term::{Operator, Samples, Term, TermId, Terms};
