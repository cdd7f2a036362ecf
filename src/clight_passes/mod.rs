//! Passes from Clight to Clight.

mod label;
mod struct_passing;
#[cfg(test)]
mod tests;
mod waiting;

use takt_semantics::clight;

use crate::pass::Pass;

/// In order. Translation to RTL needs both.
pub const PASSES: &[Pass<clight::Program>] =
    &[Pass { name: "label", run: label::run }, Pass { name: "struct-passing", run: struct_passing::run }];
