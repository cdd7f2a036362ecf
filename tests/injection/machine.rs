//! Faults in the languages of machine instructions: ERTL, LTL, assembly and the image.

use takt_semantics::asm::{self, Line, Notes};
use takt_semantics::data::{Globals, Space};
use takt_semantics::graph::{self, Action, Terminator};
use takt_semantics::image::Image;
use takt_semantics::isa::{Base, Constant, Effect, Instruction, Operand, RegisterName};
use takt_semantics::marks::Marks;

use crate::random::Random;
use crate::rtl::{corrupt_initial_value, corrupt_marks};
use crate::{Corrupt, Kind};

impl<R: RegisterName, F> Corrupt for graph::Program<R, F> {
    fn corrupt(&mut self, kind: Kind, random: &mut Random) -> Option<()> {
        const ONE_IN_SETUP: usize = 30;
        if random.below(ONE_IN_SETUP) == 0 {
            return match kind {
                Kind::Dropped => random.remove(&mut self.setup, |_| true),
                _ => corrupt_instruction(random.pick(&mut self.setup)?, &[], kind, random),
            };
        }
        let other_function = random.pick(self.functions.ids())?;
        let all = self.functions.iter().flat_map(|(id, function)| function.blocks.ids().map(move |block| (id, block)));
        let (id, block) = random.pick(all)?;
        let function = &mut self.functions[id];
        let other_block = random.pick(function.blocks.ids())?;
        let statements = [block, other_block].into_iter().flat_map(|id| &function.blocks[id].statements);
        let others: Vec<Instruction<R>> = statements
            .filter_map(|statement| if let Action::Execute(other, _) = statement.action { Some(other) } else { None })
            .collect();
        let block = &mut function.blocks[block];
        let is_mark = |statement: &graph::Statement<R, F>| matches!(statement.action, Action::Mark(_));
        match kind {
            Kind::Object => corrupt_object(&mut self.globals, random)?,
            Kind::Dropped => random.remove(&mut block.statements, |statement| !is_mark(statement))?,
            Kind::Order => random.swap_neighbours(&mut block.statements)?,
            Kind::Label if random.flip() => random.remove(&mut block.statements, is_mark)?,
            Kind::Label => corrupt_marks(&mut random.pick(block.terminator.edges_mut())?.marks, &self.marks, random)?,
            Kind::Condition => match &mut block.terminator {
                Terminator::Branch { taken, otherwise, .. } if random.flip() => std::mem::swap(taken, otherwise),
                Terminator::Branch { test, .. } => {
                    corrupt_instruction(
                        test,
                        &others,
                        random.pick([Kind::Opcode, Kind::Operand, Kind::Offset])?,
                        random,
                    )?;
                }
                Terminator::Table { entries, .. } => random.swap_neighbours(entries)?,
                _ => return None,
            },
            Kind::Offset if random.below(4) == 0 => random.pick(block.terminator.edges_mut())?.target = other_block,
            Kind::Operand | Kind::Opcode | Kind::Offset => match &mut random.pick(&mut block.statements)?.action {
                Action::Execute(_, watch) if kind == Kind::Opcode && (watch.reads || watch.writes) => {
                    *watch = Default::default();
                }
                Action::Execute(instruction, _) => corrupt_instruction(instruction, &others, kind, random)?,
                Action::Call(call) => call.callee = Some(other_function),
                Action::Mark(_) | Action::Frame(_) => return None,
            },
        }
        Some(())
    }
}

