//! The map of internal RAM, and short names for operands.
//!
//! | Addresses | Hold |
//! |---|---|
//! | 0x00 to 0x07 | R0 to R7 |
//! | 0x08, 0x09 | the pointer of the stack in external RAM |
//! | 0x0A to 0x15 | parameters and results; otherwise free for the allocator |
//! | up to the first object | the allocator's bytes |
//! | then | objects, those with constant addresses first |
//! | from 0x80 or the last object | the hardware stack |

use std::ops::Range;

use takt_semantics::isa::mcs51::{A, DPH, DPL};
use takt_semantics::isa::{Constant, Operand, Physical, RegisterName};

/// Low byte, high byte. It points at the lowest byte in use.
pub const EXTERNAL_STACK: [Physical; 2] = [Physical(0x08), Physical(0x09)];
pub const ARGUMENT_BYTES: Range<u16> = 0x0A..0x16;
/// Direct addresses from here up name special function registers, not RAM.
pub const DIRECT_END: u32 = 0x80;
pub const BIT_ADDRESSABLE: Range<u16> = 0x20..0x30;
pub const PAGE: u32 = 0x100;

pub fn named<R: RegisterName>(register: Physical) -> Operand<R, Constant> {
    Operand::Register(register.into())
}

pub fn accumulator<R: RegisterName>() -> Operand<R, Constant> {
    named(A)
}

pub fn accumulator_bit<R: RegisterName>(bit: u8) -> Operand<R, Constant> {
    Operand::RegisterBit(A.into(), bit)
}

pub fn data_pointer<R: RegisterName>() -> Operand<R, Constant> {
    Operand::Pair(DPL.into(), DPH.into())
}

pub fn immediate<R>(value: u8) -> Operand<R, Constant> {
    Operand::Immediate(value.into())
}

/// Whether the allocator could hand the register out.
pub fn is_allocatable(Physical(number): Physical) -> bool {
    number >= Physical::BANK || number >= ARGUMENT_BYTES.start && u32::from(number) < DIRECT_END
}

/// Whether the bits of the byte at a direct address have addresses of their own.
pub fn has_bits(address: u32) -> bool {
    BIT_ADDRESSABLE.contains(&(address as u16)) || address >= DIRECT_END && address.is_multiple_of(8)
}
