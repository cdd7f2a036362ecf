//! What the user's assembly may do to the interrupt system. It is judged by the instructions that it assembles to, so
//! macros, operands and numbers hide nothing.

use takt_semantics::chip::{Chip, Family};
use takt_semantics::clight::{Expression, ExpressionKind, Lvalue, LvalueKind, Program, StatementKind};
use takt_semantics::data::{FunctionId, Initial, Location, Space, Symbol};
use takt_semantics::foreign::{Input, Item, Origin, Statement, Term};
use takt_semantics::isa::{Effect, Opcode, Operand, Physical, avr, mcs51};
use takt_semantics::operators;

use super::gates::{Change, constant, master, sets_priorities};
use crate::assembler::{self, Leaf, fragment};

/// IPH on most 8051s that have it, whether or not the part's file says so.
const HIGH_PRIORITIES: Location = Location { space: Space::Special, address: 0xB7 };

#[derive(Default)]
pub struct Powers {
    /// Its writes to fixed registers. Restoring a saved SREG is not one.
    pub changes: Vec<Change>,
    /// It may set any enable bit.
    pub enables: bool,
    /// It may raise any vector's priority.
    pub raises: bool,
}

impl Powers {
    /// None, if the statement is not assembly.
    pub fn of(program: &Program, chip: &Chip, kind: &StatementKind) -> Self {
        let StatementKind::Assembly { statement, inputs, .. } = kind else { return Self::default() };
        let constants = constants(program, statement, inputs);
        // Only its callers know some constants, and any number shows which instructions there are.
        let guessed: Vec<Term> = constants.iter().map(|known| Term::Number(known.unwrap_or(0))).collect();
        let is_anchor = statement.text.is_empty() && !statement.names.is_empty();
        let Some(unit) = fragment::preview(statement, &guessed, chip).filter(|_| !is_anchor) else {
            return Self::any(chip);
        };
        let reader = Reader { program, chip, statement };
        let mut powers = Self::default();
        for items in unit.sections.iter().map(|section| &section.code.items) {
            for (position, item) in items.iter().enumerate() {
                if reader.escapes(item) {
                    return Self::any(chip);
                }
                powers.changes.extend(reader.change(item, &items[..position]));
                powers.enables |=
                    writes_memory(item) && (chip.family == Family::Avr || constants.iter().any(Option::is_none));
            }
        }
        let is_priority = |word: &String| sets_priorities(&word.trim_matches('_').to_ascii_uppercase());
        powers.raises = powers.changes.iter().any(|change| change.location == HIGH_PRIORITIES)
            || chip.family == Family::Mcs51 && assembler::words(&statement.text, false).iter().any(is_priority);
        powers
    }

    fn any(chip: &Chip) -> Self {
        Self { changes: vec![Change::of_master(chip, true)], enables: true, raises: chip.family == Family::Mcs51 }
    }

    pub fn opens(&self, chip: &Chip) -> bool {
        self.changes.iter().any(|change| change.may_set(master(chip)))
    }
}

/// The handlers in C that it may enter otherwise than an interrupt would: by a call, or with interrupts on.
pub fn entered_handlers<'a>(program: &Program, kind: &'a StatementKind) -> &'a [FunctionId] {
    let StatementKind::Assembly { statement, mentions, .. } = kind else { return &[] };
    let only_jumps = |mention: &Expression| {
        let ExpressionKind::Address(Lvalue { kind: LvalueKind::Global(id), .. }) = mention.kind else { return true };
        let Initial::Assembled(code) = &program.globals[id].initial else { return true };
        let mut opcodes = code.items.iter().filter_map(|item| Some(item.instruction()?.opcode));
        opcodes.all(|opcode| opcode != avr::Opcode::Sei.into() && opcode.definition().effect != Effect::Call)
    };
    if statement.is_handler && mentions.iter().all(only_jumps) { &[] } else { &statement.handlers }
}

/// The values of the constant inputs, where the source gives them as numbers.
fn constants(program: &Program, statement: &Statement, inputs: &[Expression]) -> Vec<Option<i64>> {
    let value = |(input, expression): (&Input, &Expression)| {
        let &Input::Constant { is_signed } = input else { return None };
        let width = program.size_of(expression.ty) as operators::Width;
        Some(
            constant(expression)
                .map(|bits| if is_signed { operators::signed(bits, width) } else { bits.cast_signed() }),
        )
    };
    statement.inputs.iter().zip(inputs).filter_map(value).collect()
}