impl Corrupt for asm::Program {
    fn corrupt(&mut self, kind: Kind, random: &mut Random) -> Option<()> {
        const NEARBY: usize = 40;
        let index = random.below(self.lines.len());
        let nearby = self.lines.iter().skip(index.saturating_sub(NEARBY)).take(2 * NEARBY);
        let others: Vec<Instruction> = nearby
            .filter_map(|line| if let Line::Instruction(other, _) = line { Some(*other) } else { None })
            .collect();
        match (kind, &mut self.lines[index]) {
            (Kind::Object, _) => corrupt_object(&mut self.globals, random)?,
            (Kind::Order, _) => random.swap_neighbours(self.lines.get_mut(index..index + 2)?)?,
            (Kind::Dropped, Line::Instruction(..)) => _ = self.lines.remove(index),
            (Kind::Label, Line::Instruction(_, notes)) => corrupt_notes(notes, &self.marks, random)?,
            (Kind::Condition, Line::Instruction(test, _)) => {
                matches!(test.opcode.definition().effect, Effect::Branch | Effect::Skip).then_some(())?;
                corrupt_instruction(test, &others, Kind::Opcode, random)?;
            }
            (_, Line::Instruction(_, notes)) if !notes.targets.is_empty() => {
                random.remove(&mut notes.targets, |_| true)?
            }
            (_, Line::Instruction(instruction, _)) => corrupt_instruction(instruction, &others, kind, random)?,
            _ => return None,
        }
        Some(())
    }
}

impl Corrupt for Image {
    fn corrupt(&mut self, kind: Kind, random: &mut Random) -> Option<()> {
        let (&address, notes) = random.pick(&mut self.certificate.notes)?;
        let length = self.family.instruction_set().decode(&self.flash[address as usize..], address)?.form.bytes;
        let bytes = &mut self.flash[address as usize..][..length];
        match kind {
            Kind::Label => corrupt_notes(notes, &self.certificate.marks, random)?,
            // Zeros are `nop` on both families.
            Kind::Dropped => bytes.fill(0),
            Kind::Order => random.swap_neighbours(bytes)?,
            Kind::Operand | Kind::Opcode | Kind::Condition | Kind::Offset => *random.pick(bytes)? ^= random.bit(),
            Kind::Object => {
                let last = *self.certificate.notes.keys().next_back()?;
                *random.pick(&mut self.flash[last as usize..])? ^= random.bit();
            }
        }
        Some(())
    }
}

/// `others` supply wrong operands that are plausible.
fn corrupt_instruction<R: RegisterName>(
    instruction: &mut Instruction<R>,
    others: &[Instruction<R>],
    kind: Kind,
    random: &mut Random,
) -> Option<()> {
    if kind == Kind::Opcode {
        let opcodes = instruction.opcode.family().instruction_set().definitions.iter().map(|row| row.opcode);
        let variants = opcodes.map(|opcode| Instruction { opcode, ..*instruction });
        *instruction = random.pick(variants.filter(|variant| variant != instruction && variant.form().is_some()))?;
        return Some(());
    }
    let operand = random.pick(instruction.operands.iter_mut().filter(|operand| **operand != Operand::None))?;
    match (kind, operand) {
        (Kind::Offset, Operand::RegisterBit(_, bit) | Operand::AddressBit(_, bit)) => *bit ^= 1,
        // Only the low bits, so that the constant stays within its field.
        (Kind::Offset, Operand::Immediate(constant @ Constant { base: Base::Zero, .. })) => constant.offset ^= 1,
        (Kind::Offset, Operand::Immediate(constant) | Operand::Address(constant)) => {
            constant.offset += i32::from(random.nudge());
        }
        (_, operand) => {
            let is_alike = |other: &Operand<R, Constant>| {
                std::mem::discriminant(other) == std::mem::discriminant(operand) && other != operand
            };
            *operand = random.pick(others.iter().flat_map(|other| other.operands).filter(is_alike))?;
        }
    }
    Some(())
}

fn corrupt_notes<T>(notes: &mut Notes<T>, marks: &Marks, random: &mut Random) -> Option<()> {
    corrupt_marks(random.pick([&mut notes.arriving, &mut notes.jumping, &mut notes.falling])?, marks, random)
}

/// Changes an initial value, or moves an object in RAM onto another or by a little.
fn corrupt_object(globals: &mut Globals, random: &mut Random) -> Option<()> {
    let placed = || globals.iter().filter(|(_, global)| global.space != Space::Code && global.address.is_some());
    let Some((id, moved)) = random.pick(placed()).filter(|_| random.below(4) != 0) else {
        return corrupt_initial_value(globals, random);
    };
    let (_, other) = random.pick(placed().filter(|(_, other)| other.space == moved.space))?;
    let nudged = moved.address?.checked_add_signed(random.nudge().into());
    globals[id].address = if random.flip() { other.address } else { nudged };
    Some(())
}
