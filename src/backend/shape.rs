//! The shape of an ERTL or LTL graph: its loops, how often blocks run, and its simplest form.

use cranelift_entity::SecondaryMap;
use takt_semantics::graph::{Action, Block, BlockId, BranchKind, Edge, Function, Statement, Terminator};
use takt_semantics::isa::{Opcode, avr, mcs51};
use takt_semantics::marks::Mark;

use crate::analysis::Flow;

pub fn flow<R, F>(function: &Function<R, F>) -> Flow<BlockId> {
    Flow::of_graph(function.entry, function.blocks.bound(), |block| {
        function.blocks[block].terminator.edges().into_iter().map(|edge| edge.target)
    })
}

/// How many turns a loop is assumed to take.
const TURNS: f64 = 5.0;

/// Two values are seldom equal.
const ODDS_OF_EQUALITY: f64 = 0.5;

/// Estimates, for one call of the function.
pub struct Frequencies {
    pub blocks: SecondaryMap<BlockId, f64>,
    /// In the order of each block's edges.
    pub edges: SecondaryMap<BlockId, Vec<f64>>,
}

impl Frequencies {
    pub fn of<R, F>(function: &Function<R, F>, flow: &Flow<BlockId>) -> Self {
        let mut blocks: SecondaryMap<BlockId, f64> = SecondaryMap::new();
        let mut edges: SecondaryMap<BlockId, Vec<f64>> = SecondaryMap::new();
        blocks[function.entry] = 1.0;
        for &block in &flow.order {
            // The bounds keep long chains of exits, and deep nests, from drowning each other.
            let turns = if flow.is_loop_header(block) { TURNS } else { 1.0 };
            let typical = TURNS.powi(flow.loop_depth(block).min(6) as i32);
            blocks[block] = (blocks[block] * turns).clamp(typical / 256.0, typical);
            let stays = |edge: &Edge| flow.loop_of(block).is_none_or(|id| flow.is_in_loop(edge.target, id));
            let outgoing = function.blocks[block].terminator.edges();
            let mut odds: Vec<f64> = outgoing.iter().map(|edge| if stays(edge) { TURNS - 1.0 } else { 1.0 }).collect();
            if let Some(equal) = edge_if_equal(&function.blocks[block]).filter(|_| odds[0] == odds[1]) {
                odds[equal] *= ODDS_OF_EQUALITY;
            }
            let scale = blocks[block] / odds.iter().sum::<f64>();
            edges[block] = odds.iter().map(|odds| odds * scale).collect();
            for (edge, frequency) in outgoing.iter().zip(&edges[block]) {
                if flow.position(edge.target) > flow.position(block) {
                    blocks[edge.target] += frequency;
                }
            }
        }
        Self { blocks, edges }
    }
}

/// The index of the edge that a comparison of two values takes if they are equal.
fn edge_if_equal<R, F>(block: &Block<R, F>) -> Option<usize> {
    let Terminator::Branch { test, kind: BranchKind::Labelled, .. } = &block.terminator else { return None };
    match test.opcode {
        Opcode::Avr(avr::Opcode::Breq) => Some(0),
        Opcode::Avr(avr::Opcode::Brne) | Opcode::Mcs51(mcs51::Opcode::Cjne) => Some(1),
        _ => None,
    }
}

/// Puts statements on the edge with this index, in a block of their own if the edge has a sibling.
pub fn insert_on_edge<R, F>(
    function: &mut Function<R, F>,
    from: BlockId,
    index: usize,
    statements: Vec<Statement<R, F>>,
) {
    if matches!(function.blocks[from].terminator, Terminator::Goto(_)) {
        return function.blocks[from].statements.extend(statements);
    }
    let (between, place) = (function.blocks.reserve(), function.blocks[from].place);
    let target = std::mem::replace(&mut function.blocks[from].terminator.edges_mut()[index].target, between);
    function.blocks.insert(between, Block { statements, terminator: Terminator::Goto(Edge::to(target)), place });
}

/// Sends edges past blocks that only pass marks, joins straight lines, and drops what is unreachable.
pub fn simplify<R, F>(function: &mut Function<R, F>) {
    let blocks: Vec<BlockId> = function.blocks.ids().collect();
    // Inner conditionals have higher numbers than the block that branches around them.
    for &id in blocks.iter().rev() {
        if let Terminator::Branch { kind: BranchKind::Balanced { join }, watch, taken, otherwise, .. } =
            &function.blocks[id].terminator
            && !watch.reads
            && [taken, otherwise].iter().all(|edge| does_nothing(function, edge.target, *join))
        {
            function.blocks[id].terminator = Terminator::Goto(Edge::to(*join));
        }
    }
    let mut is_join: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    for block in function.blocks.values() {
        if let Terminator::Branch { kind: BranchKind::Balanced { join }, .. } = block.terminator {
            is_join[join] = true;
        }
    }
    for &id in blocks.iter().rev() {
        let mut terminator = std::mem::replace(&mut function.blocks[id].terminator, Terminator::Stop);
        for edge in terminator.edges_mut() {
            // An endless loop of empty blocks shrinks to one block, where this stops.
            while !is_join[edge.target]
                && let Some((marks, target)) = forwarding(&function.blocks[edge.target])
                && target != edge.target
            {
                edge.marks.extend(marks);
                edge.target = target;
            }
        }
        function.blocks[id].terminator = terminator;
    }
    let flow = flow(function);
    function.blocks.retain(|id, _| flow.is_reachable(id));
    for &id in &flow.order {
        while let Some(Block { terminator: Terminator::Goto(edge), .. }) = function.blocks.get(id)
            && flow.predecessors(edge.target).len() == 1
            && !is_join[edge.target]
        {
            let edge = edge.clone();
            let next = function.blocks.remove(edge.target).expect("each block is absorbed once");
            let block = &mut function.blocks[id];
            let marks = edge.marks.into_iter().map(|mark| Statement { place: block.place, action: Action::Mark(mark) });
            block.statements.extend(marks.chain(next.statements));
            (block.terminator, block.place) = (next.terminator, next.place);
        }
    }
}

fn does_nothing<R, F>(function: &Function<R, F>, mut block: BlockId, join: BlockId) -> bool {
    while block != join {
        let Some((_, next)) = forwarding(&function.blocks[block]) else { return false };
        block = next;
    }
    true
}

/// The marks and target of a block that only passes marks.
fn forwarding<R, F>(block: &Block<R, F>) -> Option<(Vec<Mark>, BlockId)> {
    let Terminator::Goto(edge) = &block.terminator else { return None };
    let marks = block.statements.iter().map(|statement| match statement.action {
        Action::Mark(mark) => Some(mark),
        _ => None,
    });
    Some((marks.chain(edge.marks.iter().copied().map(Some)).collect::<Option<_>>()?, edge.target))
}
