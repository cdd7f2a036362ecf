//! A loop as a function of its own, on which a change can be tried at a cost that depends only on the loop's size.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::rtl::{Block, BlockId, Function, Operand, Terminator, Value};
use takt_semantics::table::Table;

use super::Loops;
use crate::analysis::LoopId;
use crate::optimise::edit::rename_results;

/// The function's entry is the preheader, and its parameters are what the loop uses from outside. Every exit returns
/// the header's parameters as they are to be next, which stand for what the loop computes. It is fit only for
/// measuring. Also returns the loop's blocks in it, the header first.
pub fn loop_alone(function: &Function, loops: &Loops, id: LoopId) -> (Function, Vec<BlockId>) {
    let originals = &loops.flow.loops[id].blocks;
    let mut blocks: Table<BlockId, Block> = Table::default();
    let entry = blocks.reserve();
    let inside: Vec<BlockId> = originals.iter().map(|_| blocks.reserve()).collect();
    let new_block: FxHashMap<BlockId, BlockId> = originals.iter().copied().zip(inside.iter().copied()).collect();
    let mut widths = PrimaryMap::new();
    let mut names: FxHashMap<Value, Value> = FxHashMap::default();
    let mut inputs = Vec::new();
    let mut rename = |value: &mut Value| {
        *value = *names.entry(*value).or_insert_with_key(|&old| {
            let new = widths.push(function.widths[old]);
            inputs.extend(loops.is_invariant(old.into(), id).then_some(new));
            new
        });
    };
    let way_in = &function.blocks[loops.preheader(id)];
    let way_in = Block {
        parameters: Vec::new(),
        instructions: Vec::new(),
        terminator: way_in.terminator.clone(),
        place: way_in.place,
    };
    let bodies = originals.iter().map(|block| (new_block[block], function.blocks[*block].clone()));
    for (new, mut block) in bodies.chain([(entry, way_in)]) {
        let edges = block.terminator.edges();
        let onward: Vec<Operand> = edges.iter().flat_map(|edge| &edge.arguments).copied().collect();
        let leaving: Vec<bool> = edges.iter().map(|edge| !new_block.contains_key(&edge.target)).collect();
        drop(edges);
        for (edge, leaves) in block.terminator.edges_mut().into_iter().zip(leaving) {
            if leaves {
                let terminator = Terminator::Return(onward.clone());
                edge.arguments.clear();
                edge.target = blocks.push(Block {
                    parameters: Vec::new(),
                    instructions: Vec::new(),
                    terminator,
                    place: block.place,
                });
            } else {
                edge.target = new_block[&edge.target];
            }
        }
        blocks.insert(new, block);
    }
    for block in blocks.values_mut() {
        block.parameters.iter_mut().for_each(&mut rename);
        block.instructions.iter_mut().for_each(|instruction| rename_results(&mut instruction.operation, &mut rename));
        block.each_operand_mut(|operand| {
            if let Operand::Value(value) = operand {
                rename(value);
            }
        });
    }
    blocks[entry].parameters = inputs;
    let Function { place, inlining, .. } = *function;
    (
        Function {
            name: String::new(),
            place,
            inlining,
            linkage: Default::default(),
            results: Vec::new(),
            entry,
            blocks,
            widths,
            slots: Table::default(),
        },
        inside,
    )
}
