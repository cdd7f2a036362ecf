//! RTL: a graph in SSA form over integers of 1 to 8 bytes, with no instruction set and no calling convention.

mod operands;
mod syntax;

pub use syntax::*;
