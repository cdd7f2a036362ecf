//! What the analysis works out once about each function.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashSet;
use takt_semantics::data::FunctionId;
use takt_semantics::marks::{Label, LabelKind, Mark};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{
    Base, Block, BlockId, Edge, Expression, Function, Memory, Operand, Operation, Program, SlotId, Terminator, Value,
};
use takt_semantics::source::Place;
use takt_semantics::table::Table;

use super::counters::{Counter, Finder, Sums, Test};
use super::nesting::{CycleId, Nesting, live_values};
use super::slice::Slice;
use crate::analysis::{Aliases, CallGraph, Definitions, Flow, accesses, demanded_bits_given};
use crate::bound::facts::{Claim, FactId, Facts};

#[derive(Clone)]
pub struct Plan {
    /// The function, with only the instructions that can decide a branch.
    pub sliced: Function,
    pub needed: SecondaryMap<Value, bool>,
    pub returns_values: bool,
    /// Whether it has a loop, and subtracts one variable from another after it.
    pub measures_pointers: bool,
    /// The bits of each value that can decide a branch.
    pub demanded: SecondaryMap<Value, u64>,
    pub definitions: Definitions,
    pub flow: Flow,
    pub nesting: Nesting,
    pub blocks: SecondaryMap<BlockId, BlockPlan>,
    pub loops: PrimaryMap<CycleId, LoopPlan>,
    /// Those whose addresses are needed.
    pub slots: Vec<SlotId>,
    /// The fact that limits how often it is active at once.
    pub depth: Option<(FactId, u64)>,
}

#[derive(Clone, Default)]
pub struct BlockPlan {
    /// States wait only where paths meet, or enter or leave a loop. This is the latest such block on the way here.
    pub root: Option<BlockId>,
    /// For a root, the values of a state that waits there.
    pub carried: Vec<Value>,
    /// What the block computes before its branch from values that the branch tells more about, as in `n--`.
    pub dependents: Vec<(Value, Expression)>,
    /// The values that still equal bytes of memory at the block's end.
    pub mirrors: Vec<(Memory, Value)>,
}

#[derive(Clone)]
pub struct LoopPlan {
    pub place: Place,
    /// The label that starts each turn, if the source has a loop statement.
    pub label: Option<Label>,
    pub counters: Vec<Counter>,
    pub tests: Vec<Test>,
    pub fact: Option<LoopFact>,
}

/// A fact about how often a loop's body runs, in terms of its turns: the jumps back to its head.
#[derive(Clone)]
pub struct LoopFact {
    pub id: FactId,
    pub fewest_turns: u64,
    /// After so many turns, only the test before the body may run again.
    pub most_turns: u64,
    /// The labels of that test, if a way out of the loop has one.
    pub test: Vec<Label>,
}

impl LoopFact {
    /// Whether an edge out of the loop leaves it before the body.
    pub fn is_test(&self, edge: &Edge) -> bool {
        matches!(edge.marks.first(), Some(Mark::Label(label)) if self.test.contains(label))
    }
}

pub fn all(
    program: &Program,
    calls: &CallGraph,
    aliases: &Aliases,
    slice: &Slice,
    facts: &Facts,
) -> Table<FunctionId, Plan> {
    let mut plans: Table<FunctionId, Plan> = Table::with_bound(program.functions.bound());
    for id in calls.bottom_up() {
        let function = &program.functions[id];
        let mut sliced = function.clone();
        for block in sliced.blocks.values_mut() {
            block.instructions.retain(|instruction| slice.needs(aliases, id, function, &instruction.operation));
            if let Terminator::Exit(value) = &mut block.terminator {
                *value = Operand::Undefined(2);
            }
        }
        let of_parameter = |callee: FunctionId, index: usize| {
            plans.get(callee).map_or(u64::MAX, |plan| plan.demanded[plan.sliced.parameters()[index]])
        };
        let returns_values = slice.results[id];
        let demanded = demanded_bits_given(&sliced, |_| if returns_values { u64::MAX } else { 0 }, of_parameter);
        let flow = Flow::of(function);
        let mut plan = Plan {
            sliced,
            needed: slice.values[id].clone(),
            returns_values,
            measures_pointers: false,
            demanded,
            definitions: Definitions::of(function),
            nesting: Nesting::of(function, &flow),
            flow,
            blocks: SecondaryMap::new(),
            loops: PrimaryMap::new(),
            slots: Vec::new(),
            depth: facts.depth(id),
        };
        plan.loops = plan.nesting.cycles.keys().map(|cycle| plan.plan_loop(program, cycle, facts)).collect();
        plan.plan_blocks();
        plan.measures_pointers = plan.subtracts_after_loop();
        plans.insert(id, plan);
    }
    plans
}

