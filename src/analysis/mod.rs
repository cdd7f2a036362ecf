//! What can be known about an RTL program without running it. No analysis changes the program.

mod calls;
mod demand;
mod flow;

pub use calls::CallGraph;
pub use demand::{demanded_bits, demanded_bits_given};
pub use flow::{Flow, Loop, LoopId};
