//! Passes that make arithmetic as narrow and as cheap as its operands allow.

pub mod divide;
pub mod narrow;
pub mod ranges;
mod reciprocal;

use takt_semantics::operators::Width;

use super::edit::Extension;
use crate::analysis::Fact;

/// The narrowest form of all these values.
pub fn fit(facts: &[Fact]) -> (Width, Extension) {
    let widest = |bytes: fn(Fact) -> Width| facts.iter().copied().map(bytes).max().unwrap_or(1);
    let (unsigned, signed) = (widest(Fact::unsigned_bytes), widest(Fact::signed_bytes));
    if unsigned <= signed { (unsigned, Extension::Zero) } else { (signed, Extension::Sign) }
}
