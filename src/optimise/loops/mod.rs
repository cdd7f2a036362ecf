//! Passes on natural loops, and the form that they share.

mod affine;
pub mod count_down;
mod evolution;
pub mod exits;
mod extract;
pub mod idioms;
pub mod invariants;
pub mod repeat;
pub mod rotate;
pub mod shifts;
pub mod strength;
pub mod tabulate;
pub mod unroll;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use takt_semantics::marks::{Mark, Marks, Step};
use takt_semantics::rtl::{BlockId, Edge, Function, Operand, Operation, Terminator, Value};

use super::edit::{edge_marks, exits, funnel};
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
        let bound = function.blocks.bound();
        for (id, found) in flow.loops.iter() {
            let (back, entries): (Vec<BlockId>, Vec<BlockId>) =
                flow.predecessors(found.header).iter().partition(|&&from| flow.is_in_loop(from, id));
            if entries.len() > 1 || !matches!(function.blocks[entries[0]].terminator, Terminator::Goto(_)) {
                gather(function, &entries, found.header);
            }
            if back.len() > 1 {
                gather(function, &back, found.header);
            }
        }
        let flow = if function.blocks.bound() == bound { flow } else { Flow::of(function) };
        Some(Self { flow, homes: homes(function) })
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

    /// Whether the loop exists for the time that it takes.
    pub fn waits(&self, function: &Function, id: LoopId, marks: &Marks) -> bool {
        let mut blocks = self.flow.loops[id].blocks.iter().map(|&block| &function.blocks[block]);
        blocks.any(|code| code.terminator.edges().into_iter().any(|edge| marks.any_waits(&edge_marks(code, edge))))
    }

    /// The values of the loop that are used after it.
    pub fn results(&self, function: &Function, id: LoopId) -> Vec<Value> {
        let mut found = BTreeSet::new();
        let mut see = |operand: &Operand| found.extend(operand.as_value().filter(|_| !self.is_invariant(*operand, id)));
        for (block, index) in exits(function, &self.flow, id) {
            function.blocks[block].terminator.edges()[index].arguments.iter().for_each(&mut see);
        }
        for &block in self.flow.order.iter().filter(|&&block| !self.flow.is_in_loop(block, id)) {
            function.blocks[block].each_operand(&mut see);
        }
        found.into_iter().collect()
    }

    /// Leads the preheader straight to where the loop's one exit goes, past a ghost of every way through the loop.
    /// The caller must know that the loop ends, and must supply what it did.
    pub fn skip(&self, function: &mut Function, id: LoopId, marks: &mut Marks) -> Option<()> {
        let [(last, index)] = exits(function, &self.flow, id)[..] else { return None };
        let blocks = &self.flow.loops[id].blocks;
        let node = |block: BlockId| blocks.iter().position(|&other| other == block).unwrap_or(blocks.len());
        let mut paths: Vec<(usize, Vec<Mark>, usize)> = Vec::new();
        for (from, code) in blocks.iter().map(|&block| &function.blocks[block]).enumerate() {
            paths.extend(
                code.terminator.edges().into_iter().map(|edge| (from, edge_marks(code, edge), node(edge.target))),
            );
        }
        let steps: Vec<Step> = paths.iter().map(|(from, passed, to)| (*from, &passed[..], *to)).collect();
        let ghost = marks.ghost_of_region(&steps, blocks.len())?;
        let leaving = function.blocks[last].terminator.edges()[index].clone();
        let entering = &mut function.blocks[self.preheader(id)].terminator;
        let marks = entering.edges()[0].marks.iter().copied().chain([ghost]).collect();
        *entering = Terminator::Goto(Edge { marks, ..leaving });
        Some(())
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

/// Leads the edges to the header through one block. What they all pass goes on under its own name, so that the first
/// value and the step of a counter can still be seen.
fn gather(function: &mut Function, sources: &[BlockId], header: BlockId) {
    let block = funnel(function, sources, header);
    let mut shared: Option<Vec<Option<Operand>>> = None;
    for edge in
        sources.iter().flat_map(|&from| function.blocks[from].terminator.edges()).filter(|edge| edge.target == block)
    {
        let shared = shared.get_or_insert_with(|| edge.arguments.iter().copied().map(Some).collect());
        shared
            .iter_mut()
            .zip(&edge.arguments)
            .for_each(|(shared, argument)| _ = shared.take_if(|known| known != argument));
    }
    let onward = function.blocks[block].terminator.edges_mut().into_iter().flat_map(|edge| &mut edge.arguments);
    onward.zip(shared.unwrap_or_default()).for_each(|(argument, shared)| *argument = shared.unwrap_or(*argument));
}
