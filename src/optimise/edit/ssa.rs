//! Keeps a function in SSA form while values are replaced, variables become values and blocks are copied.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use takt_semantics::operators::Width;
use takt_semantics::rtl::{BlockId, Function, Operand, Operation, Value};

use super::{pass_argument, remove_unreachable};
use crate::analysis::{Flow, homes};

/// Values to be replaced by other operands. Replacements may chain, but not in a cycle.
#[derive(Default)]
pub struct Substitution {
    replacements: SecondaryMap<Value, Option<Operand>>,
}

impl Substitution {
    pub fn replace(&mut self, value: Value, by: Operand) {
        self.replacements[value] = Some(by);
    }

    pub fn resolve(&self, mut operand: Operand) -> Operand {
        while let Some(replacement) = operand.as_value().and_then(|value| self.replacements[value]) {
            operand = replacement;
        }
        operand
    }

    pub fn apply(&self, function: &mut Function) {
        if !self.replacements.is_empty() {
            function
                .blocks
                .values_mut()
                .for_each(|block| block.each_operand_mut(|operand| *operand = self.resolve(*operand)));
        }
    }
}

/// For each block, the joins where its dominance ends.
pub struct Frontiers<'a> {
    flow: &'a Flow,
    joins: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>,
}

impl<'a> Frontiers<'a> {
    pub fn of(flow: &'a Flow) -> Self {
        let mut joins: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>> = SecondaryMap::new();
        for &join in &flow.order {
            for from in flow.distinct_predecessors(join) {
                let mut above = Some(from);
                while let Some(block) =
                    above.filter(|&block| above != flow.dominator(join) && joins[block].last() != Some(&join))
                {
                    joins[block].push(join);
                    above = flow.dominator(block);
                }
            }
        }
        Self { flow, joins }
    }
}

/// Something that is assigned in several blocks. Asking for its value adds just the block parameters that are needed.
pub struct Variable<'a> {
    flow: &'a Flow,
    width: Width,
    at_end: FxHashMap<BlockId, Operand>,
    at_start: FxHashMap<BlockId, Operand>,
    /// Where different assignments may meet.
    joins: FxHashSet<BlockId>,
}

impl<'a> Variable<'a> {
    /// `at_end` has the last assignment of each block that makes one.
    pub fn new(frontiers: &Frontiers<'a>, width: Width, at_end: FxHashMap<BlockId, Operand>) -> Self {
        let mut joins = FxHashSet::default();
        let mut pending: Vec<BlockId> = at_end.keys().copied().collect();
        while let Some(block) = pending.pop() {
            pending.extend(frontiers.joins[block].iter().filter(|&&join| joins.insert(join)));
        }
        Self { flow: frontiers.flow, width, at_end, at_start: FxHashMap::default(), joins }
    }

    /// The variable's value as `block` is entered.
    pub fn value_entering(&mut self, function: &mut Function, block: BlockId) -> Operand {
        let mut unfed = Vec::new();
        let value = self.look_up(function, block, &mut unfed);
        while let Some(join) = unfed.pop() {
            for from in self.flow.distinct_predecessors(join) {
                let argument =
                    self.at_end.get(&from).copied().unwrap_or_else(|| self.look_up(function, from, &mut unfed));
                pass_argument(function, from, join, argument);
            }
        }
        value
    }

    /// Climbs the dominator tree. A join that gets a parameter is added to `unfed`, for its edges to get arguments.
    fn look_up(&mut self, function: &mut Function, mut block: BlockId, unfed: &mut Vec<BlockId>) -> Operand {
        let mut passed: SmallVec<[BlockId; 8]> = SmallVec::new();
        let value = loop {
            if let Some(&known) = self.at_start.get(&block) {
                break known;
            }
            passed.push(block);
            if self.joins.contains(&block) {
                let parameter = function.widths.push(self.width);
                function.blocks[block].parameters.push(parameter);
                unfed.push(block);
                break parameter.into();
            }
            let Some(above) = self.flow.dominator(block) else { break Operand::Undefined(self.width) };
            if let Some(&assigned) = self.at_end.get(&above) {
                break assigned;
            }
            block = above;
        };
        self.at_start.extend(passed.into_iter().map(|block| (block, value)));
        value
    }
}

/// Copies of blocks. The caller points edges at them as it likes; `finish` then makes each use of a copied value see
/// whichever of its definitions ran last.
#[derive(Default)]
pub struct Copies {
    /// For each value of a copied block: every block that defines it, with its name there.
    definitions: BTreeMap<Value, FxHashMap<BlockId, Operand>>,
    any: bool,
}

