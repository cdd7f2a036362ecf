//! Shows that an interrupt leads to its handler, and that the code which it interrupts cannot tell.
//!
//! A handler in assembly is its LTL function between two straight lines, whose instructions are noted as `saves`. The
//! first line is run on unknown values. Then everything that the function or its callees may write becomes unknown
//! again, and the second line is run. Each register that any interruptible code names must then be as it was, and so
//! must the flags, the stack, the core's page registers and the static frames that the interrupted code may be using.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::from_asm::Code;
use super::listing::{Callee, Node, Step};
use super::subject::Subject;
use crate::chip::{Family, Series};
use crate::data::{FunctionId, Initial, Location, Space};
use crate::isa::{Base, Control, Effect, Operand, Physical, RegisterName, RegisterSet, State, Word, avr, mcs51};
use crate::roots::{Handler, HandlerKind};
use crate::symbolic::{Term, Terms};
use crate::trace::Malformed;

pub fn check(code: &Code<'_>, subject: &Subject<'_>) -> Result<(), Malformed> {
    for routine in subject.routines.values().filter(|routine| routine.convention.fragment.is_none()) {
        let enters = |node: &Node| matches!(*node, Node::Call { callee: Callee::Direct(id), .. } if subject.roots.handler(id).is_some());
        if routine.listing.nodes.values().any(enters) {
            return Err(Malformed { function: routine.name.into(), reason: "it calls a handler".into() });
        }
    }
    check_vectors(code, subject).map_err(|reason| Malformed { function: "start-up".into(), reason })?;
    let contexts = (0..=subject.roots.handlers.len()).map(|context| subject.contexts.functions(context));
    let footprints: Vec<Footprint> = contexts.map(|functions| Footprint::of(subject, functions)).collect();
    for (context, handler) in (1..).zip(&subject.roots.handlers).filter(|(_, it)| it.kind != HandlerKind::Naked) {
        let function = subject.routines[handler.function].name.into();
        check_handler(code, subject, &footprints, context, handler).map_err(|reason| Malformed { function, reason })?;
    }
    Ok(())
}

/// Until the pass that writes the table there is none; the encoding's check asks for it.
fn check_vectors(code: &Code<'_>, subject: &Subject<'_>) -> Result<(), String> {
    for &(number, position) in &code.vectors {
        let slot = code.at(position)?;
        let is_jump = slot.instruction.opcode.definition().effect == Effect::Jump && slot.is_bare();
        let reached = if is_jump { code.position(slot.target)? } else { position };
        let is_right = match subject.roots.at_vector(number) {
            Some(handler) => [position, reached].contains(&code.position(Some(Base::Function(handler.function)))?),
            None => is_jump && reached == position || slot.instruction.opcode == mcs51::Opcode::Reti.into(),
        };
        if !is_right {
            return Err(format!("vector {number} leads somewhere else"));
        }
    }
    Ok(())
}

/// What some functions may do besides calling each other.
#[derive(Clone, Default)]
struct Footprint {
    named: RegisterSet,
    written: RegisterSet,
    writes_flags: bool,
    /// Registers of the core that are written by their addresses.
    pages: BTreeSet<u32>,
}

impl Footprint {
    fn of(subject: &Subject<'_>, functions: impl Iterator<Item = FunctionId>) -> Self {
        let (chip, mut all) = (subject.world.chip, Self::default());
        for routine in functions.map(|id| &subject.routines[id]) {
            if let Some(fragment) = &routine.convention.fragment {
                all.named |= fragment.working_registers(chip.family);
                (all.written, all.writes_flags) = (all.written | fragment.clobbers, true);
            }
            for node in routine.listing.nodes.values() {
                if let Node::Table(_) = node {
                    (all.written, all.writes_flags) =
                        (all.written | chip.family.instruction_set().table_registers(), true);
                }
                node.instruction().into_iter().for_each(|instruction| all.add(instruction, subject));
            }
        }
        Self { named: all.named | all.written, ..all }
    }