impl Plan {
    fn plan_loop(&self, program: &Program, cycle: CycleId, facts: &Facts) -> LoopPlan {
        let head = &self.sliced.blocks[self.nesting.head(cycle)];
        let first = head.instructions.iter().find_map(|instruction| match instruction.operation {
            Operation::Mark(Mark::Label(label)) => Some(label),
            _ => None,
        });
        let is_natural = self.nesting.cycles[cycle].is_natural;
        let label = first.filter(|&label| is_natural && program.marks.labels[label].kind == LabelKind::LoopBody);
        let statement = label.map(|label| &facts.loops[&label]);
        let place = statement.map(|statement| statement.place).or(first.map(|label| program.marks.labels[label].place));
        let stated = facts.all.iter().filter_map(|(id, fact)| match &fact.claim {
            Claim::Loop { labels, least, most } if labels.contains(&label?) => Some((id, *least, *most)),
            _ => None,
        });
        let fact = stated.min_by_key(|&(.., most)| most).zip(statement).map(|((id, least, most), statement)| {
            let mut fact = LoopFact { id, fewest_turns: least, most_turns: most, test: statement.test.clone() };
            let edges =
                self.nesting.blocks(cycle).iter().flat_map(|&block| self.sliced.blocks[block].terminator.edges());
            let exits: Vec<bool> = edges
                .filter(|edge| !self.nesting.contains(cycle, edge.target))
                .map(|edge| fact.is_test(edge))
                .collect();
            fact.fewest_turns = least.saturating_sub(exits.contains(&false).into());
            if !exits.contains(&true) {
                fact.test.clear();
            }
            fact
        });
        let sums = Sums { function: &self.sliced, definitions: &self.definitions };
        let (counters, tests) =
            Finder { sums, flow: &self.flow, nesting: &self.nesting, needed: &self.needed, cycle }.find();
        LoopPlan { place: place.unwrap_or(head.place), label, counters, tests, fact }
    }

    fn subtracts_after_loop(&self) -> bool {
        let first = self.nesting.cycles.values().map(|cycle| cycle.positions.end as usize).min();
        let later = self.nesting.order.iter().skip(first.unwrap_or(usize::MAX));
        later.flat_map(|&block| &self.sliced.blocks[block].instructions).any(|instruction| {
            let Operation::Compute { expression, .. } = instruction.operation else { return false };
            matches!(expression, Expression::Binary(Binary::Subtract, Operand::Value(_), Operand::Value(_)))
        })
    }

    fn plan_blocks(&mut self) {
        let mut uses: Vec<(Value, BlockId)> = Vec::new();
        for &id in &self.nesting.order {
            self.sliced.blocks[id].each_operand(|operand| match *operand {
                Operand::Value(value) if self.needed[value] => uses.push((value, id)),
                Operand::Address { base: Base::Slot(slot), .. } => self.slots.push(slot),
                _ => {}
            });
        }
        self.slots.sort_unstable();
        self.slots.dedup();
        for (cycle, plan) in self.loops.iter() {
            let sums = plan.tests.iter().flat_map(|test| test.span.iter().chain([&test.limit]));
            uses.extend(sums.flat_map(|sum| sum.values()).map(|value| (value, self.nesting.head(cycle))));
        }
        let mut live = live_values(&self.flow, |value| self.definitions.home(value.into()), uses);
        for &id in &self.nesting.order {
            let block = &self.sliced.blocks[id];
            let mut plan = BlockPlan::default();
            match *self.flow.predecessors(id) {
                [only]
                    if self.nesting.innermost[only] == self.nesting.innermost[id]
                        && self.nesting.positions[only] < self.nesting.positions[id] =>
                {
                    plan.root = self.blocks[only].root;
                }
                _ => {
                    plan.root = Some(id);
                    plan.carried = block.parameters.iter().copied().filter(|&value| self.needed[value]).collect();
                    plan.carried.append(&mut live[id]);
                }
            }
            if matches!(block.terminator, Terminator::Branch { .. } | Terminator::Switch { .. }) {
                plan.dependents = dependents(block, &self.definitions);
            }
            plan.mirrors = mirrors(&self.sliced, block);
            self.blocks[id] = plan;
        }
    }
}

fn dependents(block: &Block, definitions: &Definitions) -> Vec<(Value, Expression)> {
    const MAX_TESTED: usize = 16;
    let mut tested: Vec<Operand> = block.terminator.operands().into_iter().copied().collect();
    for index in 0..MAX_TESTED {
        let Some(expression) = tested.get(index).and_then(|&operand| definitions.expression(operand)) else { continue };
        tested.extend(expression.operands().into_iter().copied());
    }
    let mut touched: FxHashSet<Value> = tested.iter().filter_map(|operand| operand.as_value()).collect();
    let dependent = |operation: &Operation| {
        let Operation::Compute { result, expression } = *operation else { return None };
        let is_touched =
            expression.operands().iter().filter_map(|operand| operand.as_value()).any(|value| touched.contains(&value));
        (is_touched && touched.insert(result)).then_some((result, expression))
    };
    block.instructions.iter().map(|instruction| &instruction.operation).filter_map(dependent).collect()
}

fn mirrors(function: &Function, block: &Block) -> Vec<(Memory, Value)> {
    let mut mirrors: Vec<(Memory, Value)> = Vec::new();
    for operation in block.instructions.iter().map(|instruction| &instruction.operation) {
        for access in accesses(function, operation).iter().filter(|access| access.writes) {
            mirrors.retain(|(memory, _)| match (memory.pointer, access.memory.pointer) {
                (Operand::Address { base, .. }, Operand::Address { base: written, .. }) => base != written,
                _ => false,
            });
        }
        match *operation {
            Operation::Load { result, source, volatile: false } => mirrors.push((source, result)),
            Operation::Store { target, value: Operand::Value(value), volatile: false } => mirrors.push((target, value)),
            _ => {}
        }
    }
    mirrors
}
