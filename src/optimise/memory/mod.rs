//! Passes that turn memory into values, and remove loads and stores.

pub mod dead_stores;
pub mod forward;
pub mod globals;
mod pieces;
mod place;
pub mod promote;
pub mod slots;

pub use place::Span;
