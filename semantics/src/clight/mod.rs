//! Clight: typed C with pure expressions, explicit casts and structured control.

mod check;
mod control;
mod interpreter;
mod printer;
mod syntax;
mod traversal;

pub use syntax::*;
pub use traversal::{Child, ChildMut, for_each_statement};

use crate::chip::Chip;
use crate::data::Addresses;
use crate::trace::{Execution, Malformed, Stage};

impl Stage for Program {
    fn check(&self, chip: &Chip) -> Result<(), Malformed> {
        check::program(self, chip)
    }

    fn start<'a>(&'a self, chip: &'a Chip, addresses: &'a Addresses) -> Box<dyn Execution + 'a> {
        Box::new(interpreter::Interpreter::new(self, chip, addresses))
    }
}
