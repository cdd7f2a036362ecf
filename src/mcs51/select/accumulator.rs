//! The steps that all of selection is written in.

use takt_semantics::isa::mcs51::A;
use takt_semantics::isa::mcs51::Opcode::{self, *};
use takt_semantics::isa::{Base, Constant, Instruction, Operand, Register};

use crate::backend::select::{Byte, Selector, Test};
use crate::mcs51::registers::accumulator;
use crate::options::Level;

pub fn for_speed(selector: &Selector<'_>) -> bool {
    selector.options.level == Level::Speed
}

/// Turns a byte of an address into a number, if the object has been placed.
pub fn resolve(selector: &Selector<'_>, byte: Byte) -> Byte {
    if let Byte::Constant(constant @ Constant { base: Base::Global(id), .. }) = byte
        && let Some(address) = selector.globals[id].address
    {
        return Byte::number(constant.evaluate(address) as u8);
    }
    byte
}

/// Puts a byte in A.
pub fn fetch(selector: &mut Selector<'_>, byte: Byte) {
    selector.put(A, byte);
}

/// A new register with what A holds.
pub fn keep(selector: &mut Selector<'_>) -> Byte {
    selector.take(A).into()
}

/// `opcode a, byte`, unless that does nothing.
pub fn apply(selector: &mut Selector<'_>, opcode: Opcode, byte: Byte) {
    match (opcode, resolve(selector, byte)) {
        (Anl, Byte::ONES) | (Orl | Xrl, Byte::ZERO) => {}
        (Xrl, Byte::ONES) => alter(selector, Cpl),
        (_, byte) => selector.emit(opcode, [accumulator(), byte.into()]),
    }
}

/// `opcode a`
pub fn alter(selector: &mut Selector<'_>, opcode: Opcode) {
    selector.emit(opcode, [accumulator()]);
}

/// Adds a number to A, and leaves the carry with no meaning.
pub fn advance(selector: &mut Selector<'_>, distance: u8) {
    match distance {
        0 => {}
        1 => alter(selector, Inc),
        0xFF => alter(selector, Dec),
        _ => apply(selector, Add, Byte::number(distance)),
    }
}

/// Passes a register through A in place: `mov a, register; opcode a; mov register, a`.
pub fn rotate_in_place(selector: &mut Selector<'_>, opcode: Opcode, register: Register) {
    fetch(selector, register.into());
    alter(selector, opcode);
    assign(selector, register);
}

/// Sets an existing register to what A holds.
pub fn assign(selector: &mut Selector<'_>, register: impl Into<Register>) {
    selector.emit(Mov, [Operand::Register(register.into()), accumulator()]);
}

/// Runs `body` from 1 to 256 times.
pub fn repeat(selector: &mut Selector<'_>, count: u32, body: impl FnOnce(&mut Selector<'_>)) {
    if count == 1 {
        return body(selector);
    }
    let counter = selector.copy(Byte::number(count as u8));
    selector.repeat(|selector| {
        body(selector);
        Test::new(Instruction::new(Djnz, [Operand::Register(counter), Test::TARGET]), true)
    });
}

pub fn as_bytes(registers: &[Register]) -> Vec<Byte> {
    registers.iter().map(|&register| register.into()).collect()
}
