//! Gives each operand that cannot be just any register a register of its own, with copies in and out. The other
//! registers are then free of constraints, and can always be spilled.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_semantics::graph::BlockId;
use takt_semantics::isa::{Instruction, Operand, Physical, Register, RegisterName, RegisterSet};

use super::Context;
use super::rewrite::{Draft, Extent};

/// One register, or a pair, that serves one operand.
pub struct Pinned {
    pub registers: SmallVec<[Register; 2]>,
    /// The choices for the first.
    pub class: RegisterSet,
}

/// What the table allows for each operand, by the instruction's shape.
#[derive(Default)]
pub struct Classes(FxHashMap<Instruction<Register, ()>, [RegisterSet; 3]>);

impl Classes {
    fn of(&mut self, instruction: &Instruction<Register>) -> [RegisterSet; 3] {
        let anonymous = |register: Register| Register::from_index(register.index().min(Physical::COUNT));
        *self.0.entry(instruction.map(anonymous, |_| ())).or_insert_with(|| {
            let mut classes = [RegisterSet::default(); 3];
            for form in instruction.opcode.definition().forms.iter().filter(|form| form.admits(instruction)) {
                (0..form.fields.len()).for_each(|position| classes[position] |= form.registers(position));
            }
            classes
        })
    }
}

pub fn isolate(context: &Context<'_>, classes: &mut Classes, draft: &mut Draft) -> Vec<Pinned> {
    let mut pinned = Vec::new();
    for id in draft.function.blocks.ids().collect::<Vec<BlockId>>() {
        draft.edit(id, |draft, _, instruction, around| {
            let classes = classes.of(instruction);
            for (position, (operand, role)) in instruction.roles().enumerate() {
                let is_free =
                    !matches!(operand, Operand::Pair(..)) && (context.allocatable - classes[position]).is_empty();
                if is_free || operand.registers().all(|register| register.as_physical().is_some()) {
                    continue;
                }
                let (role, mut registers) = (operand.register_role(role), SmallVec::new());
                let isolate = |register: Register| {
                    let own = draft.fresh(Extent::Fixed);
                    around.before.extend(role.reads().then(|| context.target.copy(own, register)));
                    around.after.extend(role.writes().then(|| context.target.copy(register, own)));
                    registers.push(own);
                    own
                };
                instruction.operands[position] = operand.map(isolate, |constant| constant);
                pinned.push(Pinned { registers, class: classes[position] });
            }
            true
        });
    }
    pinned
}
