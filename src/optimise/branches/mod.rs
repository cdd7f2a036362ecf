//! Passes that remove branches.

pub mod convert;
pub mod tables;
pub mod tails;
pub mod thread;
