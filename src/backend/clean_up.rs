//! Removes needless copies, constants, instructions and blocks from ERTL or LTL.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use takt_semantics::chip::Family;
use takt_semantics::graph::{Action, BlockId, BranchKind, Function, Program, Terminator};
use takt_semantics::isa::{
    Constant, Effect, Instruction, Operand, Physical, RegisterName, RegisterSet, Role, Watch, mcs51,
};

use super::liveness::{Live, Liveness};
use super::shape;
use crate::options::Options;
use crate::parallel;
use crate::pass::Refusal;

pub fn clean_up<R: RegisterName, F: Send>(program: &mut Program<R, F>, options: &Options) -> Result<(), Refusal> {
    let registers = super::target(program.family).registers(options, &program.globals);
    let tracked = registers.allocatable.into_iter().collect::<RegisterSet>() | registers.scratch;
    parallel::each(&mut program.functions, |function| {
        shape::simplify(function);
        number_values(function);
        remove_dead_code(function, program.family, tracked);
        shape::simplify(function);
    });
    Ok(())
}

fn remove_dead_code<R: RegisterName, F>(function: &mut Function<R, F>, family: Family, tracked: RegisterSet) {
    let liveness = Liveness::ignoring(function, family, |live, action| live.can_drop(action, tracked));
    let mut live = Live::new(function.register_bound);
    for id in function.blocks.ids().collect::<Vec<BlockId>>() {
        liveness.before_terminator(function, id, &mut live);
        let statements = &mut function.blocks[id].statements;
        statements.reverse();
        statements.retain(|statement| {
            let is_needed = !live.can_drop(&statement.action, tracked);
            if is_needed {
                live.step_back(&statement.action);
            }
            is_needed
        });
        statements.reverse();
    }
}

/// What a register holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value<R> {
    Constant(Constant),
    /// Some value, told apart by its number. `home` is the first virtual register that held it, if any.
    Opaque {
        number: u32,
        home: R,
    },
}

/// What registers hold along one path through a tree of blocks.
struct Contents<R> {
    /// By register index.
    values: Vec<Option<Value<R>>>,
    /// The physical registers that have had a value.
    touched: RegisterSet,
    /// The changes on this path, so that it can be retraced.
    log: Vec<(R, Option<Value<R>>)>,
    numbers: u32,
}

/// Drops moves of what their target holds already, and reads each value from its first virtual register.
fn number_values<R: RegisterName, F>(function: &mut Function<R, F>) {
    let flow = shape::flow(function);
    let mut is_counted_loop: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    for block in function.blocks.values() {
        if let Terminator::Branch { kind: BranchKind::Counted, taken, .. } = &block.terminator {
            is_counted_loop[taken.target] = true;
        }
    }
    let values = vec![None; function.register_bound.max(Physical::COUNT)];
    let mut contents = Contents { values, touched: RegisterSet::default(), log: Vec::new(), numbers: 0 };
    let mut pending: Vec<(BlockId, usize)> =
        flow.order.iter().filter(|&&id| flow.predecessors(id).len() != 1).map(|&id| (id, 0)).collect();
    while let Some((id, depth)) = pending.pop() {
        contents.retrace(depth);
        let block = &mut function.blocks[id];
        // The cost checker starts afresh at each mark, and must see a counter being set.
        let keeps_constants = block.terminator.edges().iter().any(|edge| is_counted_loop[edge.target]);
        block.statements.retain_mut(|statement| match &mut statement.action {
            Action::Execute(instruction, watch) => !contents.run(instruction, *watch == Watch::NONE, keeps_constants),
            Action::Call(_) | Action::Frame(_) => {
                contents.forget_physical();
                true
            }
            Action::Mark(_) => true,
        });
        match &mut block.terminator {
            Terminator::Branch { test, .. } => _ = contents.run(test, false, true),
            Terminator::Table { .. } => contents.forget_physical(),
            Terminator::Goto(_) | Terminator::Return | Terminator::Stop => {}
        }
        let successors = block.terminator.edges().into_iter().map(|edge| edge.target);
        pending.extend(
            successors.filter(|&next| flow.predecessors(next).len() == 1).map(|next| (next, contents.log.len())),
        );
    }
}

