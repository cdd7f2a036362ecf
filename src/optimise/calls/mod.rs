//! Passes that change calls and what they pass.

pub mod fold;
pub mod inline;
pub mod share;
pub mod signatures;
pub mod specialise;
pub mod tail;

use takt_semantics::rtl::{Base, Function, Operand};

use super::context::Context;
use super::loops::idioms;
use super::memory::slots;
use super::simplify;

/// An argument that means the same in the callee as in the caller.
fn is_portable_constant(operand: Operand) -> bool {
    matches!(operand, Operand::Constant(..) | Operand::Address { base: Base::Global(_) | Base::Function(_), .. })
}

/// What follows a change that gives a function new code or new constants, so that its size can be judged.
fn settle(function: &mut Function, context: &mut Context) {
    simplify::function(function, context);
    if idioms::recognise(function, context) {
        simplify::function(function, context);
    }
    if slots::split(function, context) {
        simplify::function(function, context);
    }
}
