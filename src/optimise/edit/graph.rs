//! Small changes to the graph that keep every path's marks.

use takt_semantics::marks::Mark;
use takt_semantics::rtl::{Block, BlockId, Edge, Function, Operand, Operation, Terminator, Value};

use super::Emitter;
use crate::analysis::{Flow, LoopId};

/// Returns the flow of what is left.
pub fn remove_unreachable(function: &mut Function) -> Flow {
    let flow = Flow::of(function);
    function.blocks.retain(|block, _| flow.is_reachable(block));
    flow
}

/// Adds instructions just before the block's terminator.
pub fn append<T>(function: &mut Function, block: BlockId, emit: impl FnOnce(&mut Emitter) -> T) -> T {
    let code = &mut function.blocks[block];
    let mut emitter = Emitter::new(&mut function.widths, code.place);
    let result = emit(&mut emitter);
    code.instructions.append(&mut emitter.instructions);
    result
}

/// Puts an empty block on the edge with this index. The marks stay before it, and the arguments after it.
pub fn split_edge(function: &mut Function, block: BlockId, index: usize) -> BlockId {
    let middle = function.blocks.reserve();
    let code = &mut function.blocks[block];
    let place = code.place;
    let edge = code.terminator.edges_mut().swap_remove(index);
    let target = std::mem::replace(&mut edge.target, middle);
    let terminator = Terminator::Goto(Edge { arguments: std::mem::take(&mut edge.arguments), ..Edge::to(target) });
    function.blocks.insert(middle, Block { parameters: Vec::new(), instructions: Vec::new(), terminator, place });
    middle
}

/// Leads all edges from `sources` to `target` through one new block, which is returned.
pub fn funnel(function: &mut Function, sources: &[BlockId], target: BlockId) -> BlockId {
    let Block { parameters, place, .. } = &function.blocks[target];
    let parameters: Vec<Value> =
        parameters.iter().map(|&parameter| function.widths.push(function.widths[parameter])).collect();
    let arguments = parameters.iter().copied().map(Operand::Value).collect();
    let terminator = Terminator::Goto(Edge { arguments, ..Edge::to(target) });
    let block = function.blocks.push(Block { parameters, instructions: Vec::new(), terminator, place: *place });
    sources.iter().for_each(|&from| redirect(function, from, target, block));
    block
}

/// Points the block's edges to `old` at `new`, which has parameters of the same widths.
pub fn redirect(function: &mut Function, block: BlockId, old: BlockId, new: BlockId) {
    let edges = function.blocks[block].terminator.edges_mut();
    edges.into_iter().filter(|edge| edge.target == old).for_each(|edge| edge.target = new);
}

/// Adds an argument to the block's edges to `target`.
pub fn pass_argument(function: &mut Function, block: BlockId, target: BlockId, argument: Operand) {
    let edges = function.blocks[block].terminator.edges_mut();
    edges.into_iter().filter(|edge| edge.target == target).for_each(|edge| edge.arguments.push(argument));
}

/// The edges that leave the loop, each as its block and its index there.
pub fn exits(function: &Function, flow: &Flow, id: LoopId) -> Vec<(BlockId, usize)> {
    let mut exits = Vec::new();
    for &block in &flow.loops[id].blocks {
        let edges = function.blocks[block].terminator.edges().into_iter().enumerate();
        exits.extend(edges.filter(|(_, edge)| !flow.is_in_loop(edge.target, id)).map(|(index, _)| (block, index)));
    }
    exits
}

/// The marks passed from the start of the block to the end of one of its edges.
pub fn edge_marks(block: &Block, edge: &Edge) -> Vec<Mark> {
    let own = block.instructions.iter().filter_map(|instruction| match instruction.operation {
        Operation::Mark(mark) => Some(mark),
        _ => None,
    });
    own.chain(edge.marks.iter().copied()).collect()
}

/// Keeps the items whose flag is set.
pub fn retain_by<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut flags = keep.iter();
    items.retain(|_| flags.next() == Some(&true));
}
