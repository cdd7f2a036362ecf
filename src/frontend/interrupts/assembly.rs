//! What the user's assembly may do to the interrupt system. It is judged by the instructions that it can reach, so
//! macros, operands and numbers hide nothing.

use takt_semantics::chip::{Chip, Family};
use takt_semantics::clight::{Expression, Program, StatementKind};
use takt_semantics::data::{FunctionId, Location, Space, Symbol};
use takt_semantics::foreign::{Code, Input, Item, Origin, Statement, Term};
use takt_semantics::isa::{Effect, Opcode, Operand, Physical, avr, mcs51};
use takt_semantics::operators;

use super::gates::{Change, constant, master};
use crate::assembler::{self, Leaf, Reached, fragment};

#[derive(Default)]
pub struct Powers {
    /// Its writes to fixed registers. Restoring a saved SREG is not one.
    pub changes: Vec<Change>,
    /// It may set any enable bit.
    pub enables: bool,
    /// It may raise any vector's priority.
    pub raises: bool,
    /// The handlers in C that it may enter otherwise than an interrupt would: by a call, or with interrupts on.
    pub entered: Vec<FunctionId>,
}

impl Powers {
    /// None, if the statement is not assembly.
    pub fn of(program: &Program, chip: &Chip, kind: &StatementKind) -> Self {
        let StatementKind::Assembly { statement, inputs, .. } = kind else { return Self::default() };
        let constants = constants(program, statement, inputs);
        let (code, is_guessed) = (own_code(statement, &constants, chip), constants.contains(&None));
        let is_anchor = statement.text.is_empty() && !statement.names.is_empty();
        let reached = code.as_ref().and_then(|code| assembler::reach(statement, code, &program.globals, chip));
        let Some(reached) = reached.filter(|_| !is_anchor) else {
            return Self { entered: statement.handlers.clone(), ..Self::any(chip) };
        };
        let items = || reached.iter().map(|it| it.item);
        let changes: Vec<Change> = reached.iter().filter_map(|it| Reader { program, chip }.change(it)).collect();
        // A register that the part's file lacks may hold priorities.
        let raises = changes.iter().any(|&Change { location, set, .. }| {
            location.space == Space::Special && set != 0 && chip.registers().iter().all(|it| it.location != location)
        });
        let enables = (is_guessed || chip.family == Family::Avr) && items().any(writes_memory);
        let powers = Self { changes, enables, raises, entered: Vec::new() };
        let is_in_call = |it: &Reached<'_>| it.is_called || !statement.is_handler;
        let to_handlers = || reached.iter().filter(|it| statement.handlers.iter().any(|&id| goes_to(it.item, id)));
        if to_handlers().next().is_some() {
            let is_entered =
                powers.opens(chip) || to_handlers().any(|it| is_in_call(it) || it.item.effect() == Some(Effect::Call));
            Self { entered: statement.handlers.iter().copied().filter(|_| is_entered).collect(), ..Self::any(chip) }
        } else if reached.iter().any(|it| is_reti(it.item) && is_in_call(it))
            || is_guessed && items().any(|item| item.target().is_some_and(|target| target.as_number().is_some()))
        {
            Self::any(chip)
        } else {
            powers
        }
    }

    fn any(chip: &Chip) -> Self {
        let changes = vec![Change::of_master(chip, true)];
        Self { changes, enables: true, raises: chip.family == Family::Mcs51, entered: Vec::new() }
    }

    pub fn opens(&self, chip: &Chip) -> bool {
        self.changes.iter().any(|change| change.may_set(master(chip)))
    }
}

/// The values of the constant inputs, where the source gives them as numbers.
fn constants(program: &Program, statement: &Statement, inputs: &[Expression]) -> Vec<Option<i64>> {
    let value = |(input, expression): (&Input, &Expression)| {
        let &Input::Constant { is_signed } = input else { return None };
        let width = program.size_of(expression.ty) as operators::Width;
        let number = |bits: u64| if is_signed { operators::signed(bits, width) } else { bits.cast_signed() };
        Some(constant(expression).map(number))
    };
    statement.inputs.iter().zip(inputs).filter_map(value).collect()
}

/// A constant that only the callers know is given as zero, which shows the instructions as well as any number. `None` if
/// the statement does not assemble so, or has instructions in another section.
fn own_code(statement: &Statement, constants: &[Option<i64>], chip: &Chip) -> Option<Code> {
    let guessed: Vec<Term> = constants.iter().map(|known| Term::Number(known.unwrap_or(0))).collect();
    let meaning = |leaf: &Leaf| match leaf {
        Leaf::Section(_) => Ok(Term::Address(Origin::Own, 0)),
        Leaf::Name(name) => statement.names.get(&**name).cloned().ok_or_else(String::new),
    };
    let sections = fragment::preview(statement, &guessed, chip)?.sections;
    let is_whole =
        sections[1..].iter().flat_map(|section| &section.code.items).all(|item| item.instruction().is_none());
    // Code with an undefined name is refused unless it is dead.
    is_whole.then(|| fragment::link(&sections[0].code, meaning).unwrap_or_default())
}

