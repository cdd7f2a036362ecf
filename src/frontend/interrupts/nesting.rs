//! Which handlers can interrupt which, and which interrupts can come although they have no handler.

use takt_semantics::chip::{Chip, Family, Series};
use takt_semantics::clight::{Lvalue, LvalueKind, Program, StatementKind, for_each_statement};
use takt_semantics::data::FunctionId;
use takt_semantics::roots::{Handler, HandlerKind};

use super::assembly::Powers;
use super::gates::{Change, Gate, Gates, STANDARD_VECTORS, fixed_location, is_master_addressed, master};
use super::points_to::{Contexts, Instance};

/// The 8051's priority register.
const IP: u32 = 0xB8;
/// These interrupt any handler, whatever the program sets.
const URGENT_VECTORS: [&str; 3] = ["NMI", "CRCSCAN_NMI", "RESUME"];

/// What one context may do to the interrupt system.
#[derive(Default)]
struct Actions {
    changes: Vec<Change>,
    /// It sets the master bit, other than by restoring what it has saved.
    opens: bool,
    /// It writes hardware through a pointer or in assembly, so any enable bit may be set.
    writes_blindly: bool,
    /// The standard vectors of the 8051 whose priority it may raise, and whether it may raise any other.
    raised: u8,
    raises_any: bool,
    /// The handlers that its assembly enters, whatever their priority and whether or not interrupts are on.
    entered: Vec<FunctionId>,
}

/// Sets `interrupted_by` and `unhandled` in the program's roots.
pub fn complete(program: &mut Program, chip: &Chip, contexts: &Contexts, gates: &Gates) {
    let mut actions: Vec<Actions> = contexts.functions.iter().map(|_| Actions::default()).collect();
    for instance in contexts.instances() {
        for_each_statement(&program.functions[instance.1].body, &mut |statement| {
            actions[instance.0].add(program, chip, contexts, instance, &statement.kind);
        });
    }
    if chip.family == Family::Avr && is_master_addressed(program, master(chip)) {
        actions.iter_mut().for_each(|by| by.opens |= by.writes_blindly);
    }
    let handlers = program.roots.handlers.clone();
    let is_raised = |handler: &Handler, by: &Actions| {
        let is_listed = |&vector: &u8| vector < 7 && by.raised >> vector & 1 != 0;
        by.raises_any || by.raised != 0 && handler.vectors.is_empty() || handler.vectors.iter().any(is_listed)
    };
    let is_urgent = |handler: &Handler| {
        let mut names = handler.vectors.iter().filter_map(|&vector| chip.vectors.name(vector.into()));
        names.any(|name| URGENT_VECTORS.contains(&name))
    };
    let is_entered = |handler: &Handler| actions.iter().any(|by| by.entered.contains(&handler.function));
    let has_levels = chip.family == Family::Mcs51 || chip.features.series != Series::Classic;
    for (handler, own) in program.roots.handlers.iter_mut().zip(&actions[1..]) {
        let interrupts = |other: &&Handler| match other.function == handler.function {
            _ if is_entered(handler) || own.entered.contains(&other.function) => true,
            _ if !has_levels => own.opens || handler.kind == HandlerKind::Nesting,
            // It takes a vector of higher priority, or a change of priority on the way.
            true if handler.vectors.len() < 2 => actions[1..].iter().any(|by| is_raised(other, by)),
            _ => is_urgent(other) || actions.iter().any(|by| is_raised(other, by)),
        };
        let mut ids: Vec<FunctionId> = handlers.iter().filter(interrupts).map(|other| other.function).collect();
        ids.sort_unstable();
        handler.interrupted_by = ids;
    }

    let is_set = |&gate: &Gate| actions.iter().flat_map(|by| &by.changes).any(|change| change.may_set(gate));
    let is_blind = actions.iter().any(|by| by.writes_blindly);
    let may_come = |&vector: &u8| is_blind || gates.of_vector(vector).is_none_or(|gates| gates.iter().any(is_set));
    let first = u8::from(chip.family == Family::Avr);
    let vectors = (first..chip.vectors.count() as u8).filter(|_| actions.iter().any(|by| by.opens));
    let exists = |&vector: &u8| vector < STANDARD_VECTORS || chip.vectors.name(vector.into()).is_some();
    let free = vectors.filter(exists).filter(|&vector| program.roots.at_vector(vector).is_none());
    program.roots.unhandled = free.filter(may_come).collect();
}

impl Actions {
    fn add(&mut self, program: &Program, chip: &Chip, contexts: &Contexts, instance: Instance, kind: &StatementKind) {
        let (target, restores) = match kind {
            StatementKind::VolatileWrite { target, value } => (Some(target), !contexts.may_be_number(instance, value)),
            StatementKind::VolatileUpdate { target, .. } => (Some(target), false),
            _ => (None, false),
        };
        self.writes_blindly |= chip.family == Family::Avr
            && target.is_some_and(|target| {
                fixed_location(program, target).is_none() && contexts.is_numeric(instance, target)
            });
        let powers = Powers::of(program, chip, kind);
        self.entered.extend(powers.entered);
        self.raises_any |= powers.raises;
        self.writes_blindly |= powers.enables;
        for change in Change::of(program, chip, kind).into_iter().chain(powers.changes) {
            self.opens |= change.may_set(master(chip)) && !restores;
            if chip.family == Family::Mcs51 && change.location.address == IP {
                self.raised |= change.set;
                // What the bits above the standard ones raise differs from part to part.
                self.raises_any |= change.set >> (STANDARD_VECTORS + 1) != 0;
            } else if change.set != 0 {
                let registers = chip.registers().iter().filter(|register| register.location == change.location);
                let mut names =
                    registers.map(|register| &*register.name).chain(target.and_then(|it| name(program, it)));
                self.raises_any |= names.any(sets_priorities);
            }
            self.changes.push(change);
        }
    }
}

fn name<'a>(program: &'a Program, lvalue: &Lvalue) -> Option<&'a str> {
    if let LvalueKind::Global(id) = lvalue.kind { Some(&program.globals[id].name) } else { None }
}

/// IPH, EIP, IP2, IP_EX and their like on the 8051, and the registers that choose levels on the newer AVRs.
fn sets_priorities(register: &str) -> bool {
    let rest = register.strip_prefix("IP").or_else(|| register.strip_prefix("EIP"));
    rest.is_some_and(|rest| rest.bytes().all(|byte| b"HL0123_EX".contains(&byte)))
        || ["CPUINT_LVL1VEC", "PMIC_CTRL"].contains(&register)
}
