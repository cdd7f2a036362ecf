//! Passes that remove branches.

pub mod convert;
pub mod thread;
