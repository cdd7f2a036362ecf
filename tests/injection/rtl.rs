//! Faults in RTL, and in the operators, marks and objects that other languages have too.

use takt_semantics::data::{Globals, Initial};
use takt_semantics::marks::{Mark, Marks};
use takt_semantics::operators::{Binary, Comparison};
use takt_semantics::rtl::{Block, Expression, Operand, Operation, Program, Terminator};

use crate::random::Random;
use crate::{Corrupt, Kind};

impl Corrupt for Program {
    fn corrupt(&mut self, kind: Kind, random: &mut Random) -> Option<()> {
        let block = random.pick(self.functions.values_mut().flat_map(|function| function.blocks.values_mut()))?;
        match kind {
            Kind::Operand => {
                let mut all = Vec::new();
                block.each_operand(|&operand| all.push(operand));
                let (chosen, new) = (random.pick(0..all.len())?, random.pick(all)?);
                let mut indexes = 0..;
                block
                    .each_operand_mut(|operand| *operand = if indexes.next() == Some(chosen) { new } else { *operand });
            }
            Kind::Opcode => match operation(block, random)? {
                Operation::Compute { expression: Expression::Binary(operator, ..), .. }
                | Operation::Update { operator, .. } => *operator = any_operator(random),
                Operation::Compute { expression, .. } => {
                    let Expression::SignExtend(operand) = *expression else { return None };
                    *expression = Expression::Resize(operand);
                }
                Operation::Load { volatile, .. } | Operation::Store { volatile, .. } => *volatile = !*volatile,
                _ => return None,
            },
            Kind::Condition => match &mut block.terminator {
                Terminator::Branch { condition, .. } => condition.comparison = any_comparison(random),
                Terminator::Switch { arms, .. } => random.pick(arms)?.first ^= 1,
                _ => return None,
            },
            Kind::Label if random.flip() => {
                random.remove(&mut block.instructions, |instruction| {
                    matches!(instruction.operation, Operation::Mark(_))
                })?;
            }
            Kind::Label => corrupt_marks(&mut random.pick(block.terminator.edges_mut())?.marks, &self.marks, random)?,
            Kind::Offset => match operation(block, random)? {
                Operation::Load { source: memory, .. } | Operation::Store { target: memory, .. } => {
                    memory.offset += i16::from(random.nudge());
                }
                Operation::Copy { size, .. } | Operation::Fill { size, .. } => *size = size.checked_sub(1)?,
                other => match random.pick(other.operands_mut())? {
                    Operand::Constant(bits, _) => *bits ^= u64::from(random.bit()),
                    Operand::Address { offset, .. } => *offset += i16::from(random.nudge()),
                    Operand::Value(_) | Operand::Undefined(_) => return None,
                },
            },
            Kind::Dropped => random.remove(&mut block.instructions, |_| true)?,
            Kind::Order => random.swap_neighbours(&mut block.instructions)?,
            Kind::Object => corrupt_initial_value(&mut self.globals, random)?,
        }
        Some(())
    }
}

fn operation<'a>(block: &'a mut Block, random: &mut Random) -> Option<&'a mut Operation> {
    Some(&mut random.pick(&mut block.instructions)?.operation)
}

pub fn any_operator(random: &mut Random) -> Binary {
    use Binary::*;
    let all = [Add, Subtract, Multiply, DivideUnsigned, And, Or, Xor, ShiftLeft, ShiftRightUnsigned, ShiftRightSigned];
    all[random.below(all.len())]
}

pub fn any_comparison(random: &mut Random) -> Comparison {
    use Comparison::*;
    let all = [Equal, NotEqual, LessUnsigned, LessSigned, AtLeastUnsigned, AtLeastSigned];
    all[random.below(all.len())]
}

/// Drops a mark, replaces a label, or adds one. A ghost is never replaced, since one of its own labels would do.
pub fn corrupt_marks(some: &mut Vec<Mark>, marks: &Marks, random: &mut Random) -> Option<()> {
    let other = Mark::Label(random.pick(marks.labels.keys())?);
    match random.below(3) {
        0 => random.remove(some, |_| true)?,
        1 => *random.pick(some.iter_mut().filter(|mark| matches!(mark, Mark::Label(_))))? = other,
        _ => some.push(other),
    }
    Some(())
}

pub fn corrupt_initial_value(globals: &mut Globals, random: &mut Random) -> Option<()> {
    let Initial::Bytes { bytes, relocations } = &mut random.pick(globals.values_mut())?.initial else { return None };
    match random.pick(relocations) {
        Some(relocation) => relocation.addend += i32::from(random.nudge()),
        None => *random.pick(bytes)? ^= random.bit(),
    }
    Some(())
}
