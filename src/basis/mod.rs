//! What every layer uses. Nothing here imports another part of the compiler.

pub mod clock;
pub mod guard;
pub mod options;
pub mod padding;
pub mod parallel;
pub mod pass;
pub mod peers;
pub mod pieces;
pub mod rules;
pub mod wording;
