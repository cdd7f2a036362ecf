//! The shape of an instruction set's table.

use std::sync::OnceLock;

use super::{Instruction, Opcode, Operand, Physical, RegisterName, RegisterSet, avr, mcs51};
use crate::chip::Family;

pub struct InstructionSet {
    /// In the order of the opcodes.
    pub definitions: Vec<Definition>,
    /// The bytes in the smallest instruction. Longer ones are several such units, each little-endian.
    pub unit: usize,
    pub register_name: fn(Physical) -> String,
    /// Where `main`'s result is when the program stops: low byte, high byte.
    pub exit_value: [Physical; 2],
    /// Holds the function pointer during an indirect call.
    pub call_pointer: [Physical; 2],
    /// Holds the index at a jump table, which may destroy it, `table_scratch` and the flags.
    pub table_index: Physical,
    pub table_scratch: Vec<Physical>,
    /// The definition and form for each value of an instruction's first unit; filled on first use.
    pub decoder: OnceLock<Vec<Option<(u8, u8)>>>,
}

impl InstructionSet {
    /// The registers that a jump table may destroy.
    pub fn table_registers(&self) -> RegisterSet {
        self.table_scratch.iter().copied().chain([self.table_index]).collect()
    }
}

impl Family {
    #[inline]
    pub fn instruction_set(self) -> &'static InstructionSet {
        match self {
            Self::Avr => &avr::INSTRUCTION_SET,
            Self::Mcs51 => &mcs51::INSTRUCTION_SET,
        }
    }
}

/// For a memory operand the role is that of the memory; the register that points to it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// Replaces every bit.
    Write,
    Modify,
}

impl Role {
    #[inline]
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    #[inline]
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// What an instruction does beyond its operands' roles and its flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The first operand gets the second's value, and nothing else changes.
    Copy,
    /// Reads memory through a pointer pair.
    Load,
    /// Writes memory through a pointer pair.
    Store,
    /// Uses the stack, or changes the processor's mode.
    Other,
    /// Goes to its `Target`, or if it has none, to an address in registers.
    Jump,
    /// Goes to its `Target`, or on.
    Branch,
    /// Passes over the next instruction, or not.
    Skip,
    /// As `Jump`, after pushing the return address.
    Call,
    Return,
}

/// One opcode's row of the table.
pub struct Definition {
    pub opcode: Opcode,
    pub roles: Vec<Role>,
    /// Registers that no operand names.
    pub implied: Vec<(Physical, Role)>,
    /// Masks over the status register. A flag that is sometimes kept is both read and written.
    pub flags_read: u8,
    pub flags_written: u8,
    pub effect: Effect,
    /// The assembler takes the first that fits.
    pub forms: Vec<Form>,
}

/// One encoding.
pub struct Form {
    /// As the manual writes it, with braces around each operand: `ldd {Rd}, {Y}+{q}`.
    pub syntax: &'static str,
    pub fields: Vec<Field>,
    pub bytes: usize,
    /// The fixed bits and their values, in the instruction read as one number with its first unit highest.
    pub(super) mask: u32,
    pub(super) bits: u32,
    /// The bits that hold each operand.
    pub(super) holes: [u32; 3],
    /// Bits that hold the first operand again. Such a form is an alias, and is never decoded.
    pub(super) echo: u32,
}

/// How an operand becomes bits. The number of bits in the pattern sets the range; with none, there is one choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Registers from this one up.
    Register(Physical),
    /// Pairs from the one with this low byte up.
    Pair(Physical),
    /// `Indirect` through registers from this one up.
    Indirect(Physical),
    Immediate,
    /// An `Address`, less this base.
    Address(u32),
    /// An 8051 direct address: an `Address` or any `Register`, R0 to R7 by their addresses in bank 0.
    Direct,
    /// An 8051 bit address: a `RegisterBit` or an `AddressBit`.
    Bit,
    Target(Reach),
}

/// Targets are counted in units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Signed, from the next instruction.
    Relative,
    /// The high bits are those of the next instruction's address.
    Page,
    Absolute,
}

/// Starts a row: `define(Add, [Modify, Read]).flags(0, ARITHMETIC).form("add {Rd}, {Rr}", "0000 11ba aaaa bbbb", ..)`.
pub fn define<const N: usize>(opcode: impl Into<Opcode>, roles: [Role; N]) -> Definition {
    Definition {
        opcode: opcode.into(),
        roles: roles.into(),
        implied: Vec::new(),
        flags_read: 0,
        flags_written: 0,
        effect: Effect::None,
        forms: Vec::new(),
    }
}