    fn add(&mut self, instruction: &Step, subject: &Subject<'_>) {
        let chip = subject.world.chip;
        // The classic AVR's return from an interrupt sets its flag again.
        let is_classic = chip.family == Family::Avr && chip.features.series == Series::Classic;
        let ignored = if is_classic { avr::flag::INTERRUPT } else { 0 };
        self.writes_flags |= instruction.opcode.definition().flags_written & !ignored != 0;
        let mut accesses: Vec<_> =
            instruction.accesses().into_iter().filter_map(|(name, role)| Some((name.as_physical()?, role))).collect();
        for (operand, role) in instruction.roles() {
            let (Operand::Address(address) | Operand::AddressBit(address, _)) = operand else { continue };
            match (chip.family, Physical(address as u16)) {
                (Family::Mcs51, name @ (mcs51::A | mcs51::B | mcs51::DPL | mcs51::DPH)) => accesses.push((name, role)),
                (Family::Mcs51, mcs51::PSW) => self.writes_flags |= role.writes(),
                (Family::Avr, _) if role.writes() && is_io(instruction, subject) => match address {
                    avr::SREG => self.writes_flags = true,
                    avr::RAMPZ | avr::EIND if chip.features.elpm => _ = self.pages.insert(address),
                    _ => {}
                },
                _ => {}
            }
        }
        for (name, role) in accesses {
            if role.writes() { &mut self.written } else { &mut self.named }.insert(name);
        }
    }
}

/// On the newer AVRs only `in` and `out` find the core's registers at the classic addresses.
fn is_io(instruction: &Step, subject: &Subject<'_>) -> bool {
    subject.world.chip.features.series == Series::Classic || instruction.opcode == avr::Opcode::Out.into()
}

fn check_handler(
    code: &Code<'_>,
    subject: &Subject<'_>,
    footprints: &[Footprint],
    context: usize,
    handler: &Handler,
) -> Result<(), String> {
    let (contexts, family) = (&subject.contexts, subject.world.chip.family);
    let own = &footprints[context];
    let start = code.position(Some(Base::Function(handler.function)))?;
    let opening = code.saving(start, false);
    let uses_bank = own.named.iter().any(|name| name.0 >= Physical::BANK);
    if uses_bank {
        check_bank(subject, context, handler.bank)?;
    }
    let reentered = |owner: FunctionId| contexts.reenters(context, owner);
    let frames = subject.globals.iter().filter(|(_, global)| global.owner.is_some_and(reentered));
    let frames: Vec<Location> = frames
        .filter_map(|(id, global)| Some((subject.world.addresses.globals[id]?, global.size)))
        .flat_map(|(first, size)| (0..size).map(move |byte| Location { address: first.address + byte, ..first }))
        .collect();
    let constants: RegisterSet = subject.reserved.keys().copied().collect();
    for victim in contexts.victims(context) {
        let mut theirs = footprints[victim].clone();
        if let Some(outer) = victim.checked_sub(1).map(|index| &subject.roots.handlers[index]) {
            let around = code.saving(code.position(Some(Base::Function(outer.function)))?, false);
            around.iter().for_each(|step| theirs.add(step, subject));
            theirs.named |= theirs.written;
        }
        for &exit in &subject.routines[handler.function].listing.exits {
            let terms = Terms::default();
            let mut keeper = Keeper::new(&terms, family, contexts.bank(victim));
            let kept = (theirs.named | constants).iter().map(|name| keeper.cell_of(name));
            let pages = own.pages.iter().map(|&address| Location { space: Space::Data, address });
            let kept: Vec<Location> = kept.chain(pages.clone()).chain(frames.clone()).chain([keeper.status]).collect();
            kept.iter().for_each(|&cell| _ = keeper.value(cell));
            let external =
                subject.world.external_stack.filter(|&[_, high]| (own.written & theirs.written).contains(high));
            let margin = external.map(|[_, high]| (high, (keeper.get(high) - Term::number(1)).low()));

            opening.iter().try_for_each(|step| keeper.run(step))?;
            if uses_bank && keeper.bank != Some(handler.bank) {
                return Err("it does not select its register bank".into());
            }
            // The interrupted code may have written one byte of that pointer and not yet the other.
            if margin.is_some_and(|(high, lowered)| !terms.are_equal(keeper.get(high).id, lowered.id)) {
                return Err("it does not step past the page that the external stack may be entering".into());
            }
            for (&name, &value) in subject.reserved.iter().filter(|&(&name, _)| own.named.contains(name)) {
                let is_lost = family == Family::Avr && subject.roots.changes_zero;
                if is_lost && keeper.get(name).id.as_number() != Some(value.into()) {
                    return Err("it does not set a reserved register that the interrupted code may have changed".into());
                }
            }
            let changed: Vec<Location> = (own.written - constants).iter().map(|name| keeper.cell_of(name)).collect();
            let flags = own.writes_flags.then_some(keeper.status);
            changed.into_iter().chain(pages).chain(frames.clone()).chain(flags).for_each(|cell| keeper.forget(cell));
            code.saving(exit, true).iter().try_for_each(|step| keeper.run(step))?;

            if !keeper.stack.is_empty() || keeper.is_lost {
                return Err("it does not leave the stack or memory as it found it".into());
            }
            let is_changed = |cell: &Location| {
                keeper.first.get(cell).is_none_or(|old| !terms.are_equal(keeper.cells[cell].id, old.id))
            };
            // Its own saving may use a register that nothing needs.
            let is_free = |cell: Location| keeper.is_register(cell) && !holds_object(subject, cell);
            let written = keeper.written.iter().filter(|&&cell| !is_free(cell));
            if let Some(cell) = kept.iter().chain(written).find(|cell| is_changed(cell)) {
                return Err(format!("it does not restore {cell}"));
            }
        }
    }
    Ok(())
}

