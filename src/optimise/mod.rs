//! Whole-program optimisation of RTL, as a list of small passes that each keep the trace.

mod prune;

use takt_semantics::rtl::Program;

use crate::options::Options;
use crate::pass::Pass;

pub const PRUNE: Pass<Program> = Pass { name: "prune", run: prune::run };

/// The passes for this level and chip, in order. A name may occur more than once.
pub fn passes(_: &Options) -> Vec<Pass<Program>> {
    vec![PRUNE]
}
