//! LTL: the target's instructions on physical registers. Frames are made by ordinary instructions.

use std::convert::Infallible;

use crate::graph;
use crate::isa::Physical;

pub type Program = graph::Program<Physical, Infallible>;
pub type Function = graph::Function<Physical, Infallible>;
pub type Block = graph::Block<Physical, Infallible>;
pub type Statement = graph::Statement<Physical, Infallible>;
