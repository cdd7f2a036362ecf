//! Gives each region a specification: the most cycles and stack that it takes, as formulas over its inputs.
//!
//! Specifications compose from the leaves. What a block costs depends on where the cost automaton is, so a region is
//! worked out for each configuration in which it can start, and for each way out and configuration in which it can end.
//! A stretch counts where its last label is passed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use takt_semantics::data::FunctionId;
use takt_semantics::foreign::Linkage;
use takt_semantics::marks::Mark;
use takt_semantics::routines::Depth;
use takt_semantics::rtl::{BlockId, Operation, Terminator};

use super::counts::{Domain, MAX_SIZE, Scope};
use super::formula::{Formula, Variable};
use super::tree::{Member, RegionId, Shape, Tree};
use crate::bound::analysis::Analysis;
use crate::bound::model::nesting::CycleId;
use crate::bound::search::NO_DEPTH;
use crate::bound::timers::{Clock, Configuration, Timers, UNBOUNDED};

/// A loop that the optimiser has unrolled further gets no formula.
const MAX_CONFIGURATIONS: usize = 80;

/// `None` is no bound.
pub type Cost = Option<Formula>;

fn plus(left: &Cost, right: &Cost) -> Cost {
    Some(left.clone()? + right.clone()?).filter(|sum| sum.size() <= MAX_SIZE)
}

fn greater(left: &Cost, right: &Cost) -> Cost {
    Some(left.as_ref()?.max_of(right.as_ref()?))
}

fn cycles(most: u64) -> Cost {
    (most != UNBOUNDED).then(|| i128::from(most).into())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    To(BlockId),
    Return,
    Stop,
}

/// How the paths from one start can end.
#[derive(Clone, Default)]
struct Ends {
    costs: BTreeMap<(Way, Configuration), Cost>,
    stack: Depth,
}

fn add<K: Ord>(costs: &mut BTreeMap<K, Cost>, key: K, cost: Cost) {
    costs.entry(key).and_modify(|own| *own = greater(own, &cost)).or_insert(cost);
}

#[derive(Clone, Debug)]
pub struct Specification {
    pub cycles: Cost,
    pub stack: Depth,
}

/// What holds for every call of a function whose arguments are in range.
#[derive(Clone, Debug)]
pub struct Specifications {
    /// `None` for a region that the image cannot reach.
    pub regions: SecondaryMap<RegionId, Option<Specification>>,
    /// From its first instruction to the end of its return.
    pub whole: Cost,
    pub ranges: BTreeMap<usize, RangeInclusive<u64>>,
}

struct Frame<'f> {
    id: FunctionId,
    tree: Rc<Tree>,
    arguments: &'f [Option<Formula>],
    known: BTreeMap<(RegionId, BlockId, Configuration), Rc<Ends>>,
}

/// A function, how it is entered, and its arguments.
type Call = (FunctionId, Configuration, Vec<Option<Formula>>);
/// Takes the least and the greatest value of a parameter.
type Narrowing = fn(u64, u64) -> (u64, u64);

pub struct Specifier<'a> {
    analysis: &'a Analysis<'a>,
    trees: SecondaryMap<FunctionId, Option<Rc<Tree>>>,
    clock: Clock<'a>,
    domain: Domain,
    active: Vec<FunctionId>,
    calls: BTreeMap<Call, Rc<Ends>>,
    /// How many blocks may be worked out for a function, and how many of those are left.
    allowance: u32,
    fuel: u32,
    /// How many loops with a counter have had to do without a formula.
    failures: u32,
}

impl<'a> Specifier<'a> {
    pub fn new(analysis: &'a Analysis<'a>, allowance: u32) -> Self {
        let (trees, domain, active, calls) = Default::default();
        Self {
            analysis,
            trees,
            clock: Clock::new(analysis.machine, None),
            domain,
            active,
            calls,
            allowance,
            fuel: 0,
            failures: 0,
        }
    }

    pub fn tree(&mut self, id: FunctionId) -> Rc<Tree> {
        let model = self.analysis.model;
        self.trees[id].get_or_insert_with(|| Rc::new(Tree::of(&model.program.functions[id], &model.plans[id]))).clone()
    }

