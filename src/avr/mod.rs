//! The AVR back end.
//!
//! r2 always holds zero, because `mul` would destroy the usual r1. Every other register is the allocator's, so a
//! product can be used where `mul` leaves it.

mod convention;
mod emit;
mod registers;
mod select;
mod start_up;

use takt_semantics::isa::Physical;
use takt_semantics::{asm, ertl, ltl, rtl};

use crate::backend::Target;
use crate::options::Options;
use crate::pass::Pass;

pub struct Avr;

const ZERO: Physical = Physical(2);

/// The largest displacement of `ldd` and `std`, and the largest constant of `adiw` and `sbiw`.
const MAX_DISPLACEMENT: i32 = 63;

impl Target for Avr {
    fn rtl_passes(&self, _: &Options) -> Vec<Pass<rtl::Program>> {
        Vec::new()
    }

    fn ertl_passes(&self, _: &Options) -> Vec<Pass<ertl::Program>> {
        Vec::new()
    }

    fn ltl_passes(&self, _: &Options) -> Vec<Pass<ltl::Program>> {
        Vec::new()
    }

    fn asm_passes(&self, _: &Options) -> Vec<Pass<asm::Program>> {
        Vec::new()
    }
}