fn holds_object(subject: &Subject<'_>, cell: Location) -> bool {
    let is_bank = cell.address < 0x20 && subject.roots.banks().contains(&((cell.address / 8) as u8));
    let mut objects = subject.globals.values().filter(|global| global.space == cell.space && !is_bank);
    objects.any(|global| global.address.is_some_and(|start| (start..start + global.size).contains(&cell.address)))
}

/// Code may name R0 to R7 by their addresses, so each function has one bank. No object of the compiler's is in it.
fn check_bank(subject: &Subject<'_>, context: usize, bank: u8) -> Result<(), String> {
    let names_bank =
        |id: FunctionId| Footprint::of(subject, [id].into_iter()).named.iter().any(|it| it.0 >= Physical::BANK);
    if subject.contexts.functions(context).any(|id| subject.contexts.bank_of(id).is_none() && names_bank(id)) {
        return Err("it calls a function that also runs in another register bank".into());
    }
    let is_reserved = subject.globals.values().any(|global| {
        (global.space, global.address, global.size, global.owner) == (Space::Data, Some(8 * u32::from(bank)), 8, None)
            && global.initial == Initial::Undefined
    });
    if bank == 0 || is_reserved { Ok(()) } else { Err("its register bank is not set aside".into()) }
}

/// Runs code that only moves bytes. Registers are cells of memory, and the status register is one unknown byte.
struct Keeper<'a> {
    terms: &'a Terms,
    family: Family,
    status: Location,
    cells: FxHashMap<Location, Term<'a>>,
    written: BTreeSet<Location>,
    stack: Vec<Term<'a>>,
    /// What each cell held when the interrupt came, if that has been asked.
    first: FxHashMap<Location, Term<'a>>,
    /// The selected bank, and the one that the interrupt came in.
    bank: Option<u8>,
    first_bank: u8,
    is_lost: bool,
}

impl<'a> Keeper<'a> {
    fn new(terms: &'a Terms, family: Family, bank: u8) -> Self {
        let status = match family {
            Family::Avr => Location { space: Space::Data, address: avr::SREG },
            Family::Mcs51 => Location { space: Space::Special, address: mcs51::PSW.0.into() },
        };
        let (cells, first, written, stack) = Default::default();
        Self { terms, family, status, cells, first, written, stack, bank: Some(bank), first_bank: bank, is_lost: false }
    }

