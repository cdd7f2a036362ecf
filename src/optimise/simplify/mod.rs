//! The clean-up that follows every other change: the graph, then values, then dead code, until nothing changes.

mod arithmetic;
mod builder;
mod conditions;
pub mod constants;
mod conversions;
mod dead;
mod graph;
mod parameters;
mod pointers;
mod rules;
mod values;

use takt_semantics::marks::Marks;
use takt_semantics::rtl::{Function, Program};

pub use arithmetic::unsigned_form;
pub use conditions::unsigned_comparison;
pub use dead::{is_removable, use_counts};
pub use rules::Rule;
pub use values::narrow_switch;

use super::context::{Context, each_function};
use crate::options::Options;

/// Two or three rounds are the rule; the limit only bounds the time.
const MAX_ROUNDS: usize = 8;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, _, _| true);
}

/// Cleans up the graph and removes dead code, but leaves each computation as it is.
pub fn shape(function: &mut Function, marks: &mut Marks) {
    dead::remove(function);
    graph::clean(function, marks);
}

pub fn function(function: &mut Function, context: &mut Context) {
    dead::remove(function);
    for round in 0..MAX_ROUNDS {
        let (flow, reshaped) = graph::clean(function, context.marks);
        let rewritten = values::simplify(function, &flow, context);
        let removed = dead::remove(function);
        if !(rewritten || removed || reshaped && round > 0) {
            return;
        }
    }
}
