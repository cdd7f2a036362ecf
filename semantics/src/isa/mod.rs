//! The two instruction sets. Each is one table and one `execute`; everything else reads those.

pub mod avr;
mod definition;
mod encoding;
mod instruction;
mod machine;
pub mod mcs51;
mod register;
mod state;
#[cfg(test)]
mod tests;
pub mod timing;

pub use definition::{Definition, Effect, Field, Form, InstructionSet, Reach, Role, define};
pub use encoding::{Decoded, Encoded};
pub use instruction::{Anchor, Base, Constant, Instruction, Opcode, Operand};
pub use machine::{Flow, Machine, Watch};
pub use register::{Physical, Register, RegisterName, RegisterSet};
pub use state::{Control, State, Word};
