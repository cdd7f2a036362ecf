//! The 8051 target.
