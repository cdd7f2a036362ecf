//! Gives a value a second name while it only passes through a crowded part of the function that is seldom entered. It
//! can then wait in memory there, and keep a register where it is used.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use takt_semantics::ertl::{Function, Statement};
use takt_semantics::graph::{Action, BlockId, BranchKind, Terminator};
use takt_semantics::isa::{Instruction, Register, RegisterName};

use super::Context;
use super::rewrite::{Draft, Extent, instructions, statements};
use crate::analysis::Flow;
use crate::backend::liveness::{Live, Liveness};
use crate::backend::shape::{self, Frequencies};

/// A block is crowded if fewer registers than this are left, since not every register suits every operand.
const SPARE: usize = 6;
/// A value is stored on the way in and loaded on the way out.
const COPIES_PER_VISIT: f64 = 2.0;
/// How many blocks the regions may have in all.
const MOST_WORK: usize = 20_000;
/// How many second names there may be beyond one for each register. Else they grow as the square of the function.
const SPARE_NAMES: usize = 1_000;

/// An edge, as its block and its index there.
type EdgeId = (BlockId, usize);

struct Region {
    blocks: Vec<BlockId>,
    entries: Vec<EdgeId>,
    exits: Vec<EdgeId>,
}

pub fn split(context: &Context<'_>, draft: &mut Draft) {
    let function = &draft.function;
    let flow = shape::flow(function);
    let (frequencies, liveness) = (Frequencies::of(function, &flow), Liveness::of(function, context.family));
    let is_crowded = crowded_blocks(context, function, &liveness);
    let mut use_counts = vec![0.0; draft.roles.len()];
    for (id, block) in function.blocks.iter() {
        for (register, _) in instructions(block).flat_map(Instruction::accesses) {
            use_counts[register.index()] += frequencies.blocks[id];
        }
    }
    // The values that have a second name in each block. Regions come before those within them.
    let mut renamed: SecondaryMap<BlockId, Vec<Register>> = SecondaryMap::new();
    // On one edge, the copies that leave a region come before those that enter another.
    let mut copies: BTreeMap<EdgeId, [Vec<Statement>; 2]> = BTreeMap::new();
    let (mut work, most_registers) = (0, 2 * draft.roles.len() + SPARE_NAMES);
    for &top in &flow.order[1..] {
        let Some(region) = Region::under(&draft.function, &flow, top) else { continue };
        work += region.blocks.len();
        if work > MOST_WORK || draft.roles.len() > most_registers {
            break;
        }
        if !region.blocks.iter().any(|&block| is_crowded[block]) {
            continue;
        }
        let entered: f64 = region.entries.iter().map(|&(from, index)| frequencies.edges[from][index]).sum();
        let code = region.blocks.iter().flat_map(|&block| instructions(&draft.function.blocks[block]));
        let used: FxHashSet<Register> = code.flat_map(Instruction::accesses).map(|(register, _)| register).collect();
        for &outer in liveness.at_start(top) {
            let pays = COPIES_PER_VISIT * entered < use_counts[outer.index()];
            if !pays || !draft.can_spill(outer) || used.contains(&outer) || renamed[top].contains(&outer) {
                continue;
            }
            let inner = draft.fresh(Extent::Whole);
            region.blocks.iter().for_each(|&block| renamed[block].push(outer));
            let function = &draft.function;
            let is_needed = |&&(from, index): &&EdgeId| {
                liveness.at_start(function.blocks[from].terminator.edges()[index].target).contains(&outer)
            };
            let leaving =
                region.exits.iter().filter(is_needed).map(|&edge| (edge, 0, context.target.copy(outer, inner)));
            let entering = region.entries.iter().map(|&edge| (edge, 1, context.target.copy(inner, outer)));
            for (edge, turn, copy) in leaving.chain(entering) {
                copies.entry(edge).or_default()[turn].extend(statements([copy], function.blocks[edge.0].place));
            }
        }
    }
    for ((from, index), code) in copies {
        shape::insert_on_edge(&mut draft.function, from, index, code.concat());
    }
}

impl Region {
    /// The blocks of its loop that `top` dominates, if it heads that loop or a labelled branch leads to it.
    fn under(function: &Function, flow: &Flow<BlockId>, top: BlockId) -> Option<Self> {
        let kind = |block: BlockId| match function.blocks[block].terminator {
            Terminator::Branch { kind, .. } => Some(kind),
            _ => None,
        };
        let is_top = match flow.predecessors(top) {
            all if flow.is_loop_header(top) => all.iter().all(|&from| kind(from) != Some(BranchKind::Counted)),
            all => matches!(*all, [from] if kind(from) == Some(BranchKind::Labelled)),
        };
        is_top.then_some(())?;
        let is_inside = |block: BlockId| {
            flow.dominates(top, block) && flow.loop_of(top).is_none_or(|id| flow.is_in_loop(block, id))
        };
        let edges = |from: BlockId| {
            let edges = function.blocks[from].terminator.edges().into_iter().enumerate();
            edges.map(move |(index, edge)| ((from, index), edge.target))
        };
        let entering = flow.distinct_predecessors(top).filter(|&from| !is_inside(from)).flat_map(edges);
        let entries = entering.filter(|&(_, target)| target == top).map(|(edge, _)| edge).collect();
        let mut region = Self { blocks: vec![top], entries, exits: Vec::new() };
        let (mut seen, mut next) = (FxHashSet::from_iter([top]), 0);
        while let Some(&block) = region.blocks.get(next) {
            for (edge, target) in edges(block) {
                if !is_inside(target) {
                    region.exits.push(edge);
                } else if seen.insert(target) {
                    region.blocks.push(target);
                }
            }
            next += 1;
        }
        // The entries of a table share their edges, and must take the same time.
        let is_table = |&(from, _): &EdgeId| matches!(function.blocks[from].terminator, Terminator::Table { .. });
        (!region.entries.iter().chain(&region.exits).any(is_table)).then_some(region)
    }
}

fn crowded_blocks(
    context: &Context<'_>,
    function: &Function,
    liveness: &Liveness<Register>,
) -> SecondaryMap<BlockId, bool> {
    let mut live = Live::new(function.register_bound);
    let mut is_crowded = SecondaryMap::new();
    for (id, block) in function.blocks.iter() {
        liveness.before_terminator(function, id, &mut live);
        for statement in block.statements.iter().rev() {
            let changed =
                if let Action::Call(call) = &statement.action { context.effect_of(call).0.count() } else { 0 };
            is_crowded[id] |= live.registers().len() + changed as usize + SPARE > context.order.len();
            live.step_back(&statement.action);
        }
    }
    is_crowded
}
