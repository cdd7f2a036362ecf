//! Passes on natural loops, and the form that they share.

mod affine;
pub mod count_down;
mod evolution;
mod extract;
pub mod invariants;
pub mod repeat;
pub mod rotate;
pub mod strength;
pub mod tabulate;
pub mod unroll;

use cranelift_entity::SecondaryMap;
use takt_semantics::rtl::{BlockId, Function, Operand, Operation, Terminator, Value};

use super::edit::funnel;
use crate::analysis::{Flow, LoopId, homes};

/// A function's loops, each with one edge in, from a block that only jumps to it, and one edge back.
pub struct Loops {
    pub flow: Flow,
    /// The block that defines each value.
    homes: SecondaryMap<Value, Option<BlockId>>,
}

impl Loops {
    /// `None`, and no change, if there are no loops. Simplifying removes the blocks that this adds if they stay empty.
    pub fn prepare(function: &mut Function) -> Option<Self> {
        let flow = Flow::of(function);
        if flow.loops.is_empty() {
            return None;
        }
        for (id, found) in flow.loops.iter() {
            let (back, entries): (Vec<BlockId>, Vec<BlockId>) =
                flow.predecessors(found.header).iter().partition(|&&from| flow.is_in_loop(from, id));
            if entries.len() > 1 || !matches!(function.blocks[entries[0]].terminator, Terminator::Goto(_)) {
                funnel(function, &entries, found.header);
            }
            if back.len() > 1 {
                funnel(function, &back, found.header);
            }
        }
        Some(Self { flow: Flow::of(function), homes: homes(function) })
    }

    pub fn header(&self, id: LoopId) -> BlockId {
        self.flow.loops[id].header
    }

    pub fn preheader(&self, id: LoopId) -> BlockId {
        self.flow.predecessors(self.header(id))[0]
    }

    pub fn latch(&self, id: LoopId) -> BlockId {
        self.flow.loops[id].latches[0]
    }

    pub fn is_invariant(&self, operand: Operand, id: LoopId) -> bool {
        operand.as_value().is_none_or(|value| self.homes[value].is_some_and(|home| !self.flow.is_in_loop(home, id)))
    }

    pub fn has_exit(&self, function: &Function, block: BlockId, id: LoopId) -> bool {
        function.blocks[block].terminator.edges().iter().any(|edge| !self.flow.is_in_loop(edge.target, id))
    }

    /// For each block, how many of its first instructions run whenever the loop is entered. They come before any
    /// exit, and before any call or inner cycle, which might not end.
    pub fn certain_instructions(&self, function: &Function, id: LoopId) -> SecondaryMap<BlockId, usize> {
        let mut certain = SecondaryMap::new();
        for &block in &self.flow.loops[id].blocks {
            let instructions = &function.blocks[block].instructions;
            let call =
                instructions.iter().position(|instruction| matches!(instruction.operation, Operation::Call { .. }));
            if self.flow.dominates(block, self.latch(id)) {
                certain[block] = call.unwrap_or(instructions.len());
            }
            if call.is_some()
                || self.has_exit(function, block, id)
                || block != self.header(id) && self.flow.closes_cycle(block)
            {
                break;
            }
        }
        certain
    }
}