impl<R: RegisterName> Contents<R> {
    fn set(&mut self, register: R, value: Option<Value<R>>) {
        let old = std::mem::replace(&mut self.values[register.index()], value);
        if old != value {
            self.log.push((register, old));
            register.as_physical().into_iter().for_each(|name| self.touched.insert(name));
        }
    }

    fn retrace(&mut self, depth: usize) {
        self.log.drain(depth..).rev().for_each(|(register, old)| self.values[register.index()] = old);
    }

    fn forget_physical(&mut self) {
        self.touched.iter().for_each(|name| self.set(name.into(), None));
    }

    fn value_of(&mut self, register: R) -> Value<R> {
        self.values[register.index()].unwrap_or_else(|| {
            self.numbers += 1;
            let value = Value::Opaque { number: self.numbers, home: register };
            self.set(register, Some(value));
            value
        })
    }

    /// Follows one instruction, and says whether it can go.
    fn run(&mut self, instruction: &mut Instruction<R>, is_optional: bool, keeps_constants: bool) -> bool {
        let accesses = instruction.accesses();
        let is_written = |register: R| accesses.iter().any(|&(other, role)| other == register && role.writes());
        for (position, (operand, role)) in instruction.roles().enumerate() {
            if operand.register_role(role) == Role::Read {
                let original =
                    |register: R| self.home_of(register).filter(|&home| !is_written(home)).unwrap_or(register);
                instruction.operands[position] = operand.map(original, |constant| constant);
            }
        }
        // Only two registers can point. If both kept their values for later, none would be left for a virtual pointer.
        let is_virtual_pointer = |operand: &Operand<R, Constant>| matches!(operand, Operand::Indirect(pointer) if pointer.as_physical().is_none());
        if instruction.operands.iter().any(is_virtual_pointer) {
            self.set(mcs51::r(1).into(), None);
        }
        let moves = self.moves(instruction);
        let is_held = |&(target, value): &(R, Value<R>)| {
            self.values[target.index()].is_some_and(|held| match (held, value) {
                (Value::Opaque { number, .. }, Value::Opaque { number: other, .. }) => number == other,
                _ => held == value && !keeps_constants,
            })
        };
        let is_to_itself = instruction.as_copy().is_some_and(|(target, source)| target == source);
        if is_optional && !moves.is_empty() && (is_to_itself || moves.iter().all(is_held)) {
            return true;
        }
        accesses.iter().filter(|(_, role)| role.writes()).for_each(|&(register, _)| self.set(register, None));
        for (target, mut value) in moves {
            if let Value::Opaque { home, .. } = &mut value
                && home.as_physical().is_some()
            {
                *home = target;
            }
            self.set(target, Some(value));
        }
        false
    }

    /// The virtual register that first held this one's value, if it still does.
    fn home_of(&self, register: R) -> Option<R> {
        let value @ Value::Opaque { home, .. } = self.values[register.index()]? else { return None };
        let are_virtual = home.as_physical().is_none() && register.as_physical().is_none();
        (are_virtual && self.values[home.index()] == Some(value)).then_some(home)
    }

    /// What a move gives each of its target registers; nothing for other instructions.
    fn moves(&mut self, instruction: &Instruction<R>) -> SmallVec<[(R, Value<R>); 2]> {
        if instruction.opcode.definition().effect != Effect::Copy {
            return SmallVec::new();
        }
        match instruction.operands {
            [Operand::Register(target), Operand::Register(source), _] => smallvec![(target, self.value_of(source))],
            [Operand::Register(target), Operand::Immediate(constant), _] => {
                smallvec![(target, Value::Constant(constant))]
            }
            [Operand::Pair(low, high), Operand::Pair(from_low, from_high), _] => {
                smallvec![(low, self.value_of(from_low)), (high, self.value_of(from_high))]
            }
            [Operand::Pair(low, high), Operand::Immediate(constant), _] => {
                smallvec![
                    (low, Value::Constant(constant.select_byte(0))),
                    (high, Value::Constant(constant.select_byte(1)))
                ]
            }
            _ => SmallVec::new(),
        }
    }
}
