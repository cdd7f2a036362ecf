//! Keeps a value in A or DPTR across blocks. A move into one of them goes if every path leaves the value there; if
//! only some do, the move goes to the others. The register that held the value is then often dead.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use takt_semantics::graph::{Action, BlockId, BranchKind, Function, Statement, Terminator};
use takt_semantics::isa::mcs51::Opcode::{Mov, MovPointer};
use takt_semantics::isa::mcs51::{A, DPH, DPL};
use takt_semantics::isa::{Instruction, Operand, Physical, RegisterName, Role, Watch};

use super::{Argument, execute, insert_before, is_virtual, parts, plain, touches, writes};
use crate::analysis::Flow;
use crate::backend::shape;
use crate::mcs51::registers::named;
use crate::options::Level;

const HOLDERS: [Physical; 3] = [A, DPL, DPH];

/// Pairs of one of the `HOLDERS` and a register or constant that it equals.
#[derive(Clone, PartialEq)]
struct Held<R>(Vec<(Physical, Argument<R>)>);

impl<R: RegisterName> Held<R> {
    fn has(&self, holder: Physical, value: Argument<R>) -> bool {
        self.0.contains(&(holder, value))
    }

    /// Whether the instruction is a move that would change nothing.
    fn implies(&self, instruction: &Instruction<R>) -> bool {
        let moves = moves(instruction);
        let is_held =
            |&(target, value): &(R, Argument<R>)| holder(target).is_some_and(|holder| self.has(holder, value));
        !moves.is_empty() && moves.iter().all(is_held)
    }

    fn run(&mut self, instruction: &Instruction<R>) {
        if self.implies(instruction) {
            return;
        }
        let mut gained = Vec::new();
        for (target, source) in moves(instruction) {
            let equals = |&holder: &Physical| source == named(holder) || self.has(holder, source);
            let sharers: Vec<Physical> = HOLDERS.into_iter().filter(equals).collect();
            gained.extend(sharers.iter().map(|&sharer| (sharer, Operand::Register(target))));
            if let Some(holder) = holder(target) {
                let others = self.0.iter().filter(|(other, _)| sharers.contains(other)).map(|&(_, value)| value);
                gained.extend(others.chain([source]).map(|value| (holder, value)));
            }
        }
        for (register, _) in instruction.accesses().into_iter().filter(|(_, role)| role.writes()) {
            self.0.retain(|&(holder, value)| register != holder.into() && value != Operand::Register(register));
        }
        for (holder, value) in gained {
            if value != named(holder) && !self.has(holder, value) {
                self.0.push((holder, value));
            }
        }
    }

    fn step<F>(&mut self, action: &Action<R, F>) {
        match action {
            Action::Execute(instruction, _) => self.run(instruction),
            Action::Call(_) | Action::Frame(_) => self.0.clear(),
            Action::Mark(_) => {}
        }
    }
}

fn holder<R: RegisterName>(register: R) -> Option<Physical> {
    register.as_physical().filter(|name| HOLDERS.contains(name))
}

/// What a move of a register or a constant gives each of its targets.
fn moves<R: RegisterName>(instruction: &Instruction<R>) -> Vec<(R, Argument<R>)> {
    match parts(instruction) {
        (Mov, Operand::Register(target), source @ (Operand::Register(_) | Operand::Immediate(_))) => {
            vec![(target, source)]
        }
        (MovPointer, pair, Operand::Immediate(address)) => pair
            .registers()
            .zip(0..)
            .map(|(half, index)| (half, Operand::Immediate(address.select_byte(index))))
            .collect(),
        _ => Vec::new(),
    }
}

/// What holds at the end of each block.
struct Exits<R: RegisterName>(SecondaryMap<BlockId, Option<Held<R>>>);

impl<R: RegisterName> Exits<R> {
    fn of<F>(function: &Function<R, F>, flow: &Flow<BlockId>) -> Self {
        let mut exits = Self(SecondaryMap::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in &flow.order {
                let (block, mut held) = (&function.blocks[id], exits.entering(flow, id));
                block.statements.iter().for_each(|statement| held.step(&statement.action));
                match &block.terminator {
                    Terminator::Branch { test, .. } => held.run(test),
                    Terminator::Table { .. } => held.0.clear(),
                    Terminator::Goto(_) | Terminator::Return | Terminator::Stop => {}
                }
                // Only ever fewer, so that this ends.
                if let Some(old) = &exits.0[id] {
                    held.0.retain(|pair| old.0.contains(pair));
                }
                changed |= exits.0[id].as_ref().is_none_or(|old| old.0.len() != held.0.len());
                exits.0[id] = Some(held);
            }
        }
        exits
    }

