//! ERTL: the target's instructions on virtual byte registers, with the calling convention explicit.

mod check;

use std::fmt;

use crate::graph::{self, FrameStatement};
use crate::isa::Register;

pub type Program = graph::Program<Register, Frame>;
pub type Function = graph::Function<Register, Frame>;
pub type Block = graph::Block<Register, Frame>;
pub type Statement = graph::Statement<Register, Frame>;

/// The part of a frame whose size only allocation knows. Each function begins with `New`, and each return follows a
/// `Delete`. Room for a reentrant function's slots is made by ordinary instructions between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Saves the registers that the convention preserves.
    New,
    /// Restores them.
    Delete,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::New => "new frame",
            Self::Delete => "delete frame",
        })
    }
}

impl FrameStatement<Register> for Frame {
    fn restores(self) -> bool {
        self == Self::Delete
    }

    fn check(function: &Function) -> Result<(), String> {
        check::frames(function)?;
        check::definitions(function)
    }
}
