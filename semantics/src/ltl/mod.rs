//! LTL: the target's instructions on physical registers. Frames are made by ordinary instructions.

use std::convert::Infallible;

use crate::graph::{self, FrameStatement};
use crate::isa::Physical;

pub type Program = graph::Program<Physical, Infallible>;
pub type Function = graph::Function<Physical, Infallible>;
pub type Block = graph::Block<Physical, Infallible>;
pub type Statement = graph::Statement<Physical, Infallible>;

impl FrameStatement<Physical> for Infallible {
    fn restores(self) -> bool {
        match self {}
    }

    /// Its types already rule out virtual registers and statements about frames.
    fn check(_: &Function) -> Result<(), String> {
        Ok(())
    }
}
