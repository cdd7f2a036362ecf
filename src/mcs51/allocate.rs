//! What the register allocator may use, and how it moves, spills and saves bytes.

use takt_semantics::data::{Globals, Space};
use takt_semantics::isa::mcs51::Opcode::{Mov, MovPointer, MovxLoad, MovxStore, Pop, Push};
use takt_semantics::isa::mcs51::{A, B, DPH, DPL, SP, r};
use takt_semantics::isa::{Constant, Instruction, Operand, Physical, Register, RegisterSet};

use super::registers::{
    ARGUMENT_BYTES, BIT_ADDRESSABLE, DIRECT_END, EXTERNAL_STACK, accumulator, data_pointer, immediate, named,
};
use super::{Mcs51, stack};
use crate::backend::{Allocate, Code, Registers};
use crate::options::Options;

impl Allocate for Mcs51 {
    fn frame_space(&self) -> Space {
        Space::External
    }

    /// R0 and R1 come last in the bank, since only they can point. A bit-addressable byte is tested without A.
    fn registers(&self, _: &Options, globals: &Globals) -> Registers {
        let objects: RegisterSet =
            internal_objects(globals).flatten().filter(|&address| address < DIRECT_END).map(direct).collect();
        let mut bytes: Vec<Physical> =
            (ARGUMENT_BYTES.start.into()..DIRECT_END).map(direct).filter(|&byte| !objects.contains(byte)).collect();
        bytes.sort_by_key(|byte| !BIT_ADDRESSABLE.contains(&byte.0));
        Registers {
            allocatable: (0..8).rev().map(r).chain(bytes).collect(),
            scratch: [A, B, DPL, DPH].into_iter().collect(),
        }
    }

    fn copy(&self, target: Register, source: Register) -> Instruction<Register> {
        Instruction::new(Mov, [Operand::Register(target), Operand::Register(source)])
    }

    fn reload(&self, target: Register, address: Constant) -> Code {
        let load = Instruction::new(MovxLoad, [accumulator(), data_pointer()]);
        through_data_pointer(address, [load, self.copy(target, A.into())])
    }

    fn spill(&self, address: Constant, source: Register) -> Code {
        let store = Instruction::new(MovxStore, [data_pointer(), accumulator()]);
        through_data_pointer(address, [self.copy(A.into(), source), store])
    }

    fn save(&self, registers: &[Register]) -> Code {
        stack::save(registers)
    }

    fn restore(&self, registers: &[Register]) -> Code {
        stack::restore(registers)
    }

    fn setup(&self, options: &Options, globals: &Globals, used: RegisterSet) -> Vec<Instruction> {
        let stack_start = internal_objects(globals).map(|range| range.end).fold(DIRECT_END, u32::max);
        let mut settings = vec![(SP, (stack_start - 1) as u8)];
        if used.contains(EXTERNAL_STACK[0]) {
            settings
                .extend(EXTERNAL_STACK.into_iter().zip(stack::top(globals, options.chip.external_bytes).to_le_bytes()));
        }
        settings
            .into_iter()
            .map(|(register, value)| Instruction::new(Mov, [named(register), immediate(value)]))
            .collect()
    }
}

fn direct(address: u32) -> Physical {
    Physical(address as u16)
}

fn internal_objects(globals: &Globals) -> impl Iterator<Item = std::ops::Range<u32>> {
    let objects = globals.values().filter(|global| global.space == Space::Data);
    objects.filter_map(|global| global.address.map(|address| address..address + global.size))
}

/// Runs `access` with DPTR at `address`, and keeps A and DPTR.
fn through_data_pointer(address: Constant, access: [Instruction<Register>; 2]) -> Code {
    let kept = [A, DPL, DPH];
    let mut code: Code = kept.map(|register| Instruction::new(Push, [named(register)])).into();
    code.push(Instruction::new(MovPointer, [data_pointer(), Operand::Immediate(address)]));
    code.extend(access);
    code.extend(kept.into_iter().rev().map(|register| Instruction::new(Pop, [named(register)])));
    code
}
