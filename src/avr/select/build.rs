//! Short ways to emit instructions, and to keep the cheapest of several sequences.

use takt_semantics::graph::Action;
use takt_semantics::isa::avr::Opcode::{self, *};
use takt_semantics::isa::{self, Constant, Instruction, Operand, Physical, Register, RegisterName};
use takt_semantics::rtl;

use crate::avr::ZERO;
use crate::avr::rules::Rule;
use crate::backend::select::{Byte, Bytes, Selector, Test};
use crate::options::Level;

/// Where every multiplication leaves its result.
pub const PRODUCT: [Register; 2] = [Register::physical(Physical(0)), Register::physical(Physical(1))];

/// One way to compute a result. It emits straight-line code, or declines with `None`.
pub type Way<'a> = (Rule, &'a dyn Fn(&mut Selector<'_>) -> Option<Bytes>);

pub trait Build {
    fn one(&mut self, opcode: Opcode, register: Register);

    fn two(&mut self, opcode: Opcode, first: Register, second: Register);

    fn immediate(&mut self, opcode: Opcode, register: Register, value: impl Into<Constant>);

    /// A register that holds the byte, for reading only. It changes no flag.
    fn readable(&mut self, byte: Byte) -> Register;

    /// New registers that hold the bytes, and may be changed.
    fn copies(&mut self, bytes: &[Byte]) -> Vec<Register>;

    /// `first` on the first register, then `rest` on each of the others.
    fn chain<'a>(&mut self, first: Opcode, rest: Opcode, registers: impl IntoIterator<Item = &'a Register>);

    /// A loop whose body runs `count` times, from 1 to 65,535. It keeps the carry if `count` is at most 256.
    fn times(&mut self, count: u32, body: impl FnOnce(&mut Self));

    /// Emits the way that is best at this level. One of them must not decline.
    fn cheapest(&mut self, ways: &[Way<'_>]) -> Bytes;

    fn is_for_speed(&self) -> bool;

    /// Whether one of the last few instructions of this RTL block defines the operand.
    fn is_recent(&self, operand: rtl::Operand) -> bool;
}

impl Build for Selector<'_> {
    fn one(&mut self, opcode: Opcode, register: Register) {
        self.emit(opcode, [Operand::Register(register)]);
    }

    fn two(&mut self, opcode: Opcode, first: Register, second: Register) {
        self.emit(opcode, [Operand::Register(first), Operand::Register(second)]);
    }

    fn immediate(&mut self, opcode: Opcode, register: Register, value: impl Into<Constant>) {
        self.emit(opcode, [Operand::Register(register), Operand::Immediate(value.into())]);
    }

    fn readable(&mut self, byte: Byte) -> Register {
        if byte == Byte::ZERO { ZERO.into() } else { self.in_register(byte) }
    }

    fn copies(&mut self, bytes: &[Byte]) -> Vec<Register> {
        bytes.iter().map(|&byte| self.copy(byte)).collect()
    }

    fn chain<'a>(&mut self, first: Opcode, rest: Opcode, registers: impl IntoIterator<Item = &'a Register>) {
        for (index, &register) in registers.into_iter().enumerate() {
            self.one(if index == 0 { first } else { rest }, register);
        }
    }

    fn times(&mut self, count: u32, body: impl FnOnce(&mut Self)) {
        let counter: Vec<Register> = (0..if count <= 256 { 1 } else { 2 }).map(|_| self.fresh()).collect();
        // The cost checker must see the count, and knows nothing of the zero register.
        counter.iter().zip(count.to_le_bytes()).for_each(|(&register, byte)| self.immediate(Ldi, register, byte));
        self.repeat(|selector| {
            body(selector);
            match counter[..] {
                [low, high] => selector.emit(Sbiw, [Operand::Pair(low, high), Operand::Immediate(1.into())]),
                _ => selector.one(Dec, counter[0]),
            }
            flag_test(Brne)
        });
    }

    fn cheapest(&mut self, ways: &[Way<'_>]) -> Bytes {
        let (start, is_for_speed) = (self.statements().len(), self.is_for_speed());
        let attempts = ways.iter().filter_map(|&(rule, way)| {
            let result = way(self);
            let code = self.statements().split_off(start);
            Some((rule, result?, code))
        });
        let best = attempts.min_by_key(|(.., code)| {
            let costs = code.iter().map(|statement| match &statement.action {
                Action::Execute(instruction, _) => cost(instruction, is_for_speed),
                _ => 0,
            });
            costs.sum::<u32>()
        });
        let (rule, result, code) = best.expect("one way always applies");
        self.statements().extend(code);
        rule.gives(result)
    }

    fn is_for_speed(&self) -> bool {
        self.options.level == Level::Speed
    }

    fn is_recent(&self, operand: rtl::Operand) -> bool {
        const FEW: usize = 12;
        let instructions = &self.function.blocks[self.block].instructions;
        let earlier = instructions[..instructions.len() - self.upcoming.len()].iter().rev().take(FEW);
        earlier.flat_map(|instruction| instruction.operation.results()).any(|&result| operand == result.into())
    }
}

/// A weight for what the arithmetic instructions cost. The allocator removes many copies between virtual registers,
/// and joins others into a `movw`.
fn cost(instruction: &Instruction<Register>, is_for_speed: bool) -> u32 {
    let is_product = matches!(instruction.opcode, isa::Opcode::Avr(Mul | Muls | Mulsu));
    match instruction.as_copy() {
        Some((_, source)) if source.as_physical().is_none() => 3,
        Some((_, source)) if PRODUCT.contains(&source) => 7,
        _ if is_product && is_for_speed => 19,
        _ if is_product => 16,
        _ => 10,
    }
}

/// Holds when the branch is taken.
pub fn flag_test(branch: Opcode) -> Test {
    Test::new(Instruction::new(branch, [Test::TARGET]), true)
}

/// Holds when the instruction skips.
pub fn bit_test(skip: Opcode, register: Register, bit: u8) -> Test {
    Test::new(Instruction::new(skip, [Operand::Register(register), Operand::Immediate(bit.into())]), true)
}

pub fn as_bytes(registers: &[Register]) -> Bytes {
    registers.iter().copied().map(Byte::from).collect()
}
