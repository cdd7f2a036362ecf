//! Interrupts in ERTL and LTL. A handler there has no code to save anything, so the interpreter does that for it.

use super::{Action, Program, Terminator};
use crate::chip::Family;
use crate::data::{Addresses, FunctionId, Location, Space};
use crate::isa::{Machine, Physical, RegisterName, RegisterSet, avr};
use crate::roots::Roots;

pub(super) struct Interruptions {
    roots: Roots,
    /// Every register that the code writes, apart from the pointers of stacks.
    registers: Vec<Physical>,
    /// The AVR's zero register with its value, which assembly may have borrowed.
    constants: Vec<(Physical, u8)>,
    /// The frames of the functions that an interrupt can enter twice, and the AVR's page registers.
    cells: Vec<Location>,
    open: Vec<Interruption>,
}

struct Interruption {
    /// How many calls were active.
    depth: usize,
    /// `None` if assembly has called the handler.
    position: Option<usize>,
    flags: u8,
    bytes: Vec<u8>,
}

impl Interruptions {
    /// `machine` has run the set-up, which wrote the `reserved` registers.
    pub fn new<R: RegisterName, F>(
        program: &Program<R, F>,
        addresses: &Addresses,
        reserved: &[Physical],
        machine: &mut Machine,
    ) -> Self {
        let set = program.family.instruction_set();
        let mut written: RegisterSet = set.table_scratch.iter().copied().chain([set.table_index]).collect();
        let mut borrowed = RegisterSet::default();
        for function in program.functions.values().filter(|_| !program.roots.handlers.is_empty()) {
            borrowed |= function.convention.clobbers();
            for block in function.blocks.values() {
                let run = block
                    .statements
                    .iter()
                    .filter_map(|it| if let Action::Execute(step, _) = &it.action { Some(step) } else { None });
                let test = if let Terminator::Branch { test, .. } = &block.terminator { Some(test) } else { None };
                let accesses = run.chain(test).flat_map(|step| step.accesses()).filter(|(_, role)| role.writes());
                written |= accesses.filter_map(|(name, _)| name.as_physical()).collect();
            }
        }
        let is_avr = program.family == Family::Avr;
        let constants = reserved.iter().filter(|&&name| is_avr && !written.contains(name));
        let constants: Vec<(Physical, u8)> = constants.map(|&name| (name, *machine.register(name))).collect();
        let registers = ((written | borrowed) - reserved.iter().copied().collect()).iter();
        let contexts = program.contexts();
        let frames = program.globals.iter().filter(|(_, global)| global.owner.is_some_and(|id| contexts.is_shared(id)));
        let frames = frames.filter_map(|(id, global)| Some((addresses.globals[id]?, global.size)));
        let bytes = frames
            .flat_map(|(first, size)| (0..size).map(move |byte| Location { address: first.address + byte, ..first }));
        let pages = [avr::RAMPZ, avr::EIND].into_iter().filter(|_| machine.features.elpm);
        Self {
            roots: program.roots.clone(),
            registers: registers.chain(constants.iter().map(|&(name, _)| name)).collect(),
            constants,
            cells: bytes
                .chain(
                    pages.map(|page| Location {
                        space: Space::Data,
                        address: machine.features.series.data_address(page),
                    }),
                )
                .collect(),
            open: Vec::new(),
        }
    }

    /// Returns the handler to call.
    pub fn enter(
        &mut self,
        vector: u8,
        machine: &mut Machine,
        depth: usize,
        position: usize,
    ) -> Result<FunctionId, String> {
        self.save(machine, depth, Some(position));
        self.roots.function_at(vector)
    }

    /// A handler that assembly calls keeps all that it would keep for an interrupt.
    pub fn note_call(&mut self, callee: FunctionId, machine: &mut Machine, depth: usize) {
        if self.roots.handler(callee).is_some() {
            self.save(machine, depth, None);
        }
    }

    fn save(&mut self, machine: &mut Machine, depth: usize, position: Option<usize>) {
        let mut bytes: Vec<u8> = self.registers.iter().map(|&name| *machine.register(name)).collect();
        bytes.extend(self.cells.iter().map(|&location| machine.cell(location).map_or(0, |cell| *cell)));
        self.open.push(Interruption { depth, position, flags: *machine.flags(), bytes });
        self.constants.iter().for_each(|&(name, value)| *machine.register(name) = value);
    }

    /// After a return that leaves `depth` calls: where the interrupted code goes on, if it ends an interrupt.
    #[inline]
    pub fn leave(&mut self, machine: &mut Machine, depth: usize) -> Option<usize> {
        let Interruption { position, flags, bytes, .. } = self.open.pop_if(|inner| inner.depth == depth)?;
        *machine.flags() = flags;
        let mut bytes = bytes.into_iter();
        self.registers.iter().zip(&mut bytes).for_each(|(&name, byte)| *machine.register(name) = byte);
        for (&location, byte) in self.cells.iter().zip(bytes) {
            machine.cell(location).into_iter().for_each(|cell| *cell = byte);
        }
        position
    }
}
