//! Passes that decide where, and in which order, work is done. None changes what is computed.

pub mod addresses;
pub mod distribute;
pub mod hoist;
pub mod schedule;
pub mod sink;
