//! Passes that remove branches, or move work across them.

pub mod convert;
pub mod hoist;
pub mod sink;
pub mod thread;