impl Definition {
    pub fn flags(self, flags_read: u8, flags_written: u8) -> Self {
        Self { flags_read, flags_written, ..self }
    }

    pub fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn implies(mut self, register: Physical, role: Role) -> Self {
        self.implied.push((register, role));
        self
    }

    /// In `pattern`, `a`, `b` and `c` are the bits of the three operands, highest first, and `A` repeats `a`.
    pub fn form<const N: usize>(mut self, syntax: &'static str, pattern: &str, fields: [Field; N]) -> Self {
        let symbols = || pattern.chars().filter(|symbol| *symbol != ' ');
        let positions = |wanted: char| symbols().fold(0, |bits, symbol| bits << 1 | u32::from(symbol == wanted));
        self.forms.push(Form {
            syntax,
            fields: fields.into(),
            bytes: symbols().count() / 8,
            mask: positions('0') | positions('1'),
            bits: positions('1'),
            holes: ['a', 'b', 'c'].map(positions),
            echo: positions('A'),
        });
        self
    }
}

impl Form {
    /// The syntax without its braces, by which timing rules know the form: `add a, Rn`.
    pub fn name(&self) -> String {
        self.syntax.replace(['{', '}'], "")
    }

    pub fn is_alias(&self) -> bool {
        self.echo != 0
    }

    pub fn is_relative(&self) -> bool {
        self.fields.contains(&Field::Target(Reach::Relative))
    }

    pub fn is_fixed(&self, position: usize) -> bool {
        self.holes[position] == 0
    }

    /// The bits for `register` as the operand at `position`, if it can be one. A pair goes by its low byte.
    #[inline]
    pub(super) fn register_bits(&self, position: usize, Physical(number): Physical) -> Option<u32> {
        let bits = match self.fields[position] {
            Field::Register(first) | Field::Indirect(first) => number.checked_sub(first.0)?,
            Field::Pair(first) => number.checked_sub(first.0).filter(|distance| distance % 2 == 0)? / 2,
            Field::Direct => number % Physical::BANK,
            Field::Bit => match number {
                0x20..0x30 => (number - 0x20) * 8,
                0x80..0x100 if number % 8 == 0 => number,
                _ => return None,
            },
            Field::Immediate | Field::Address(_) | Field::Target(_) => return None,
        };
        Some(u32::from(bits)).filter(|bits| bits >> self.holes[position].count_ones() == 0)
    }

    /// The registers that can be the operand at `position`; for a pair, its low byte.
    pub fn registers(&self, position: usize) -> RegisterSet {
        (0..Physical::COUNT as u16).map(Physical).filter(|&name| self.register_bits(position, name).is_some()).collect()
    }

    /// Whether the immediate or address at `position` can be this number.
    pub fn holds(&self, position: usize, number: u32) -> bool {
        let base = if let Field::Address(base) = self.fields[position] { base } else { 0 };
        number.checked_sub(base).is_some_and(|bits| bits >> self.holes[position].count_ones() == 0)
    }

    /// Whether the operands are of the right kinds, and the physical registers among them in range.
    /// Constants are not looked at.
    #[inline]
    pub fn admits<R: RegisterName, K: Copy>(&self, instruction: &Instruction<R, K>) -> bool {
        instruction.operands.iter().enumerate().all(|(position, &operand)| {
            let fits = |name: R| name.as_physical().is_none_or(|name| self.register_bits(position, name).is_some());
            match (self.fields.get(position), operand) {
                (Some(Field::Register(_) | Field::Direct), Operand::Register(name))
                | (Some(Field::Indirect(_)), Operand::Indirect(name))
                | (Some(Field::Bit), Operand::RegisterBit(name, 0..8)) => fits(name),
                (Some(Field::Pair(_)), Operand::Pair(low, high)) => {
                    let physical = low.as_physical().zip(high.as_physical());
                    fits(low) && physical.is_none_or(|(low, high)| high.0 == low.0 + 1)
                }
                (None, Operand::None)
                | (Some(Field::Immediate), Operand::Immediate(_))
                | (Some(Field::Address(_) | Field::Direct), Operand::Address(_))
                | (Some(Field::Bit), Operand::AddressBit(_, 0..8))
                | (Some(Field::Target(_)), Operand::Target(_)) => true,
                _ => false,
            }
        })
    }
}

impl<R: RegisterName, K: Copy> Instruction<R, K> {
    /// The first form that admits the operands. With physical registers, it is the one that the assembler uses.
    pub fn form(&self) -> Option<&'static Form> {
        self.opcode.definition().forms.iter().find(|form| form.admits(self))
    }
}