    fn entering(&self, flow: &Flow<BlockId>, block: BlockId) -> Held<R> {
        let mut known = flow.predecessors(block).iter().filter_map(|&from| self.0[from].as_ref());
        let mut held = known.next().cloned().unwrap_or(Held(Vec::new()));
        known.for_each(|other| held.0.retain(|pair| other.0.contains(pair)));
        held
    }
}

pub fn function<R: RegisterName, F>(function: &mut Function<R, F>, level: Level) {
    complete_paths(function, level);
    let flow = shape::flow(function);
    let exits = Exits::of(function, &flow);
    let walkers = if level == Level::Speed { taken_from_pointer(function) } else { FxHashSet::default() };
    for &id in &flow.order {
        let mut held = exits.entering(&flow, id);
        function.blocks[id].statements.retain_mut(|statement| {
            if let Action::Execute(instruction, Watch::NONE) = &mut statement.action {
                if held.implies(instruction) {
                    return false;
                }
                if let Some((source @ Operand::Register(name), Role::Read)) = instruction.roles().nth(1)
                    && walkers.contains(&name)
                    && !instruction.as_copy().is_some_and(|(target, _)| is_virtual(target))
                    && let Some(half) = [DPL, DPH].into_iter().find(|&half| held.has(half, source))
                {
                    instruction.operands[1] = named(half);
                }
            }
            held.step(&statement.action);
            true
        });
    }
}

/// The virtual registers that get half of DPTR. Reading DPTR in their place may leave them dead.
fn taken_from_pointer<R: RegisterName, F>(function: &Function<R, F>) -> FxHashSet<R> {
    let statements = function.blocks.values().flat_map(|block| &block.statements);
    let taken = statements.filter_map(|statement| match plain(statement)? {
        (Mov, Operand::Register(target), source) if source == named(DPL) || source == named(DPH) => Some(target),
        _ => None,
    });
    taken.filter(|&target| is_virtual(target)).collect()
}

/// Where a join begins by setting a holder, and the likelier ways there have set it already, sets it on the others.
fn complete_paths<R: RegisterName, F>(function: &mut Function<R, F>, level: Level) {
    let flow = shape::flow(function);
    let exits = Exits::of(function, &flow);
    let mut is_balanced: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    for block in function.blocks.values() {
        if let Terminator::Branch { kind: BranchKind::Balanced { join }, .. } = block.terminator {
            is_balanced[join] = true;
        }
    }
    let mut additions: Vec<(BlockId, BlockId, Physical, Argument<R>)> = Vec::new();
    for &join in flow.order.iter().filter(|&&id| flow.predecessors(id).len() > 1 && !is_balanced[id]) {
        for holder in HOLDERS {
            let Some(value) = first_setting(&function.blocks[join].statements, holder) else { continue };
            let (having, lacking): (Vec<BlockId>, Vec<BlockId>) = flow
                .distinct_predecessors(join)
                .partition(|&from| exits.0[from].as_ref().is_some_and(|held| held.has(holder, value)));
            // A move on one of a branch's edges may need a jump of its own, which only a loop pays for.
            let is_cheap = |&from: &BlockId| {
                matches!(function.blocks[from].terminator, Terminator::Goto(_))
                    || flow.is_loop_header(join) && flow.position(from) < flow.position(join) && level == Level::Speed
            };
            if !having.is_empty()
                && lacking.len() <= if level == Level::Speed { 2 } else { 1 }
                && lacking.iter().all(is_cheap)
            {
                additions.extend(lacking.into_iter().map(|from| (from, join, holder, value)));
            }
        }
    }
    for group in additions.chunk_by(|one, next| one.1 == next.1) {
        let join = group[0].1;
        for from in flow.distinct_predecessors(join).filter(|&from| group.iter().any(|addition| addition.0 == from)) {
            let place = function.blocks[from].place;
            let settings = || {
                let own = group.iter().filter(|addition| addition.0 == from);
                own.map(|&(.., holder, value)| Statement { place, action: execute(Mov, [named(holder), value]) })
                    .collect()
            };
            insert_before(function, from, join, settings);
        }
    }
}

/// The register or constant that the statements put in `holder` before any other use of it, as it is at their start.
fn first_setting<R: RegisterName, F>(statements: &[Statement<R, F>], holder: Physical) -> Option<Argument<R>> {
    let index = statements.iter().position(|statement| touches(statement, holder.into()))?;
    let (Mov, target, source) = plain(&statements[index])? else { return None };
    let is_unchanged = match source {
        Operand::Register(name) => {
            self::holder(name).is_none() && !statements[..index].iter().any(|earlier| writes(earlier, name))
        }
        _ => matches!(source, Operand::Immediate(_)) && holder != A,
    };
    (target == named(holder) && is_unchanged).then_some(source)
}