    /// `ranges` has the values that each integer parameter may have. A count that wraps at the end of one, as that of
    /// `i <= n` does, has a formula for the rest. With `counts_opening`, a called function's time before its first label
    /// is included.
    pub fn specify(
        &mut self,
        id: FunctionId,
        ranges: &BTreeMap<usize, RangeInclusive<u64>>,
        counts_opening: bool,
    ) -> Specifications {
        let narrowings: [Narrowing; 4] = [
            |least, most| (least, most - u64::from(most & (most.wrapping_add(1)) == 0 && most >= 127)),
            |least, most| (least.max(1), most),
            |least, most| (least, most.min(if most > 255 { 32_000 } else { 120 })),
            |least, most| (least, most.min(250)),
        ];
        let mut best = self.attempt(id, ranges.clone(), counts_opening);
        for narrow in narrowings {
            if best.0 == 0 || best.1.ranges.is_empty() {
                break;
            }
            let narrowed = ranges.iter().map(|(&index, range)| (index, narrow(*range.start(), *range.end())));
            let other = self.attempt(
                id,
                narrowed
                    .filter(|(_, (least, most))| least <= most)
                    .map(|(index, (least, most))| (index, least..=most))
                    .collect(),
                counts_opening,
            );
            best = if other.0 < best.0 { other } else { best };
        }
        best.1
    }

    fn attempt(
        &mut self,
        id: FunctionId,
        ranges: BTreeMap<usize, RangeInclusive<u64>>,
        counts_opening: bool,
    ) -> (u32, Specifications) {
        let count = self.analysis.model.program.functions[id].parameters().len();
        let arguments: Vec<Option<Formula>> =
            (0..count).map(|index| ranges.contains_key(&index).then(|| Variable::Parameter(index).into())).collect();
        self.clock = Clock::new(self.analysis.machine, counts_opening.then_some(id));
        (self.domain, self.active, self.fuel, self.failures) =
            (Domain { parameters: ranges, ..Domain::default() }, vec![id], self.allowance, 0);
        self.calls.clear();
        let mut frame = Frame { id, tree: self.tree(id), arguments: &arguments, known: BTreeMap::new() };
        let (root, mut whole) = (frame.tree.root, Some(Formula::default()));
        for start in self.analysis.starts_of(id) {
            for (&(_, end), cost) in &self.region(&mut frame, root, frame_entry(self.analysis, id), start).costs {
                let rest = self.clock.finish(&Timers::starting(&[end])).map_or(0, |span| span.most);
                whole = greater(&whole, &plus(cost, &cycles(rest)));
            }
        }
        let mut regions: SecondaryMap<RegionId, Option<Specification>> = SecondaryMap::new();
        for (&(region, ..), ends) in &frame.known {
            let before = regions[region].take();
            let costs = ends.costs.values().cloned().chain(before.as_ref().map(|before| before.cycles.clone()));
            let stack = before.as_ref().map_or(ends.stack, |before| before.stack.max(ends.stack));
            regions[region] =
                costs.reduce(|left, right| greater(&left, &right)).map(|cycles| Specification { cycles, stack });
        }
        let Domain { mut parameters, mut relied_on, .. } = std::mem::take(&mut self.domain);
        relied_on.extend(
            whole
                .iter()
                .flat_map(Formula::variables)
                .filter_map(|variable| if let Variable::Parameter(index) = variable { Some(index) } else { None }),
        );
        parameters.retain(|index, _| relied_on.contains(index));
        (self.failures, Specifications { regions, whole, ranges: parameters })
    }

    /// Ends in any way that the blocks can, after any time.
    fn lost(&self, frame: &Frame<'_>, blocks: &[BlockId], is_cycle: bool) -> Ends {
        let function = &self.analysis.model.program.functions[frame.id];
        let targets =
            blocks.iter().flat_map(|&block| function.blocks[block].terminator.edges()).map(|edge| edge.target);
        let returns =
            !is_cycle && blocks.iter().all(|&block| matches!(function.blocks[block].terminator, Terminator::Return(_)));
        let ways = targets
            .filter(|target| !is_cycle || blocks.binary_search(target).is_err())
            .map(Way::To)
            .chain(returns.then_some(Way::Return))
            .chain([Way::Stop]);
        Ends { costs: ways.map(|way| ((way, Configuration::LOST), None)).collect(), stack: NO_DEPTH }
    }