fn writes_memory(item: &Item<Leaf>) -> bool {
    let mut roles = item.instruction().into_iter().flat_map(|instruction| instruction.roles());
    item.effect() == Some(Effect::Store) || roles.any(|(operand, role)| operand.is_memory() && role.writes())
}

struct Reader<'a> {
    program: &'a Program,
    chip: &'a Chip,
    statement: &'a Statement,
}

impl Reader<'_> {
    /// Whether it leads to code whose text is elsewhere, or ends the interrupt in the middle of a function.
    fn escapes(&self, item: &Item<Leaf>) -> bool {
        let Some(instruction) = item.instruction() else { return false };
        match (instruction.opcode.definition().effect, item.target()) {
            (Effect::Return, _) => {
                matches!(instruction.opcode, Opcode::Avr(avr::Opcode::Reti) | Opcode::Mcs51(mcs51::Opcode::Reti))
                    && !self.statement.is_handler
            }
            (effect @ (Effect::Jump | Effect::Branch | Effect::Call), target) => match target {
                Some(Term::Address(Leaf::Section(_), _)) => false,
                Some(Term::Address(Leaf::Name(name), _)) => self.statement.names.contains_key(&**name),
                // A constant input that is a function has been given as zero.
                Some(Term::Number(_)) => {
                    effect == Effect::Call || self.statement.inputs.iter().any(|input| input.registers().is_empty())
                }
                Some(Term::Binary(..)) | None => true,
            },
            _ => false,
        }
    }

    /// `before` are the items that come before it in its section.
    fn change(&self, item: &Item<Leaf>, before: &[Item<Leaf>]) -> Option<Change> {
        use mcs51::Opcode::{Anl, ClrBit, Jbc, Mov, Orl, Xrl};
        let instruction = item.instruction()?;
        if instruction.opcode == avr::Opcode::Sei.into() {
            return Some(Change::of_master(self.chip, true));
        }
        let (target, _) = instruction.roles().find(|(operand, role)| operand.is_memory() && role.writes())?;
        let (location, bit) = self.location(item, target)?.holder();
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

    /// Whether an AVR register was last given SREG or a byte of the stack, and has at most lost bits since.
    fn is_saved(&self, register: Physical, before: &[Item<Leaf>]) -> bool {
        use avr::Opcode::{And, Andi, In, Lds, Pop};
        let mut instructions = before.iter().rev().filter_map(|item| Some((item, item.instruction()?)));
        let writer = instructions.find(|(_, instruction)| {
            !matches!(instruction.opcode, Opcode::Avr(And | Andi))
                && instruction.accesses().iter().any(|&(other, role)| other == register && role.writes())
        });
        writer.is_some_and(|(item, instruction)| match instruction.opcode {
            Opcode::Avr(In | Lds) => self.location(item, instruction.operands[1]) == Some(master(self.chip).location),
            opcode => opcode == Pop.into(),
        })
    }

    fn location(&self, item: &Item<Leaf>, operand: Operand<Physical, usize>) -> Option<Location> {
        let (Operand::Address(index) | Operand::AddressBit(index, _)) = operand else { return None };
        let address = u32::try_from(self.number(&item.terms[index])?).ok()?;
        let (space, address) = match (item.instruction()?.opcode, operand) {
            (Opcode::Avr(avr::Opcode::Lds | avr::Opcode::Sts), _) => (Space::Data, address),
            (Opcode::Avr(_), _) => (Space::Data, address.checked_sub(avr::IO_BASE)? + self.chip.features.io_base()),
            (_, Operand::AddressBit(..)) => (Space::Bit, address),
            _ => (if address < 0x80 { Space::Data } else { Space::Special }, address),
        };
        Some(Location { space, address })
    }

    /// The value of a term, if it names only numbers and objects at fixed addresses.
    fn number(&self, term: &Term<Leaf>) -> Option<i64> {
        let mut fixed = |origin: &Origin| match *origin {
            Origin::Symbol(Symbol::Global(id)) => {
                self.program.globals[id].address.map(i64::from).map(Term::Number).ok_or(())
            }
            _ => Err(()),
        };
        let mut named = |leaf: &Leaf| -> Result<Term, ()> {
            let Leaf::Name(name) = leaf else { return Err(()) };
            self.statement.names.get(&**name).ok_or(())?.substitute(&mut fixed)
        };
        term.substitute(&mut named).ok()?.as_number()
    }
}