fn goes_to(item: &Item, function: FunctionId) -> bool {
    item.target() == Some(&Term::Address(Origin::Symbol(Symbol::Function(function)), 0))
}

fn is_reti(item: &Item) -> bool {
    let opcode = item.instruction().map(|instruction| instruction.opcode);
    matches!(opcode, Some(Opcode::Avr(avr::Opcode::Reti) | Opcode::Mcs51(mcs51::Opcode::Reti)))
}

fn writes_memory(item: &Item) -> bool {
    item.effect() == Some(Effect::Store) || written(item).is_some()
}

/// The operand in memory that it writes.
fn written(item: &Item) -> Option<Operand<Physical, usize>> {
    let mut roles = item.instruction()?.roles();
    roles.find(|(operand, role)| operand.is_memory() && role.writes()).map(|(operand, _)| operand)
}

struct Reader<'a> {
    program: &'a Program,
    chip: &'a Chip,
}

impl Reader<'_> {
    fn change(&self, &Reached { item, before, .. }: &Reached<'_>) -> Option<Change> {
        use mcs51::Opcode::{Anl, ClrBit, Jbc, Mov, Orl, Xrl};
        let instruction = item.instruction()?;
        if instruction.opcode == avr::Opcode::Sei.into() {
            return Some(Change::of_master(self.chip, true));
        }
        let (location, bit) = self.location(item, written(item)?)?.holder();
        let set = match (instruction.opcode, instruction.operands[1]) {
            (Opcode::Avr(avr::Opcode::Cbi) | Opcode::Mcs51(Anl | ClrBit | Jbc), _) => 0,
            (Opcode::Avr(_), Operand::Register(source))
                if location == master(self.chip).location && self.is_saved(source, before) =>
            {
                0
            }
            (Opcode::Mcs51(Mov | Orl | Xrl), Operand::Immediate(index)) => {
                self.number(&item.terms[index]).map_or(0xFF, |value| value as u8)
            }
            _ => bit.map_or(0xFF, |position| 1 << position),
        };
        Some(Change { location, set, kept: 0xFF, is_constant: false })
    }

    /// Whether an AVR register was last given SREG, and has at most lost bits since. A byte of the stack counts too,
    /// unless the code before pushes and never reads SREG.
    fn is_saved(&self, register: Physical, before: &[Item]) -> bool {
        use avr::Opcode::{And, Andi, Pop, Push};
        let is = |item: &Item, opcode: avr::Opcode| item.instruction().is_some_and(|it| it.opcode == opcode.into());
        let reads_status = |item: &Item| {
            let source = item.instruction().and_then(|it| self.location(item, it.operands[1]));
            source == Some(master(self.chip).location)
        };
        let writes = |item: &&Item| {
            let mut accesses = item.instruction().into_iter().flat_map(|it| it.accesses());
            !is(item, And) && !is(item, Andi) && accesses.any(|(other, role)| other == register && role.writes())
        };
        let has_saved = || before.iter().any(reads_status) || !before.iter().any(|item| is(item, Push));
        before.iter().rfind(writes).is_some_and(|item| reads_status(item) || is(item, Pop) && has_saved())
    }

    fn location(&self, item: &Item, operand: Operand<Physical, usize>) -> Option<Location> {
        let (Operand::Address(index) | Operand::AddressBit(index, _)) = operand else { return None };
        let address = u32::try_from(self.number(&item.terms[index])?).ok()?;
        let (space, address) = match (item.instruction()?.opcode, operand) {
            (Opcode::Avr(avr::Opcode::Lds | avr::Opcode::Sts), _) => (Space::Data, address),
            (Opcode::Avr(_), _) => (Space::Data, self.chip.features.series.data_address(address)),
            (_, Operand::AddressBit(..)) => (Space::Bit, address),
            _ => (if address < 0x80 { Space::Data } else { Space::Special }, address),
        };
        Some(Location { space, address })
    }

    /// The value of a term, if it names only numbers and objects at fixed addresses.
    fn number(&self, term: &Term) -> Option<i64> {
        let mut fixed = |origin: &Origin| -> Result<Term, ()> {
            let Origin::Symbol(Symbol::Global(id)) = *origin else { return Err(()) };
            self.program.globals[id].address.map(|address| Term::Number(address.into())).ok_or(())
        };
        term.substitute(&mut fixed).ok()?.as_number()
    }
}
