//! Instructions, over any kind of register and of constant.

use std::fmt;

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use super::{Definition, Effect, Field, Physical, RegisterName, Role, avr, mcs51};
use crate::chip::Family;
use crate::data::{FunctionId, GlobalId, Symbol};

/// A meaning. The operands choose among its encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    Avr(avr::Opcode),
    Mcs51(mcs51::Opcode),
}

impl From<avr::Opcode> for Opcode {
    fn from(opcode: avr::Opcode) -> Self {
        Self::Avr(opcode)
    }
}

impl From<mcs51::Opcode> for Opcode {
    fn from(opcode: mcs51::Opcode) -> Self {
        Self::Mcs51(opcode)
    }
}

impl Opcode {
    #[inline]
    pub fn family(self) -> Family {
        match self {
            Self::Avr(_) => Family::Avr,
            Self::Mcs51(_) => Family::Mcs51,
        }
    }

    /// Its position in its family's table.
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::Avr(opcode) => opcode as usize,
            Self::Mcs51(opcode) => opcode as usize,
        }
    }

    #[inline]
    pub fn definition(self) -> &'static Definition {
        &self.family().instruction_set().definitions[self.index()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand<R, K> {
    /// Fills the unused positions.
    None,
    Register(R),
    /// Low byte, high byte. On the chip they are neighbours, and the low one is even.
    Pair(R, R),
    Immediate(K),
    /// The byte at an AVR data address (for `in` and `sbi` too), or at an 8051 direct address.
    Address(K),
    /// The byte of the 8051's internal RAM that a register points to.
    Indirect(R),
    /// A bit of a bit-addressable 8051 register, such as A.
    RegisterBit(R, u8),
    /// A bit of the byte at a bit-addressable direct address.
    AddressBit(K, u8),
    /// The byte address that a jump or call goes to.
    Target(K),
}

impl<R: Copy, K: Copy> Operand<R, K> {
    pub fn map<S, L>(self, mut register: impl FnMut(R) -> S, mut constant: impl FnMut(K) -> L) -> Operand<S, L> {
        match self {
            Self::None => Operand::None,
            Self::Register(name) => Operand::Register(register(name)),
            Self::Pair(low, high) => Operand::Pair(register(low), register(high)),
            Self::Immediate(value) => Operand::Immediate(constant(value)),
            Self::Address(value) => Operand::Address(constant(value)),
            Self::Indirect(name) => Operand::Indirect(register(name)),
            Self::RegisterBit(name, bit) => Operand::RegisterBit(register(name), bit),
            Self::AddressBit(value, bit) => Operand::AddressBit(constant(value), bit),
            Self::Target(value) => Operand::Target(constant(value)),
        }
    }

    #[inline]
    pub fn registers(self) -> impl Iterator<Item = R> {
        let (mut first, mut second) = match self {
            Self::Register(name) | Self::Indirect(name) | Self::RegisterBit(name, _) => (Some(name), None),
            Self::Pair(low, high) => (Some(low), Some(high)),
            Self::None | Self::Immediate(_) | Self::Address(_) | Self::AddressBit(..) | Self::Target(_) => (None, None),
        };
        std::iter::from_fn(move || std::mem::replace(&mut first, second.take()))
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::Address(_) | Self::Indirect(_) | Self::AddressBit(..))
    }

    /// What an operand in this role does to the registers that it names.
    #[inline]
    pub fn register_role(self, role: Role) -> Role {
        if matches!(self, Self::Indirect(_)) { Role::Read } else { role }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction<R = Physical, K = Constant> {
    pub opcode: Opcode,
    pub operands: [Operand<R, K>; 3],
}

impl<R: RegisterName, K: Copy> Instruction<R, K> {
    pub fn new<const N: usize>(opcode: impl Into<Opcode>, given: [Operand<R, K>; N]) -> Self {
        let mut operands = [Operand::None; 3];
        operands[..N].copy_from_slice(&given);
        Self { opcode: opcode.into(), operands }
    }

    pub fn map<S, L>(&self, mut register: impl FnMut(R) -> S, mut constant: impl FnMut(K) -> L) -> Instruction<S, L> {
        let operands = self.operands.map(|operand| operand.map(&mut register, &mut constant));
        Instruction { opcode: self.opcode, operands }
    }

    /// The 8051's instruction as it must be written while a register bank is selected: where it names one of R0 to R7
    /// by its address, that address is in the bank.
    pub fn in_bank(mut self, bank: u8) -> Self {
        let fields = self.form().map_or(&[][..], |form| &form.fields);
        for (operand, field) in self.operands.iter_mut().zip(fields) {
            if let (Operand::Register(name), Field::Direct) = (operand, field)
                && let Some(Physical(number @ Physical::BANK..)) = name.as_physical()
            {
                *name = Physical(8 * u16::from(bank) + number - Physical::BANK).into();
            }
        }
        self
    }

    /// Each operand with what the instruction does to it.
    pub fn roles(&self) -> impl Iterator<Item = (Operand<R, K>, Role)> + use<R, K> {
        self.operands.into_iter().zip(self.opcode.definition().roles.iter().copied())
    }

    /// Every register that it reads or writes, named or implied. Flags are in the definition.
    #[inline]
    pub fn accesses(&self) -> SmallVec<[(R, Role); 6]> {
        let mut accesses = SmallVec::new();
        self.each_access(|register, role| accesses.push((register, role)));
        accesses
    }

    /// Visits the same, which is faster.
    #[inline]
    pub fn each_access(&self, mut visit: impl FnMut(R, Role)) {
        let definition = self.opcode.definition();
        for (operand, &role) in self.operands.iter().zip(&definition.roles) {
            for register in operand.registers() {
                visit(register, operand.register_role(role));
            }
        }
        definition.implied.iter().for_each(|&(register, role)| visit(register.into(), role));
    }

    pub fn reads_memory(&self) -> bool {
        matches!(self.opcode.definition().effect, Effect::Load | Effect::Other)
            || self.roles().any(|(operand, role)| operand.is_memory() && role.reads())
    }

    /// Whether it does more than set registers and flags.
    pub fn has_side_effect(&self) -> bool {
        !matches!(self.opcode.definition().effect, Effect::None | Effect::Copy | Effect::Load)
            || self.roles().any(|(operand, role)| operand.is_memory() && role.writes())
    }

    /// The target and source of a move from one register to another.
    pub fn as_copy(&self) -> Option<(R, R)> {
        match self.operands {
            [Operand::Register(target), Operand::Register(source), _]
                if self.opcode.definition().effect == Effect::Copy =>
            {
                Some((target, source))
            }
            _ => None,
        }
    }

    pub fn target(&self) -> Option<K> {
        self.operands
            .iter()
            .find_map(|operand| if let Operand::Target(target) = *operand { Some(target) } else { None })
    }

    /// The same instruction with another `Target` operand, if it has one.
    pub fn with_target(mut self, target: K) -> Self {
        for operand in &mut self.operands {
            if let Operand::Target(old) = operand {
                *old = target;
            }
        }
        self
    }
}

/// A local label of the assembly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Anchor(u32);
entity_impl!(Anchor, ".L");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Base {
    Zero,
    Global(GlobalId),
    Function(FunctionId),
    /// Only in assembly.
    Anchor(Anchor),
}

/// A number that may be known only in the image: `base + offset`, then negated, then cut to one byte.
/// In a `Target` operand the base is a byte address. Elsewhere it is a pointer's value, which for code on AVR counts
/// words, and whose third byte on the 8051 is the tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constant {
    pub base: Base,
    pub offset: i32,
    pub negated: bool,
    pub byte: Option<u8>,
}

impl Constant {
    pub const fn new(base: Base, offset: i32) -> Self {
        Self { base, offset, negated: false, byte: None }
    }

    pub const fn number(value: i32) -> Self {
        Self::new(Base::Zero, value)
    }

    /// One byte of this whole constant, counting from the lowest.
    pub fn select_byte(self, index: u8) -> Self {
        let selected = Self { byte: Some(index), ..self };
        selected.as_number().map_or(selected, |value| Self::number(value.cast_signed()))
    }

    pub fn as_number(self) -> Option<u32> {
        (self.base == Base::Zero).then(|| self.evaluate(0))
    }

    /// Its value, given the base's.
    pub fn evaluate(self, base: u32) -> u32 {
        let sum = base.wrapping_add_signed(self.offset);
        let low = if self.negated { sum.wrapping_neg() } else { sum };
        match (self.byte, self.base) {
            (Some(2), Base::Global(_)) => base >> 16,
            (Some(index), _) => low >> (8 * index) & 0xFF,
            (None, Base::Global(_)) => low & 0xFFFF,
            (None, _) => low,
        }
    }
}

impl From<u8> for Constant {
    fn from(value: u8) -> Self {
        Self::number(value.into())
    }
}

impl From<Symbol> for Base {
    fn from(symbol: Symbol) -> Self {
        match symbol {
            Symbol::Global(id) => Self::Global(id),
            Symbol::Function(id) => Self::Function(id),
        }
    }
}

impl<R: RegisterName, K: Copy> Instruction<R, K> {
    /// Prints it in the assembler's syntax; `show` spells a constant.
    pub fn display<'a>(&'a self, show: impl Fn(K) -> String + 'a) -> impl fmt::Display + 'a {
        let name = |register: R| match register.as_physical() {
            Some(physical) => (self.opcode.family().instruction_set().register_name)(physical),
            None => format!("%{}", register.index() - Physical::COUNT),
        };
        let operand = move |operand: Operand<R, K>| match (operand, self.opcode.family()) {
            (Operand::None, _) => String::new(),
            (Operand::Register(register), _) => name(register),
            (Operand::Pair(low, high), _) => format!("{}:{}", name(high), name(low)),
            (Operand::Immediate(value), Family::Mcs51) => format!("#{}", show(value)),
            (Operand::Immediate(value) | Operand::Address(value) | Operand::Target(value), _) => show(value),
            (Operand::Indirect(register), _) => format!("@{}", name(register)),
            (Operand::RegisterBit(register, bit), _) => format!("{}.{bit}", name(register)),
            (Operand::AddressBit(value, bit), _) => format!("{}.{bit}", show(value)),
        };
        fmt::from_fn(move |f| {
            let forms = &self.opcode.definition().forms;
            let form = forms.iter().find(|form| form.admits(self)).unwrap_or(&forms[0]);
            let mut operands = self.operands.into_iter();
            for (index, piece) in form.syntax.split(['{', '}']).enumerate() {
                match (index % 2 == 1).then(|| operands.next()).flatten() {
                    // A form that has just one choice of pair spells it, as in `X` and `dptr`.
                    Some(Operand::Pair(low, _)) if low.as_physical().is_some() && form.is_fixed(index / 2) => {
                        f.write_str(piece)?;
                    }
                    Some(next) => f.write_str(&operand(next))?,
                    None => f.write_str(piece)?,
                }
            }
            Ok(())
        })
    }
}
