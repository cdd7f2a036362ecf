//! From RTL to the image: what the two targets share.

pub mod assembly;
pub mod calls;
pub mod frames;
pub mod layout;
pub mod select;
mod target;

pub use select::select;
pub use target::{Allocate, Code, Emit, Registers, Select, Signature, Target};

use takt_semantics::chip::Family;

pub fn target(family: Family) -> &'static dyn Target {
    match family {
        Family::Avr => todo!(),

        Family::Mcs51 => todo!(),
    }
}
