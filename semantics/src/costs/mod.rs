//! Exact costs: the automaton that turns a sequence of labels into cycles, and the checker that derives it.

mod automaton;
mod walker;

pub use automaton::{Automaton, End, Move, Site, SiteId, SiteKind, State, StateId, Stretch, StretchId};
pub use walker::{Rejection, Walker};
