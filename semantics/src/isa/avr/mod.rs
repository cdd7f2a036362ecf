//! The avr instruction set.

use std::sync::LazyLock;

use super::{Flow, InstructionSet, Machine, Operand, RegisterName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    Nop,
}

pub static INSTRUCTION_SET: LazyLock<InstructionSet> = LazyLock::new(|| todo!());

pub fn reset(_: &mut Machine, _: &crate::chip::Chip) {
    todo!()
}

pub fn execute<R: RegisterName>(_: &mut Machine, _: Opcode, _: &[Operand<R, u32>; 3]) -> Flow {
    todo!()
}
