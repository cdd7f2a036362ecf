//! Gives a value a second name inside each loop that only reads it, so that it can have a register there without
//! holding one everywhere. Where registers suffice, the two names are merged again.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use takt_semantics::graph::{BlockId, Terminator};
use takt_semantics::isa::{Instruction, Register, RegisterName};

use super::Context;
use super::rewrite::{Draft, Extent, instructions, rename_in, statements};
use crate::backend::shape;

pub fn around_loops(context: &Context<'_>, draft: &mut Draft) {
    let flow = shape::flow(&draft.function);
    // Blocks made for the entry of an inner loop are not in `flow`, so outer loops go first.
    for (id, cycle) in flow.loops.iter().rev() {
        let entries: Vec<BlockId> =
            flow.distinct_predecessors(cycle.header).filter(|&from| !flow.is_in_loop(from, id)).collect();
        // The entries of a table share their edges, and must take the same time.
        if entries.iter().any(|&from| matches!(draft.function.blocks[from].terminator, Terminator::Table { .. })) {
            continue;
        }
        let (mut read, mut written) = (BTreeSet::new(), BTreeSet::new());
        let code = cycle.blocks.iter().flat_map(|&block| instructions(&draft.function.blocks[block]));
        for (register, role) in
            code.flat_map(Instruction::accesses).filter(|(register, _)| register.as_physical().is_none())
        {
            if role.writes() { &mut written } else { &mut read }.insert(register);
        }
        let mut names: FxHashMap<Register, Register> = FxHashMap::default();
        let mut copies = Vec::new();
        for &outer in read.difference(&written) {
            let inner = draft.fresh(Extent::Whole);
            draft.roles[inner.index()].original = draft.roles[outer.index()].original;
            names.insert(outer, inner);
            copies.push(context.target.copy(inner, outer));
        }
        for &block in &cycle.blocks {
            rename_in(&mut draft.function.blocks[block], &mut |register| *names.get(&register).unwrap_or(&register));
        }
        for from in entries.into_iter().filter(|_| !copies.is_empty()) {
            let place = draft.function.blocks[from].place;
            let count = draft.function.blocks[from].terminator.edges().len();
            for edge in 0..count {
                if draft.function.blocks[from].terminator.edges()[edge].target == cycle.header {
                    shape::insert_on_edge(&mut draft.function, from, edge, statements(copies.clone(), place).collect());
                }
            }
        }
    }
}
