//! Assembly: the whole of flash as one list, with symbolic addresses.

mod check;
mod interpret;
mod notes;
mod print;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use check::{check_instruction, check_marks};
pub(crate) use print::{Names, list, watch_suffix};
pub use syntax::*;

use crate::chip::Chip;
use crate::data::Addresses;
use crate::trace::{Execution, Malformed, Stage};

impl Stage for Program {
    fn check(&self, chip: &Chip) -> Result<(), Malformed> {
        check::check(self, chip)
    }

    fn start<'a>(&'a self, chip: &'a Chip, addresses: &'a Addresses) -> Box<dyn Execution + 'a> {
        Box::new(interpret::Interpreter::new(self, chip, addresses))
    }
}