    fn run(&mut self, step: &Step) -> Result<(), String> {
        let moves_stack = |operand: &Operand<_, u32>| match *operand {
            Operand::Address(address) if self.family == Family::Avr => [avr::SPL, avr::SPH].contains(&address),
            operand => {
                operand == Operand::Address(mcs51::SP.0.into()) || operand == Operand::Register(mcs51::SP.into())
            }
        };
        self.is_lost |= step.operands.iter().any(moves_stack);
        match step.run(self) {
            Control::Next => Ok(()),
            _ => Err("the code that saves and restores is not a straight line".into()),
        }
    }

    fn cell_of(&self, Physical(number): Physical) -> Location {
        let (space, address) = match number {
            ..0x80 => (Space::Data, number.into()),
            0x80..Physical::BANK => (Space::Special, number.into()),
            _ => (
                Space::Data,
                self.bank.map_or(u32::MAX, |bank| u32::from(8 * u16::from(bank) + number - Physical::BANK)),
            ),
        };
        Location { space, address }
    }

    /// Whether the compiler may use the cell as a register. Those that the interrupted code names are checked.
    fn is_register(&self, cell: Location) -> bool {
        let scratch = [mcs51::A, mcs51::B, mcs51::DPL, mcs51::DPH].map(|name| self.cell_of(name));
        match self.family {
            Family::Avr => cell.space == Space::Data && cell.address < avr::IO_BASE,
            Family::Mcs51 => cell.space == Space::Data && cell.address < 0x20 || scratch.contains(&cell),
        }
    }

    fn value(&mut self, cell: Location) -> Term<'a> {
        *self
            .cells
            .entry(cell)
            .or_insert_with(|| *self.first.entry(cell).or_insert(self.terms.term(self.terms.variable(0xFF))))
    }

    fn forget(&mut self, cell: Location) {
        self.cells.insert(cell, self.terms.term(self.terms.variable(0xFF)));
    }

    fn put(&mut self, cell: Location, value: Term<'a>) {
        self.cells.insert(cell, value);
        self.written.insert(cell);
        if cell == self.status && self.family == Family::Mcs51 {
            let chosen = value.id.as_number().map(|status| (status >> 3 & 3) as u8);
            self.bank = chosen.or(self.first.get(&cell).filter(|first| first.id == value.id).map(|_| self.first_bank));
        }
    }

    fn at(&mut self, space: Space, address: Term<'a>) -> Location {
        self.is_lost |= address.id.as_number().is_none();
        Location { space, address: address.id.as_number().unwrap_or(0).into() }
    }
}

impl<'a> State for Keeper<'a> {
    type Word = Term<'a>;

    /// So an I/O register is the cell at its operand's number, on every part.
    fn series(&self) -> Series {
        Series::Classic
    }

    fn get<R: RegisterName>(&mut self, name: R) -> Term<'a> {
        self.value(self.cell_of(Physical::from_index(name.index())))
    }

    fn set<R: RegisterName>(&mut self, name: R, value: Term<'a>) {
        self.put(self.cell_of(Physical::from_index(name.index())), value);
    }

    fn flag(&mut self, _: u8) -> Term<'a> {
        self.terms.term(self.terms.variable(1))
    }

    fn set_flag(&mut self, mask: u8, _: impl FnOnce() -> Term<'a>) {
        // The return sets the first again, and the second follows A.
        if mask != if self.family == Family::Avr { avr::flag::INTERRUPT } else { mcs51::PARITY } {
            self.forget(self.status);
        }
    }

    fn read(&mut self, space: Space, _: Term<'a>, address: Term<'a>) -> Term<'a> {
        let cell = self.at(space, address);
        self.value(cell)
    }

    fn write(&mut self, space: Space, address: Term<'a>, value: Term<'a>) {
        let cell = self.at(space, address);
        self.put(cell, value);
    }

    fn push_byte(&mut self, value: Term<'a>) {
        self.stack.push(value);
    }

    fn pop_byte(&mut self) -> Term<'a> {
        self.is_lost |= self.stack.is_empty();
        self.stack.pop().unwrap_or(Term::number(0))
    }

    fn next_address(&mut self) -> Term<'a> {
        self.terms.term(self.terms.variable(0xFFFF))
    }
}
