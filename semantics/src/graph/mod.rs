//! What ERTL and LTL share: graphs of the target's instructions, over any kind of register.

mod syntax;

pub use syntax::*;
