//! What a statement does to the registers and the stack, with the routines that it reaches.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use takt_semantics::chip::{Chip, Family};
use takt_semantics::data::{GlobalId, Globals, Initial, Space, Symbol};
use takt_semantics::foreign::{Code, Item, Origin, Statement, Term};
use takt_semantics::isa::{Effect, Opcode, Operand, Physical, RegisterSet, Role, avr, mcs51};
use takt_semantics::source::Place;
use takt_semantics::trace::Stuck;

use crate::peers;

/// Deeper stacks count as this deep, so that recursion ends the walk.
const MOST_STACK_BYTES: u32 = 255;

/// As in `Fragment`.
#[derive(Default)]
pub struct Findings {
    pub zeroed: Option<Physical>,
    pub clobbers: RegisterSet,
    pub undeclared: RegisterSet,
    pub stack_bytes: u32,
    pub calls_handler: bool,
    pub obscurity: Option<(Place, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    /// `None` for the statement's own code.
    section: Option<GlobalId>,
    offset: i64,
    /// Whether a call has led here.
    is_called: bool,
}

/// What holds on every way to a point.
#[derive(Clone, Copy, PartialEq)]
struct Facts {
    written: RegisterSet,
    written_flags: u8,
    /// The bytes pushed since the latest call, if all ways agree.
    depth: Option<i32>,
    /// The most bytes pushed since the start.
    total: u32,
}

pub fn survey(statement: &Statement, code: &Code, globals: &Globals, chip: &Chip) -> Result<Findings, Stuck> {
    let mut findings = Walk::through(statement, code, globals, chip)?.findings;
    let (reserved, zero) = (peers::register_variables(globals, chip.family), peers::zero_register(chip.family));
    findings.zeroed = zero.filter(|&zero| findings.undeclared.contains(zero) && !statement.is_handler);
    findings.undeclared = findings.undeclared - statement.given().chain(findings.zeroed).collect();
    findings.clobbers =
        if statement.is_handler { RegisterSet::default() } else { (findings.clobbers | statement.clobbers) - reserved };
    Ok(findings)
}

/// An instruction that a statement may run.
pub struct Reached<'a> {
    pub item: &'a Item,
    /// The items before it in its section.
    pub before: &'a [Item],
    /// Whether a call of the statement's has led there.
    pub is_called: bool,
}

/// `None` if control goes where it cannot be followed.
pub fn reach<'a>(
    statement: &'a Statement,
    code: &'a Code,
    globals: &'a Globals,
    chip: &'a Chip,
) -> Option<Vec<Reached<'a>>> {
    let walk = Walk::through(statement, code, globals, chip).ok().filter(|walk| walk.findings.obscurity.is_none())?;
    let reached = |point: &Point| {
        let code = walk.code_of(point.section)?;
        let index = code.instruction_at(point.offset)?;
        Some(Reached { item: &code.items[index], before: &code.items[..index], is_called: point.is_called })
    };
    walk.facts.keys().map(reached).collect()
}

/// The register of the core that a memory operand names, numbered as `Fragment::undeclared` numbers it.
pub fn core_register(item: &Item, operand: Operand<Physical, usize>) -> Option<Physical> {
    let number = direct_address(item, operand)?;
    match item.instruction()?.opcode {
        Opcode::Avr(avr::Opcode::Lds | avr::Opcode::Sts) => None,
        Opcode::Avr(_) => (avr::RAMPZ..=avr::SREG).contains(&number.into()).then_some(Physical(number)),
        Opcode::Mcs51(_) if number < 8 => Some(mcs51::r(number)),
        Opcode::Mcs51(_) => Some(Physical(number)).filter(|register| mcs51::CORE_REGISTERS.contains(register)),
    }
}

fn direct_address(item: &Item, operand: Operand<Physical, usize>) -> Option<u16> {
    let number = |index: usize| u8::try_from(item.terms[index].as_number()?).ok().map(u16::from);
    match operand {
        Operand::Address(index) => number(index),
        Operand::AddressBit(index, _) => number(index).map(|bit| if bit < 0x80 { 0x20 + bit / 8 } else { bit & !7 }),
        _ => None,
    }
}

struct Walk<'a> {
    statement: &'a Statement,
    code: &'a Code,
    globals: &'a Globals,
    chip: &'a Chip,
    facts: BTreeMap<Point, Facts>,
    pending: Vec<Point>,
    findings: Findings,
}

impl<'a> Walk<'a> {
    fn through(statement: &'a Statement, code: &'a Code, globals: &'a Globals, chip: &'a Chip) -> Result<Self, Stuck> {
        let first = Facts { written: statement.given().collect(), written_flags: 0, depth: Some(0), total: 0 };
        let (facts, pending, findings) = Default::default();
        let mut walk = Self { statement, code, globals, chip, facts, pending, findings };
        walk.arrive(Point { section: None, offset: 0, is_called: false }, first, statement.place)?;
        while let Some(point) = walk.pending.pop() {
            walk.visit(point)?;
        }
        Ok(walk)
    }