impl Copies {
    /// The copy has the same edges. It must not be copied itself.
    pub fn copy(&mut self, function: &mut Function, original: BlockId) -> BlockId {
        let id = function.blocks.reserve();
        let mut block = function.blocks[original].clone();
        let mut names: FxHashMap<Value, Value> = FxHashMap::default();
        let mut rename = |value: &mut Value| {
            let name = function.widths.push(function.widths[*value]);
            let definitions = [(original, Operand::Value(*value)), (id, name.into())];
            self.definitions.entry(*value).or_default().extend(definitions);
            names.insert(std::mem::replace(value, name), name);
        };
        block.parameters.iter_mut().for_each(&mut rename);
        block.instructions.iter_mut().for_each(|instruction| rename_results(&mut instruction.operation, &mut rename));
        block.each_operand_mut(|operand| {
            if let Some(&name) = operand.as_value().and_then(|value| names.get(&value)) {
                *operand = name.into();
            }
        });
        function.blocks.insert(id, block);
        self.any = true;
        id
    }

    /// Returns whether any block was copied.
    pub fn finish(self, function: &mut Function) -> bool {
        if !self.any {
            return false;
        }
        let flow = remove_unreachable(function);
        let mut users: BTreeMap<Value, Vec<BlockId>> = BTreeMap::new();
        for &block in &flow.order {
            function.blocks[block].each_operand(|operand| {
                if let Operand::Value(value) = *operand
                    && self.definitions.get(&value).is_some_and(|at_end| at_end.get(&block) != Some(operand))
                {
                    users.entry(value).or_default().push(block);
                }
            });
        }
        // Uses get names of their own first, to tell them from the arguments that the variables add.
        let mut aliases: FxHashMap<(Value, BlockId), Value> = FxHashMap::default();
        for (&value, blocks) in &users {
            for &block in blocks {
                aliases.entry((value, block)).or_insert_with(|| function.widths.push(function.widths[value]));
            }
        }
        for (block, code) in function.blocks.iter_mut() {
            code.each_operand_mut(|operand| {
                if let Some(&alias) = operand.as_value().and_then(|value| aliases.get(&(value, block))) {
                    *operand = alias.into();
                }
            });
        }
        let frontiers = Frontiers::of(&flow);
        let mut substitution = Substitution::default();
        for (value, at_end) in self.definitions {
            let Some(blocks) = users.get(&value) else { continue };
            let mut variable = Variable::new(&frontiers, function.widths[value], at_end);
            for &block in blocks {
                substitution.replace(aliases[&(value, block)], variable.value_entering(function, block));
            }
        }
        substitution.apply(function);
        true
    }
}

/// Visits the values that an operation defines.
pub fn rename_results(operation: &mut Operation, mut rename: impl FnMut(&mut Value)) {
    match operation {
        Operation::Compute { result, .. }
        | Operation::Load { result, .. }
        | Operation::Allocate { result, .. }
        | Operation::SaveStack { result } => rename(result),
        Operation::Call { results, .. } => results.iter_mut().for_each(rename),
        Operation::Store { .. }
        | Operation::Intrinsic(_)
        | Operation::Update { .. }
        | Operation::Copy { .. }
        | Operation::Fill { .. }
        | Operation::Mark(_)
        | Operation::RestoreStack { .. } => {}
    }
}

/// Numbers the values and the blocks afresh, in their old order, if many have gone. Every analysis takes time for each
/// number.
pub fn compact(function: &mut Function) {
    let (mut blocks, mut values) = (0, 0);
    for block in function.blocks.values() {
        let results = block.instructions.iter().map(|instruction| instruction.operation.results().len());
        (blocks, values) = (blocks + 1, values + block.parameters.len() + results.sum::<usize>());
    }
    let is_sparse = |count: usize, bound: usize| 4 * count < 3 * bound;
    if is_sparse(values, function.widths.len()) {
        renumber_values(function);
    }
    if is_sparse(blocks, function.blocks.bound()) {
        renumber_blocks(function);
    }
}

fn renumber_blocks(function: &mut Function) {
    let mut old = std::mem::take(&mut function.blocks);
    let mut names: SecondaryMap<BlockId, Option<BlockId>> = SecondaryMap::with_capacity(old.bound());
    for id in (0..old.bound()).map(BlockId::new) {
        names[id] = old.remove(id).map(|block| function.blocks.push(block));
    }
    let edges = function.blocks.values_mut().flat_map(|block| block.terminator.edges_mut());
    for id in edges.map(|edge| &mut edge.target).chain([&mut function.entry]) {
        *id = names[*id].expect("an edge leads to a block");
    }
}

fn renumber_values(function: &mut Function) {
    let homes = homes(function);
    let kept: Vec<Value> = function.widths.keys().filter(|&value| homes[value].is_some()).collect();
    let mut names: SecondaryMap<Value, Option<Value>> = SecondaryMap::with_capacity(function.widths.len());
    let old = std::mem::take(&mut function.widths);
    kept.into_iter().for_each(|value| names[value] = Some(function.widths.push(old[value])));
    let rename = |value: &mut Value| *value = names[*value].unwrap_or(*value);
    for block in function.blocks.values_mut() {
        block.parameters.iter_mut().for_each(rename);
        block.instructions.iter_mut().for_each(|instruction| rename_results(&mut instruction.operation, rename));
        block.each_operand_mut(|operand| {
            if let Operand::Value(value) = *operand {
                // Only a block that is never reached can use a value that has gone.
                *operand = names[value].map_or(Operand::Undefined(old[value]), Operand::Value);
            }
        });
    }
}
