//! Assembles an inline statement, and makes any of the user's code ready for the trace.

use std::sync::Arc;

use takt_semantics::chip::{Chip, Family};
use takt_semantics::data::{FunctionId, Global, Globals, Initial, Space, Symbol};
use takt_semantics::foreign::{Code, Content, Fragment, Item, Origin, SourceLine, Statement, Term};
use takt_semantics::isa::{Effect, Opcode, Operand, Physical, Watch, avr, mcs51};
use takt_semantics::marks::{LabelKind, LabelOrigin, Marks};
use takt_semantics::source::Place;
use takt_semantics::trace::Stuck;

use super::instruction::decode_data;
use super::survey::{core_register, survey};
use super::{Contents, Leaf, Section, Unit, assemble};

/// Starts the name of a constant operand that is an address.
const OPERAND: &str = "__takt_operand_";

/// What assembling a statement may add to.
pub struct Surroundings<'a> {
    pub chip: &'a Chip,
    pub globals: &'a mut Globals,
    pub marks: &'a mut Marks,
    /// The register in which the compiler's own code keeps zero.
    pub zero: Option<Physical>,
}

pub fn instantiate(
    statement: &Arc<Statement>,
    constants: Vec<Term>,
    around: &mut Surroundings<'_>,
) -> Result<Fragment, Stuck> {
    let mut lines = lines(statement, &constants);
    let first_global = around.globals.bound();
    let mut code = assemble_statement(statement, &lines, &constants, around)?;
    let mut findings = survey(statement, &code, around.globals, around.chip)?;
    if let Some(zero) = around.zero.filter(|&zero| findings.clobbers.contains(zero)) {
        lines.push(SourceLine { place: statement.place, text: format!("clr r{}", zero.0) });
        around.globals.retain(|id, _| (id.as_u32() as usize) < first_global);
        code = assemble_statement(statement, &lines, &constants, around)?;
        findings.clobbers = findings.clobbers - [zero].into_iter().collect();
    }
    prepare(&mut code, statement.function, false, around.globals, around.marks);
    Ok(Fragment {
        statement: statement.clone(),
        constants,
        code,
        zeroed: findings.zeroed,
        clobbers: findings.clobbers,
        undeclared: findings.undeclared,
        stack_bytes: findings.stack_bytes,
        calls_handler: findings.calls_handler,
        obscurity: findings.obscurity,
    })
}

/// The statement's instructions before they are linked. `None` if it has an error, which `instantiate` reports.
pub fn preview(statement: &Statement, constants: &[Term], chip: &Chip) -> Option<Unit> {
    read(&lines(statement, constants), statement.place, chip).ok()
}

fn lines(statement: &Statement, constants: &[Term]) -> Vec<SourceLine> {
    statement.prelude.iter().cloned().chain(statement.text.iter().map(|line| with_constants(line, constants))).collect()
}

fn read(lines: &[SourceLine], place: Place, chip: &Chip) -> Result<Unit, Stuck> {
    let mut unit = assemble(lines, chip, &mut super::NoFiles).map_err(|mut errors| errors.remove(0))?;
    decode_data(&mut unit.sections[0].code, chip, true, place);
    Ok(unit)
}

/// A line of a statement that has no constant inputs, as the assembler is to read it.
pub fn without_escapes(line: &SourceLine) -> SourceLine {
    with_constants(line, &[])
}

fn with_constants(line: &SourceLine, constants: &[Term]) -> SourceLine {
    let (mut text, mut rest) = (String::new(), line.text.as_str());
    while let Some((before, after)) = rest.split_once('%') {
        let (digits, tail) = after.split_at(after.find(|next: char| !next.is_ascii_digit()).unwrap_or(after.len()));
        text.push_str(before);
        text.push_str(&match digits.parse().ok().and_then(|index: usize| constants.get(index)) {
            Some(Term::Number(value)) => value.to_string(),
            Some(_) => format!("{OPERAND}{digits}"),
            None => "%".into(),
        });
        rest = if digits.is_empty() { tail.strip_prefix('%').unwrap_or(tail) } else { tail };
    }
    SourceLine { place: line.place, text: text + rest }
}

/// The sections that the statement switches to become objects in flash.
fn assemble_statement(
    statement: &Statement,
    lines: &[SourceLine],
    constants: &[Term],
    around: &mut Surroundings<'_>,
) -> Result<Code, Stuck> {
    let unit = read(lines, statement.place, around.chip)?;
    let is_kept = |section: &Section| section.contents != Contents::Dropped && section.code.size() > 0;
    let ids: Vec<_> =
        unit.sections.iter().skip(1).map(|section| is_kept(section).then(|| around.globals.reserve())).collect();
    let link_section = |own: usize| {
        link(&unit.sections[own].code, |leaf| match *leaf {
            Leaf::Section(index) if index == own => Ok(Term::Address(Origin::Own, 0)),
            Leaf::Section(index) => match index.checked_sub(1).and_then(|index| ids[index]) {
                Some(id) => Ok(Term::Address(Origin::Symbol(Symbol::Global(id)), 0)),
                None => Err("another section cannot name a label in the middle of a C function".into()),
            },
            Leaf::Name(ref name) => {
                let operand =
                    name.strip_prefix(OPERAND).and_then(|digits| constants.get(digits.parse::<usize>().ok()?));
                operand.or(statement.names.get(&**name)).cloned().ok_or_else(|| undefined(name))
            }
        })
    };
    for (index, id) in (1..).zip(&ids).filter_map(|(index, id)| Some((index, (*id)?))) {
        let Section { ref name, place, space, address, alignment, .. } = unit.sections[index];
        if space != Space::Code {
            return Err(Stuck {
                place,
                reason: format!("assembly in a function cannot add to `{name}`; move that part outside"),
            });
        }
        let mut code = link_section(index)?;
        prepare(&mut code, statement.function, true, around.globals, around.marks);
        let (name, size, initial) = (name.clone(), code.size(), Initial::Assembled(Arc::new(code)));
        around
            .globals
            .insert(id, Global { name, place, size, alignment, space, address, read_only: true, initial, owner: None });
    }
    link_section(0)
}