    fn code_of(&self, section: Option<GlobalId>) -> Option<&'a Code> {
        let Some(id) = section else { return Some(self.code) };
        if let Initial::Assembled(code) = &self.globals.get(id)?.initial { Some(code) } else { None }
    }

    fn obscure(&mut self, place: Place, reason: &str) {
        self.findings.obscurity.get_or_insert((place, reason.into()));
    }

    /// `from` is the place of the instruction that leads there.
    fn arrive(&mut self, point: Point, facts: Facts, from: Place) -> Result<(), Stuck> {
        let is_own = point.section.is_none();
        if self.code_of(point.section).and_then(|code| code.instruction_at(point.offset)).is_none() {
            return match point.offset == i64::from(self.code.size()) && is_own {
                true if !self.statement.is_handler => Ok(()),
                false if is_own && !(0..=self.code.size().into()).contains(&point.offset) => {
                    Err(Stuck { place: from, reason: "this jumps or skips into the compiler's own code".into() })
                }
                _ => {
                    self.lose_track(from, "control goes on from here to something that is not an instruction");
                    Ok(())
                }
            };
        }
        match self.facts.entry(point) {
            Entry::Vacant(entry) => _ = entry.insert(facts),
            Entry::Occupied(mut entry) => {
                let old = *entry.get();
                let new = Facts {
                    written: old.written & facts.written,
                    written_flags: old.written_flags & facts.written_flags,
                    depth: old.depth.filter(|_| old.depth == facts.depth),
                    total: old.total.max(facts.total),
                };
                if entry.insert(new) == new {
                    return Ok(());
                }
            }
        }
        self.pending.push(point);
        Ok(())
    }

    /// Control goes to code that the walk cannot find, which may do whatever a routine may.
    fn lose_track(&mut self, place: Place, reason: &str) {
        self.obscure(place, reason);
        let family = self.chip.family;
        self.findings.clobbers |= peers::scratch(family);
        self.findings.undeclared |= peers::scratch(family) | peers::preserved(family) | status_and_stack(family);
    }

    fn visit(&mut self, point: Point) -> Result<(), Stuck> {
        let Some((code, index)) =
            self.code_of(point.section).and_then(|code| Some((code, code.instruction_at(point.offset)?)))
        else {
            return Ok(());
        };
        let (item, mut facts) = (&code.items[index], self.facts[&point]);
        self.account(item, point, &mut facts);
        let next = Point { offset: point.offset + i64::from(item.size), ..point };
        let effect = item.effect().unwrap_or(Effect::None);
        if effect == Effect::Skip {
            let skipped = code.instruction_at(next.offset).map_or(1, |index| code.items[index].size);
            self.arrive(Point { offset: next.offset + i64::from(skipped), ..point }, facts, item.place)?;
        }
        if !matches!(effect, Effect::Jump | Effect::Return) {
            self.arrive(next, facts, item.place)?;
        }
        if effect == Effect::Return {
            if point.section.is_none() && !point.is_called && !self.statement.is_handler && facts.depth == Some(0) {
                let reason = "this returns from the middle of a C function; make the function naked, or jump to the end of the assembly";
                return Err(Stuck { place: item.place, reason: reason.into() });
            }
            self.leave(item, point, facts);
        } else if matches!(effect, Effect::Jump | Effect::Branch | Effect::Call) {
            self.transfer(item, point, facts, effect == Effect::Call)?;
        }
        Ok(())
    }

    fn transfer(&mut self, item: &Item, mut point: Point, mut facts: Facts, is_call: bool) -> Result<(), Stuck> {
        if is_call {
            let total = facts.total + u32::from(self.chip.features.pc_bytes.max(2));
            (point.is_called, facts.depth, facts.total) = (true, Some(0), total.min(MOST_STACK_BYTES));
            self.findings.stack_bytes = self.findings.stack_bytes.max(facts.total);
        }
        match item.target() {
            Some(&Term::Address(Origin::Own, offset)) => {
                return self.arrive(Point { offset, ..point }, facts, item.place);
            }
            Some(&Term::Address(Origin::Symbol(Symbol::Global(id)), offset)) => {
                return self.arrive(Point { section: Some(id), offset, ..point }, facts, item.place);
            }
            Some(&Term::Address(Origin::Symbol(Symbol::Function(id)), 0)) => {
                let gate = self.statement.gates.iter().find(|(function, _)| *function == id);
                if gate.is_none() && !is_call && point.section.is_none() && !self.statement.is_handler {
                    let reason = "this jumps to a handler from a function that also holds C, and has saved registers; \
                                  keep only assembly in it, or let both handlers call one function";
                    return Err(Stuck { place: item.place, reason: reason.into() });
                }
                let parameters: RegisterSet = gate.iter().flat_map(|(_, gate)| gate.parameters.concat()).collect();
                self.findings.undeclared |= parameters - facts.written;
                self.findings.calls_handler |= point.is_called && gate.is_none();
                self.leave(item, point, facts);
            }
            // The run has left the program, as for a bootloader.
            Some(Term::Number(_)) if !is_call => {}
            Some(_) => self.lose_track(item.place, "this goes to code that is not part of the program"),
            None => self.lose_track(item.place, "this goes to an address that it computes"),
        }
        Ok(())
    }

    fn leave(&mut self, item: &Item, point: Point, facts: Facts) {
        if facts.depth != Some(0) || !point.is_called && !self.statement.is_handler {
            self.obscure(item.place, "this may not return to the latest call");
        }
    }

    /// Whether the source has put an object at this direct address, which is then no register.
    fn is_in_object(&self, address: u32) -> bool {
        let mut objects = self.globals.values().filter(|global| global.space == Space::Data);
        objects.any(|global| global.address.is_some_and(|start| (start..start + global.size).contains(&address)))
    }

    /// Takes `facts` past the instruction, and notes what it reads and writes.
    fn account(&mut self, item: &Item, point: Point, facts: &mut Facts) {
        let Some(instruction) = item.instruction() else { return };
        let (family, definition) = (self.chip.family, instruction.opcode.definition());
        let status = if family == Family::Avr { Physical(avr::SREG as u16) } else { mcs51::PSW };
        let stack = status_and_stack(family) - [status].into_iter().collect();
        let mut accesses = instruction.accesses();
        for (operand, role) in instruction.roles() {
            accesses.extend(core_register(item, operand).map(|register| (register, role)));
            let direct =
                direct_address(item, operand).filter(|number| family == Family::Mcs51 && (8..0x80).contains(number));
            let direct = direct.filter(|&number| role.writes() && !self.is_in_object(number.into()));
            self.findings.clobbers |= direct.map(Physical).into_iter().collect();
        }
        let hidden = match instruction.opcode {
            Opcode::Avr(avr::Opcode::Elpm | avr::Opcode::ElpmIncrement | avr::Opcode::ElpmImplied) => Some(avr::RAMPZ),
            Opcode::Avr(avr::Opcode::Eijmp | avr::Opcode::Eicall) => Some(avr::EIND),
            // PSW holds the parity of A.
            _ => accesses.iter().any(|&(register, _)| register == mcs51::PSW).then_some(mcs51::A.0.into()),
        };
        accesses.extend(hidden.map(|number| (Physical(number as u16), Role::Read)));
        let in_role = |has: fn(Role) -> bool| {
            accesses.iter().filter(|(_, role)| has(*role)).map(|&(register, _)| register).collect()
        };
        let (reads, writes): (RegisterSet, RegisterSet) = (in_role(Role::reads), in_role(Role::writes));

        let step = match instruction.opcode {
            Opcode::Avr(avr::Opcode::Push) | Opcode::Mcs51(mcs51::Opcode::Push) => 1,
            Opcode::Avr(avr::Opcode::Pop) | Opcode::Mcs51(mcs51::Opcode::Pop) => -1,
            _ => 0,
        };
        let is_banked = accesses.iter().any(|(register, _)| register.0 >= Physical::BANK);
        // An `spm` that is given no data erases or writes a page, and ignores R0 and R1.
        let is_idle = instruction.opcode == avr::Opcode::Spm.into() && !facts.written.contains(Physical(0));
        let ignored =
            if is_idle { reads & peers::zero_register(family).into_iter().collect() } else { RegisterSet::default() };
        self.findings.undeclared |= reads - facts.written - ignored;
        if definition.flags_read & !facts.written_flags != 0 || is_banked {
            self.findings.undeclared.insert(status);
        }
        if step != 0 || matches!(definition.effect, Effect::Call | Effect::Return) {
            self.findings.undeclared |= stack;
        }
        // A routine keeps what its convention says.
        let general = peers::scratch(family)
            | if point.section.is_none() { peers::preserved(family) } else { RegisterSet::default() };
        self.findings.clobbers |= writes & general;
        facts.written |= writes;
        facts.written_flags |= definition.flags_written;
        facts.depth = facts.depth.filter(|_| (writes & stack).is_empty()).map(|depth| depth + step);
        // A routine that takes its return address off the stack may put another there.
        facts.depth.take_if(|depth| *depth < 0 && point.is_called);
        facts.total = facts.total.saturating_add_signed(step).min(MOST_STACK_BYTES);
        self.findings.stack_bytes = self.findings.stack_bytes.max(facts.total);
    }
}

fn status_and_stack(family: Family) -> RegisterSet {
    match family {
        Family::Avr => [avr::SREG, avr::SPL, avr::SPH].into_iter().map(|address| Physical(address as u16)).collect(),
        Family::Mcs51 => [mcs51::PSW, mcs51::SP].into_iter().collect(),
    }
}
