//! Sets DPTR, or its high byte, before a loop in which it only ever gets one constant.

use takt_semantics::chip::Family;
use takt_semantics::graph::{Action, BlockId, Terminator};
use takt_semantics::isa::mcs51::Opcode::{Mov, MovPointer};
use takt_semantics::isa::mcs51::{DPH, DPL};
use takt_semantics::isa::{Operand, Physical};
use takt_semantics::ltl::{Function, Statement};

use super::{insert_before, plain, writes};
use crate::analysis::Loop;
use crate::backend::liveness::Liveness;
use crate::backend::shape;

pub fn function(function: &mut Function) {
    let (flow, liveness) = (shape::flow(function), Liveness::of(function, Family::Mcs51));
    // Outer loops first. What is hoisted from one leaves nothing of its kind in the loops inside.
    for cycle in flow.loops.values().rev() {
        let Some(setting) = [&[DPL, DPH][..], &[DPH]].into_iter().find_map(|halves| {
            only_setting(function, cycle, halves)
                .filter(|_| !halves.iter().any(|half| liveness.at_start(cycle.header).contains(half)))
        }) else {
            continue;
        };
        for &block in &cycle.blocks {
            function.blocks[block].statements.retain(|statement| statement.action != setting.action);
        }
        for from in flow.distinct_predecessors(cycle.header).filter(|from| !cycle.latches.contains(from)) {
            insert_before(function, from, cycle.header, || vec![setting.clone()]);
        }
    }
}

/// The one move of a constant by which the loop changes these registers, if it has no other way to.
fn only_setting(function: &Function, cycle: &Loop<BlockId>, halves: &[Physical]) -> Option<Statement> {
    let blocks = || cycle.blocks.iter().map(|&block| &function.blocks[block]);
    let statements = blocks().flat_map(|block| &block.statements);
    let mut changes = statements.filter(|statement| halves.iter().any(|&half| writes(statement, half)));
    let first = changes.next()?;
    let expected = if halves.len() == 2 { MovPointer } else { Mov };
    let is_constant = matches!(plain(first), Some((opcode, _, Operand::Immediate(_))) if opcode == expected);
    let has_table = blocks().any(|block| matches!(block.terminator, Terminator::Table { .. }));
    let is_same = |other: &Statement| matches!(other.action, Action::Execute(..)) && other.action == first.action;
    (is_constant && !has_table && changes.all(is_same)).then(|| first.clone())
}