pub const UNDEFINED: &str = "is not defined in any file";

pub fn undefined(name: &str) -> String {
    format!("`{name}` {UNDEFINED}")
}

/// Says what each name and section stands for.
pub fn link<S: Clone + PartialEq, T: Clone + PartialEq>(
    code: &Code<S>,
    mut meaning: impl FnMut(&S) -> Result<Term<T>, String>,
) -> Result<Code<T>, Stuck> {
    let mut link_item = |item: &Item<S>| {
        let terms =
            item.terms.iter().map(|term| term.substitute(&mut meaning)).collect::<Result<Vec<Term<T>>, String>>();
        let terms = terms.map_err(|reason| Stuck { place: item.place, reason })?;
        Ok(Item { offset: item.offset, size: item.size, place: item.place, content: item.content, terms })
    };
    let items = code.items.iter().map(&mut link_item).collect::<Result<Vec<Item<T>>, Stuck>>()?;
    Ok(Code { bytes: code.bytes.clone(), items, names: code.names.clone() })
}

/// Makes each access to memory volatile. Puts a label on both ways out of each branch, and on each jump or call that
/// could close a cycle; a statement's own cannot, since no section names a point in it.
pub fn prepare(code: &mut Code, function: FunctionId, is_section: bool, globals: &Globals, marks: &mut Marks) {
    for item in &mut code.items {
        let may_close_cycle = match item.target() {
            Some(&Term::Address(Origin::Own, offset)) => offset <= item.offset.into(),
            Some(Term::Address(Origin::Symbol(Symbol::Global(_)), _)) => is_section,
            _ => false,
        };
        let (effect, watched) = (item.effect(), watched_accesses(item, globals));
        let Content::Instruction { watch, labels, .. } = &mut item.content else { continue };
        let mut fresh =
            || Some(marks.labels.push(LabelOrigin { kind: LabelKind::Assembly, function, place: item.place }));
        *watch = watched;
        *labels = match effect {
            Some(Effect::Branch | Effect::Skip) => [fresh(), fresh()],
            _ => [may_close_cycle.then(fresh).flatten(), None],
        };
    }
}

/// Flash and the core's own registers are not watched.
fn watched_accesses(item: &Item, globals: &Globals) -> Watch {
    use avr::Opcode::{Elpm, ElpmImplied, Lpm, LpmImplied, LpmIncrement};
    use mcs51::Opcode::{ClrBit, Movc, MovcRelative, SetBit, StoreCarry};
    let Some(instruction) = item.instruction() else { return Watch::NONE };
    let reads_flash = matches!(
        instruction.opcode,
        Opcode::Avr(Lpm | LpmIncrement | LpmImplied | Elpm | ElpmImplied) | Opcode::Mcs51(Movc | MovcRelative)
    );
    let effect = instruction.opcode.definition().effect;
    let mut watch = Watch { reads: effect == Effect::Load && !reads_flash, writes: effect == Effect::Store, bit: None };
    if instruction.opcode.family() == Family::Avr
        && effect == Effect::Other
        && instruction.operands.iter().any(|operand| matches!(operand, Operand::Pair(..)))
    {
        // `xch` and its like, but not `elpm` with an increment.
        return if instruction.opcode == avr::Opcode::ElpmIncrement.into() { Watch::NONE } else { Watch::BOTH };
    }
    for (operand, role) in instruction.roles() {
        if operand.is_memory() && core_register(item, operand).is_none() {
            watch = Watch { reads: watch.reads || role.reads(), writes: watch.writes || role.writes(), bit: None };
            if let Operand::AddressBit(index, _) = operand {
                watch.bit = bit_position(&item.terms[index], globals);
                watch.reads &=
                    watch.bit.is_none() || !matches!(instruction.opcode, Opcode::Mcs51(SetBit | ClrBit | StoreCarry));
            }
        }
    }
    watch
}

/// The position in its byte of a bit that C knows as a bit: a `__bit` object, or one of a special function register.
fn bit_position(bit: &Term, globals: &Globals) -> Option<u8> {
    let address = match *bit {
        Term::Number(address @ 0x80..) => address,
        Term::Address(Origin::Symbol(Symbol::Global(id)), offset) if globals[id].space == Space::Bit => {
            i64::from(globals[id].address?) + offset
        }
        _ => return None,
    };
    Some(address as u8 % 8)
}
