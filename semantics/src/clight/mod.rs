//! Clight: typed C with pure expressions, explicit casts and structured control.

mod syntax;

pub use syntax::*;