    fn region(&mut self, frame: &mut Frame<'_>, id: RegionId, block: BlockId, start: Configuration) -> Rc<Ends> {
        if let Some(known) = frame.known.get(&(id, block, start)) {
            return known.clone();
        }
        let tree = frame.tree.clone();
        let ends = Rc::new(match tree.regions[id].shape {
            Shape::Loop(cycle) => self.repeat(frame, id, cycle, start),
            Shape::Tangle => self.lost(frame, &tree.regions[id].blocks, true),
            Shape::Block | Shape::Call | Shape::Sequence | Shape::Conditional => self.members(frame, id, block, start),
        });
        frame.known.insert((id, block, start), ends.clone());
        ends
    }

    /// One pass through a region's members.
    fn members(&mut self, frame: &mut Frame<'_>, id: RegionId, block: BlockId, start: Configuration) -> Ends {
        let tree = frame.tree.clone();
        let mut ends = Ends::default();
        let mut pending = BTreeMap::from([((tree.member_with(id, block).unwrap_or(0), block, start), cycles(0))]);
        while let Some(((index, block, at), before)) = pending.pop_first() {
            let inner = match tree.regions[id].members[index] {
                Member::Block(block) => Rc::new(self.block(frame, block, at)),
                Member::Region(region) => self.region(frame, region, block, at),
            };
            ends.stack = ends.stack.max(inner.stack);
            for (&(way, at), cost) in &inner.costs {
                match way {
                    Way::To(next) if let Some(later) = tree.member_with(id, next).filter(|&later| later > index) => {
                        add(&mut pending, (later, next, at), plus(&before, cost))
                    }
                    _ => add(&mut ends.costs, (way, at), plus(&before, cost)),
                }
            }
        }
        ends
    }

    fn block(&mut self, frame: &mut Frame<'_>, id: BlockId, start: Configuration) -> Ends {
        let block = &self.analysis.model.program.functions[frame.id].blocks[id];
        if self.fuel == 0 {
            return self.lost(frame, &[id], false);
        }
        self.fuel -= 1;
        let operations = || block.instructions.iter().map(|instruction| &instruction.operation);
        let mut ends = Ends::default();
        let starts = match operations().next() {
            Some(call @ Operation::Call { .. }) => self.call(frame, call, start, &mut ends),
            _ => BTreeMap::from([(start, cycles(0))]),
        };
        let own: Vec<Mark> = operations()
            .filter_map(|operation| if let Operation::Mark(mark) = *operation { Some(mark) } else { None })
            .collect();
        let ways: Vec<(Way, &[Mark])> = match &block.terminator {
            Terminator::Return(_) => vec![(Way::Return, &[])],
            Terminator::Exit(_) => vec![(Way::Stop, &[])],
            other => other.edges().into_iter().map(|edge| (Way::To(edge.target), &edge.marks[..])).collect(),
        };
        self.clock.peak = if operations().any(|operation| matches!(operation, Operation::Allocate { .. })) {
            NO_DEPTH
        } else {
            Depth::default()
        };
        for ((&start, before), &(way, marks)) in
            starts.iter().flat_map(|start| ways.iter().map(move |way| (start, way)))
        {
            let mut timers = Timers::starting(&[start]);
            for mark in own.iter().chain(marks) {
                let Mark::Label(label) = *mark else { unreachable!("only the optimiser makes ghosts") };
                self.clock.pass(&mut timers, label, 0);
            }
            timers
                .iter()
                .for_each(|timer| add(&mut ends.costs, (way, timer.at), plus(before, &cycles(timer.span.most))));
        }
        ends.stack = ends.stack.max(self.clock.peak);
        ends
    }

