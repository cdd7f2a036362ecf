//! Assembly: the whole of flash as one list, with symbolic addresses.

mod syntax;

pub use syntax::*;
