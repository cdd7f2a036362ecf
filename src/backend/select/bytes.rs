//! Values as lists of bytes.

use smallvec::SmallVec;
use takt_semantics::isa::{Constant, Operand, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    /// Always virtual.
    Register(Register),
    /// A number, or one byte of an address.
    Constant(Constant),
}

/// Lowest first.
pub type Bytes = SmallVec<[Byte; 8]>;

impl Byte {
    pub const ZERO: Self = Self::number(0);
    pub const ONES: Self = Self::number(0xFF);

    pub const fn number(value: u8) -> Self {
        Self::Constant(Constant::number(value as i32))
    }

    pub fn as_number(self) -> Option<u8> {
        match self {
            Self::Constant(constant) => constant.as_number().map(|value| value as u8),
            Self::Register(_) => None,
        }
    }

    pub fn as_register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }

    /// The low `width` bytes of a number.
    pub fn split(value: u64, width: usize) -> Bytes {
        value.to_le_bytes().into_iter().take(width).map(Self::number).collect()
    }

    /// The number that the bytes spell, if each is one.
    pub fn join(bytes: &[Self]) -> Option<u64> {
        bytes.iter().rev().try_fold(0, |value, byte| Some(value << 8 | u64::from(byte.as_number()?)))
    }

    /// The constant whose low bytes these are: a number of up to two bytes, or an address.
    pub fn join_constant(bytes: &[Self]) -> Option<Constant> {
        match *bytes {
            [Self::Constant(low), ..] if low.byte == Some(0) => {
                let whole = Constant { byte: None, ..low };
                (0..).zip(bytes).all(|(index, &byte)| byte == whole.select_byte(index).into()).then_some(whole)
            }
            _ => Some(Constant::number(u16::try_from(Self::join(bytes)?).ok()?.into())),
        }
    }
}

impl From<Register> for Byte {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Constant> for Byte {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

impl From<Byte> for Operand<Register, Constant> {
    fn from(byte: Byte) -> Self {
        match byte {
            Byte::Register(register) => Self::Register(register),
            Byte::Constant(constant) => Self::Immediate(constant),
        }
    }
}

/// Without the constant zeros on top, but at least one byte.
pub fn without_zeros(bytes: &[Byte]) -> &[Byte] {
    &bytes[..bytes.iter().rposition(|&byte| byte != Byte::ZERO).unwrap_or(0) + 1]
}

/// Cut or zero-extended to `width`.
pub fn resized(bytes: &[Byte], width: usize) -> Bytes {
    bytes.iter().copied().chain(std::iter::repeat(Byte::ZERO)).take(width).collect()
}

/// The part of a mask that falls in one byte.
pub fn bits_in(mask: u64, index: usize) -> u8 {
    mask.to_le_bytes()[index]
}
