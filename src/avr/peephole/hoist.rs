//! Loads the constants of an innermost loop once, before it, as far as there are registers to spare.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use takt_semantics::ertl::{Function, Program, Statement};
use takt_semantics::graph::{Action, BlockId, BranchKind, Terminator};
use takt_semantics::isa::avr::Opcode::{Ldi, Mov};
use takt_semantics::isa::{Constant, Instruction, Operand, Register, RegisterName, Role, Watch};

use super::{opcode, plain};
use crate::backend::liveness::{Live, Liveness};
use crate::backend::{clean_up, shape};
use crate::options::Options;
use crate::pass::Refusal;

/// The most values that are live at once, constants included. It leaves the allocator room for pairs and products.
const MOST_LIVE: usize = 24;

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    for function in program.functions.values_mut().filter(|function| !function.convention.reentrant) {
        let flow = shape::flow(function);
        let (liveness, constants) = (Liveness::of(function, program.family), constants(function));
        let mut live = Live::new(function.register_bound);
        let mut loads = Vec::new();
        for (id, cycle) in flow.loops.iter().filter(|(_, cycle)| cycle.is_innermost) {
            let entries: Vec<BlockId> =
                flow.distinct_predecessors(cycle.header).filter(|&from| !flow.is_in_loop(from, id)).collect();
            // The entries of a table must take the same time, and a counter is set just before its loop.
            let is_plain = |&block: &BlockId| {
                !matches!(function.blocks[block].terminator, Terminator::Branch { kind: BranchKind::Counted, .. })
            };
            let has_table =
                entries.iter().any(|&from| matches!(function.blocks[from].terminator, Terminator::Table { .. }));
            let Some(busiest) = pressure(function, &cycle.blocks, &liveness, &mut live) else { continue };
            if !has_table && cycle.blocks.iter().all(is_plain) {
                loads.push((cycle, entries, MOST_LIVE.saturating_sub(busiest)));
            }
        }
        for (cycle, entries, spare) in loads {
            let code = hoist(function, &cycle.blocks, &constants, spare);
            for from in entries.into_iter().filter(|_| !code.is_empty()) {
                let count = function.blocks[from].terminator.edges().len();
                for index in 0..count {
                    if function.blocks[from].terminator.edges()[index].target == cycle.header {
                        shape::insert_on_edge(function, from, index, code.clone());
                    }
                }
            }
        }
    }
    clean_up(program, options)
}

/// The virtual registers that only ever hold one constant, and are not just copied.
fn constants(function: &Function) -> FxHashMap<Register, Constant> {
    let mut all: FxHashMap<Register, Option<Constant>> = FxHashMap::default();
    for statement in function.blocks.values().flat_map(|block| &block.statements) {
        let Action::Execute(instruction, _) = &statement.action else { continue };
        for (register, role) in instruction.accesses() {
            if role != Role::Read || instruction.as_copy().is_some() {
                all.entry(register)
                    .and_modify(|known| *known = None)
                    .or_insert(loaded(statement).map(|(_, value)| value));
            }
        }
    }
    all.into_iter().filter_map(|(register, value)| Some((register, value?))).collect()
}

fn loaded(statement: &Statement) -> Option<(Register, Constant)> {
    match plain(statement).filter(|instruction| opcode(instruction) == Ldi)?.operands {
        [Operand::Register(target), Operand::Immediate(value), _] if target.as_physical().is_none() => {
            Some((target, value))
        }
        _ => None,
    }
}

/// The most registers that are live at once in the blocks. `None` if they make a call.
fn pressure(
    function: &Function,
    blocks: &[BlockId],
    liveness: &Liveness<Register>,
    live: &mut Live<Register>,
) -> Option<usize> {
    let mut most = 0;
    for &block in blocks {
        liveness.before_terminator(function, block, live);
        for statement in function.blocks[block].statements.iter().rev() {
            if matches!(statement.action, Action::Call(_)) {
                return None;
            }
            most = most.max(live.registers().len());
            live.step_back(&statement.action);
        }
    }
    Some(most)
}

/// Turns the loads of the `spare` commonest constants into copies, and returns the loads of what those copy.
fn hoist(
    function: &mut Function,
    blocks: &[BlockId],
    constants: &FxHashMap<Register, Constant>,
    spare: usize,
) -> Vec<Statement> {
    let mut sites: BTreeMap<Constant, Vec<(BlockId, usize, Register)>> = BTreeMap::new();
    for &block in blocks {
        for (position, statement) in function.blocks[block].statements.iter().enumerate() {
            if let Some((target, value)) = loaded(statement).filter(|(target, _)| constants.contains_key(target)) {
                sites.entry(value).or_default().push((block, position, target));
            }
        }
    }
    let mut ranked: Vec<_> = sites.into_iter().collect();
    ranked.sort_by_key(|(_, sites)| std::cmp::Reverse(sites.len()));
    let mut code = Vec::new();
    for (value, sites) in ranked.into_iter().take(spare) {
        let holder = Operand::Register(Register::from_index(function.register_bound));
        function.register_bound += 1;
        for &(block, position, target) in &sites {
            let copy = Instruction::new(Mov, [Operand::Register(target), holder]);
            function.blocks[block].statements[position].action = Action::Execute(copy, Watch::NONE);
        }
        let action = Action::Execute(Instruction::new(Ldi, [holder, Operand::Immediate(value)]), Watch::NONE);
        code.push(Statement { place: function.blocks[blocks[0]].place, action });
    }
    code
}