    /// Gives the costs of the paths that return, and adds those that end the program to `ends`.
    fn call(
        &mut self,
        frame: &Frame<'_>,
        call: &Operation,
        start: Configuration,
        ends: &mut Ends,
    ) -> BTreeMap<Configuration, Cost> {
        let model = self.analysis.model;
        let mut scope = Scope { model, id: frame.id, arguments: frame.arguments, domain: &mut self.domain };
        let passed: Vec<Option<Formula>> =
            call.operands().into_iter().skip(1).map(|&argument| scope.wrapped(argument)).collect();
        // Assembly with no branch passes no mark, so it is part of the stretch around it, and no call.
        let is_inline = |callee: FunctionId| match &model.program.functions[callee].linkage {
            Linkage::Assembly(statement) => !model.calls_back(statement) && statement.onward().is_empty(),
            _ => false,
        };
        if matches!(call, Operation::Call { callee, .. } if callee.as_function().is_some_and(is_inline))
            && start != Configuration::LOST
            && self
                .clock
                .branches_in_assembly(&Timers::starting(&[start]), 0)
                .is_some_and(|(_, branch)| branch.is_empty())
        {
            return BTreeMap::from([(start, cycles(0))]);
        }
        let outer = self.clock.restart(&mut Timers::starting(&[start]), true);
        let mut returns = BTreeMap::new();
        for callee in model.callees(&model.program.functions[frame.id], call) {
            let plan = &model.plans[callee];
            let arguments = passed
                .iter()
                .zip(plan.sliced.parameters())
                .map(|(argument, &parameter)| argument.clone().filter(|_| plan.needed[parameter]))
                .collect();
            let inner = self.function(callee, arguments, outer.origins[0]);
            ends.stack = ends.stack.max(self.clock.depth_at(&outer) + inner.stack);
            for (&(way, end), cost) in &inner.costs {
                for timer in self.clock.resume(&outer, &Timers::starting(&[end])).iter() {
                    let cost = plus(cost, &cycles(timer.span.most));
                    if way == Way::Stop {
                        add(&mut ends.costs, (way, timer.at), cost)
                    } else {
                        add(&mut returns, timer.at, cost)
                    }
                }
            }
        }
        returns
    }

    fn function(&mut self, id: FunctionId, arguments: Vec<Option<Formula>>, start: Configuration) -> Rc<Ends> {
        let mut frame = Frame { id, tree: self.tree(id), arguments: &arguments, known: BTreeMap::new() };
        let is_opaque = matches!(self.analysis.model.program.functions[id].linkage, Linkage::Assembly(_));
        if is_opaque || self.active.contains(&id) || start == Configuration::LOST {
            return Rc::new(self.lost(&frame, &[], false));
        }
        let key = (id, start, arguments.clone());
        if let Some(known) = self.calls.get(&key) {
            return known.clone();
        }
        self.active.push(id);
        let root = frame.tree.root;
        let ends = self.region(&mut frame, root, frame_entry(self.analysis, id), start);
        self.active.pop();
        if arguments.iter().flatten().all(Formula::is_constant) {
            self.calls.insert(key, ends.clone());
        }
        ends
    }

    /// The most turns of a loop, and the most that it has made while its body runs.
    fn turns(&mut self, frame: &Frame<'_>, cycle: CycleId) -> (Cost, Cost) {
        let model = self.analysis.model;
        let (plan, known) = (&model.plans[frame.id], cycles(self.analysis.loops.of(frame.id, cycle).turns));
        let known = known.or_else(|| cycles(plan.loops[cycle].fact.as_ref()?.most_turns));
        let mut scope = Scope { model, id: frame.id, arguments: frame.arguments, domain: &mut self.domain };
        let Some((count, test)) = scope.turns(cycle) else {
            self.failures += u32::from(!plan.loops[cycle].tests.is_empty());
            return (known.clone(), known);
        };
        if count.is_constant() && known.as_ref().is_some_and(|known| known.constant() < count.constant()) {
            return (known.clone(), known);
        }
        let is_after_test = |&block: &BlockId| {
            let has_call = plan.sliced.blocks[block]
                .instructions
                .iter()
                .any(|instruction| matches!(instruction.operation, Operation::Call { .. }));
            !has_call && plan.nesting.innermost[block] == Some(cycle)
                || block != test.block && plan.flow.dominates(test.block, block)
        };
        let is_guarded = plan.nesting.blocks(cycle).iter().all(is_after_test);
        (Some(count.clone()), Some(count - i128::from(is_guarded).into()))
    }

