//! The jumps, calls, tables and padding that linearisation asks for.

use takt_semantics::data::FunctionId;
use takt_semantics::isa::avr::Opcode::{self, *};
use takt_semantics::isa::avr::Z;
use takt_semantics::isa::{Anchor, Base, Constant, Instruction, Operand, Physical};

use super::{Avr, start_up};
use crate::backend::Emit;
use crate::backend::assembly::{Assembly, at};
use crate::backend::layout::Region;
use crate::options::Options;

const OPPOSITES: [(Opcode, Opcode); 10] = [
    (Brcs, Brcc),
    (Breq, Brne),
    (Brmi, Brpl),
    (Brvs, Brvc),
    (Brlt, Brge),
    (Brhs, Brhc),
    (Brts, Brtc),
    (Brie, Brid),
    (Sbrc, Sbrs),
    (Sbic, Sbis),
];

impl Emit for Avr {
    fn jump(&self, target: Constant) -> Instruction {
        Instruction::new(Rjmp, [Operand::Target(target)])
    }

    fn call(&self, target: Constant) -> Instruction {
        Instruction::new(Rcall, [Operand::Target(target)])
    }

    fn widen(&self, instruction: &Instruction) -> Option<Instruction> {
        replaced(instruction, [(Rjmp, Jmp), (Rcall, Call)])
    }

    fn invert(&self, test: &Instruction) -> Option<Instruction> {
        replaced(test, OPPOSITES.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]))
    }

    fn leave(&self) -> Instruction {
        Instruction::new(Ret, [])
    }

    fn call_indirect(&self, assembly: &mut Assembly, _: Anchor, targets: &[FunctionId]) {
        assembly.emit(Instruction::new(Icall, [])).targets = targets.iter().copied().map(Base::Function).collect();
    }

    fn dispatch(&self, assembly: &mut Assembly, entries: usize, table: Anchor, otherwise: Anchor) {
        let (high, negated) = (Physical(Z.0 + 1), Constant { negated: true, ..at(table) });
        assembly.emit(immediate(Cpi, Z, Constant::number(entries as i32)));
        assembly.emit(Instruction::new(Brcc, [Operand::Target(at(otherwise))]));
        assembly.emit(immediate(Ldi, high, Constant::number(0)));
        assembly.emit(immediate(Subi, Z, negated.select_byte(0)));
        assembly.emit(immediate(Sbci, high, negated.select_byte(1)));
        assembly.emit(Instruction::new(Ijmp, []));
    }

    fn table_entry(&self, target: Constant) -> Instruction {
        self.jump(target)
    }

    /// A jump to the next instruction takes two cycles in one word.
    fn pad(&self, assembly: &mut Assembly, cycles: u32) {
        for _ in 0..cycles / 2 {
            let next = assembly.fresh_anchor();
            assembly.emit(self.jump(at(next)));
            assembly.bind(next);
        }
        if cycles % 2 == 1 {
            assembly.emit(Instruction::new(Nop, []));
        }
    }

    fn start_up(&self, assembly: &mut Assembly, options: &Options, regions: &[Region]) {
        start_up::initialise(assembly, options, regions);
    }

    fn disable_interrupts(&self) -> Instruction {
        Instruction::new(Cli, [])
    }
}

pub fn immediate(opcode: Opcode, register: Physical, value: Constant) -> Instruction {
    Instruction::new(opcode, [Operand::Register(register), Operand::Immediate(value)])
}

fn replaced(instruction: &Instruction, changes: impl IntoIterator<Item = (Opcode, Opcode)>) -> Option<Instruction> {
    let (_, new) = changes.into_iter().find(|&(old, _)| instruction.opcode == old.into())?;
    Some(Instruction { opcode: new.into(), ..*instruction })
}