    /// Every turn is charged as the slowest that can repeat. Those that happen at most once, such as a first turn that
    /// the optimiser has peeled, add their difference.
    fn repeat(&mut self, frame: &mut Frame<'_>, id: RegionId, cycle: CycleId, start: Configuration) -> Ends {
        let (tree, turn) = (frame.tree.clone(), Variable::Turn(frame.id, cycle));
        let head = tree.regions[id].entry;
        let (count, within) = self.turns(frame, cycle);
        self.domain.turns.push((turn, within));
        let (mut bodies, mut pending): (BTreeMap<Configuration, Ends>, _) = (BTreeMap::new(), vec![start]);
        while let Some(at) = pending.pop().filter(|_| bodies.len() <= MAX_CONFIGURATIONS) {
            if let Entry::Vacant(entry) = bodies.entry(at) {
                let body = self.members(frame, id, head, at);
                pending.extend(body.costs.keys().filter(|(way, _)| *way == Way::To(head)).map(|&(_, next)| next));
                entry.insert(body);
            }
        }
        self.domain.turns.pop();
        if bodies.len() > MAX_CONFIGURATIONS {
            // The configurations that were left out would be missing from the specifications within.
            self.domain.turns.push((turn, None));
            self.members(frame, id, head, Configuration::LOST);
            self.domain.turns.pop();
            return self.lost(frame, &tree.regions[id].blocks, true);
        }
        let again = |(&from, body): (&Configuration, &'_ Ends)| -> Vec<(Configuration, Configuration, Cost)> {
            body.costs
                .iter()
                .filter(|((way, _), _)| *way == Way::To(head))
                .map(|(&(_, to), cost)| (from, to, cost.clone()))
                .collect()
        };
        let edges: Vec<(Configuration, Configuration, Cost)> = bodies.iter().flat_map(again).collect();
        let (each, extras) = charges(start, &edges);
        let total = match (&each, &count) {
            (Some(each), _) if *each == Formula::default() => cycles(0),
            (Some(each), Some(count)) => Some(each.summed(turn, count)),
            _ => None,
        };
        let mut ends = Ends::default();
        for (from, body) in &bodies {
            ends.stack = ends.stack.max(body.stack);
            for (&end, cost) in body.costs.iter().filter(|((way, _), _)| *way != Way::To(head)) {
                let depends = cost.as_ref().is_some_and(|cost| cost.variables().any(|variable| variable == turn));
                let last = if depends {
                    cost.as_ref().zip(count.as_ref()).map(|(cost, count)| cost.greatest(turn, &0.into(), count))
                } else {
                    cost.clone()
                };
                add(&mut ends.costs, end, plus(&plus(&total, &extras[from]), &last));
            }
        }
        ends
    }
}

fn frame_entry(analysis: &Analysis<'_>, id: FunctionId) -> BlockId {
    analysis.model.program.functions[id].entry
}

/// A charge for each turn, and for each configuration the most by which the turns up to it exceed their charges.
///
/// The charge has the greatest of each coefficient of the turns. Its constant is the least whole one for which no cycle
/// of turns gains, so a loop that the optimiser has unrolled is charged its average.
fn charges(
    start: Configuration,
    edges: &[(Configuration, Configuration, Cost)],
) -> (Cost, BTreeMap<Configuration, Cost>) {
    let costs: Option<Vec<Formula>> = edges.iter().map(|(.., cost)| cost.clone()).collect();
    let constant = |cost: &Formula| i128::try_from(cost.constant().ceil().to_integer()).ok();
    let constants: Option<Vec<i128>> = costs.iter().flatten().map(constant).collect();
    let Some((costs, constants)) = costs.zip(constants) else {
        return (None, edges.iter().map(|&(_, to, _)| to).chain([start]).map(|at| (at, None)).collect());
    };
    let excesses = |charge: i128| {
        let mut excess = BTreeMap::from([(start, 0)]);
        for _ in 0..=edges.len() + 1 {
            let mut is_changed = false;
            for (&(from, to, _), &cost) in edges.iter().zip(&constants) {
                if let Some(new) =
                    excess.get(&from).map(|before| before + cost - charge).filter(|new| excess.get(&to) < Some(new))
                {
                    excess.insert(to, new);
                    is_changed = true;
                }
            }
            if !is_changed {
                return Some(excess);
            }
        }
        None
    };
    let (mut low, mut high) = (0, constants.iter().copied().max().unwrap_or(0).max(0));
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) = if excesses(middle).is_some() { (low, middle) } else { (middle + 1, high) };
    }
    let varying =
        costs.iter().map(|cost| cost.clone() - cost.constant_part()).reduce(|left, right| left.max_of(&right));
    let extras = excesses(high).unwrap_or_default().into_iter().map(|(at, excess)| (at, Some(excess.into())));
    (Some(varying.unwrap_or_default() + high.into()), extras.collect())
}
