//! Folds a function's graph into a tree of regions, and finds what each reads, writes and leaves alone.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use takt_semantics::data::FunctionId;
use takt_semantics::rtl::{Base, BlockId, Function, Operation, Terminator, Value};

use crate::analysis::{Effects, Objects};
use crate::bound::model::nesting::{CycleId, live_values};
use crate::bound::model::{Model, Plan, add_accesses};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId(u32);
entity_impl!(RegionId, "r");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Straight code. It may end in a branch.
    Block,
    Call,
    Sequence,
    /// A test, and the arms that only it leads to.
    Conditional,
    Loop(CycleId),
    /// A cycle with several entries.
    Tangle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    Block(BlockId),
    Region(RegionId),
}

/// A region is entered at its first block, unless it starts with a tangle. It may be left in several ways.
#[derive(Clone, Debug)]
pub struct Region {
    pub shape: Shape,
    /// Control only moves to a later member, except in a loop or a tangle.
    pub members: Vec<Member>,
    /// All the blocks in it, sorted.
    pub blocks: Vec<BlockId>,
    pub entry: BlockId,
}

impl Region {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

#[derive(Clone, Debug)]
pub struct Tree {
    /// Each comes after its members, so the whole function is the last.
    pub regions: PrimaryMap<RegionId, Region>,
    pub root: RegionId,
}

impl Tree {
    pub fn of(function: &Function, plan: &Plan) -> Self {
        let mut folder = Folder { function, plan, regions: PrimaryMap::new() };
        let members = folder.level(None);
        let root = folder.sequence(members);
        Self { regions: folder.regions, root }
    }

    /// The index of the member that holds a block.
    pub fn member_with(&self, region: RegionId, block: BlockId) -> Option<usize> {
        self.regions[region].members.iter().position(|&member| match member {
            Member::Block(own) => own == block,
            Member::Region(inner) => self.regions[inner].contains(block),
        })
    }
}

struct Folder<'a> {
    function: &'a Function,
    plan: &'a Plan,
    regions: PrimaryMap<RegionId, Region>,
}

/// A block, or an inner cycle that goes by its head, in the graph of one loop's body or of the function.
#[derive(Default)]
struct Node {
    predecessors: BTreeSet<u32>,
    /// Also the blocks outside the level.
    successors: BTreeSet<u32>,
    dominator: u32,
    dominated: Vec<u32>,
}

impl Folder<'_> {
    fn add(&mut self, shape: Shape, members: Vec<Member>) -> RegionId {
        let blocks_of = |member: &Member| match *member {
            Member::Block(block) => vec![block],
            Member::Region(inner) => self.regions[inner].blocks.clone(),
        };
        let mut blocks: Vec<BlockId> = members.iter().flat_map(blocks_of).collect();
        blocks.sort_unstable();
        let entry = match members[0] {
            Member::Block(block) => block,
            Member::Region(inner) => self.regions[inner].entry,
        };
        self.regions.push(Region { shape, members, blocks, entry })
    }

    /// One region for some members. Blocks that only follow each other become one region, and empty ones become none.
    fn sequence(&mut self, members: Vec<Member>) -> RegionId {
        let members = self.grouped(members);
        match members[..] {
            [Member::Region(only)] => only,
            _ if members.iter().all(|member| matches!(member, Member::Block(_))) => self.add(Shape::Block, members),
            _ => self.add(Shape::Sequence, members),
        }
    }

    fn grouped(&mut self, members: Vec<Member>) -> Vec<Member> {
        let (function, flow) = (self.function, &self.plan.flow);
        let continues = |first: &Member, second: &Member| match (*first, *second) {
            (Member::Block(first), Member::Block(second)) => {
                matches!(function.blocks[first].terminator, Terminator::Goto(_)) && flow.predecessors(second) == [first]
            }
            _ => false,
        };
        let is_empty = |member: &Member| {
            let Member::Block(block) = *member else { return true };
            function.blocks[block].instructions.is_empty()
                && matches!(&function.blocks[block].terminator, Terminator::Goto(edge) if edge.marks.is_empty())
        };
        let mut grouped = Vec::new();
        for run in members.chunk_by(continues) {
            if run.iter().all(is_empty) {
                grouped.extend(run)
            } else {
                grouped.push(Member::Region(self.add(Shape::Block, run.into())))
            }
        }
        grouped
    }

    /// The members of a loop's body or of the function. Nodes go by their positions, which are in topological order.
    fn level(&mut self, within: Option<CycleId>) -> Vec<Member> {
        let nesting = &self.plan.nesting;
        let blocks = within.map_or(&nesting.order[..], |cycle| nesting.blocks(cycle));
        let is_inside = |block: BlockId| within.is_none_or(|cycle| nesting.contains(cycle, block));
        let node_of = |block: BlockId| {
            let child = nesting.child_with(within, block).filter(|_| is_inside(block));
            nesting.positions[child.map_or(block, |cycle| nesting.head(cycle))]
        };
        let first = node_of(blocks[0]);
        let mut nodes: BTreeMap<u32, Node> = blocks.iter().map(|&block| (node_of(block), Node::default())).collect();
        for &block in blocks {
            for edge in self.function.blocks[block].terminator.edges() {
                let (from, to) = (node_of(block), node_of(edge.target));
                if from != to || to == first {
                    nodes.entry(from).or_default().successors.insert(to);
                }
                if is_inside(edge.target) && to > from {
                    nodes.entry(to).or_default().predecessors.insert(from);
                }
            }
        }
        for position in nodes.keys().skip(1).copied().collect::<Vec<u32>>() {
            let common = |mut left: u32, mut right: u32| {
                while left != right {
                    let later = if left > right { &mut left } else { &mut right };
                    *later = nodes[later].dominator;
                }
                left
            };
            let dominator = nodes[&position].predecessors.iter().copied().reduce(common).unwrap_or(first);
            nodes.entry(position).or_default().dominator = dominator;
            nodes.entry(dominator).or_default().dominated.push(position);
        }
        self.dominated(&nodes, within, first)
    }

    /// A node and all that it dominates.
    fn dominated(&mut self, nodes: &BTreeMap<u32, Node>, within: Option<CycleId>, first: u32) -> Vec<Member> {
        let (mut members, mut pending) = (Vec::new(), vec![first]);
        while let Some(position) = pending.pop() {
            let (node, own) = (&nodes[&position], self.node(within, position));
            let (mut arms, mut later): (Vec<u32>, Vec<u32>) =
                node.dominated.iter().partition(|child| nodes[child].predecessors.len() == 1);
            if arms.len() == 1 && later.is_empty() {
                later = std::mem::take(&mut arms);
            }
            members.push(if arms.is_empty() {
                own
            } else {
                let mut parts = vec![Member::Region(self.sequence(vec![own]))];
                for arm in arms {
                    let inner = self.dominated(nodes, within, arm);
                    parts.push(Member::Region(self.sequence(inner)));
                }
                Member::Region(self.add(Shape::Conditional, parts))
            });
            pending.extend(later.into_iter().rev());
        }
        members
    }

    fn node(&mut self, within: Option<CycleId>, position: u32) -> Member {
        let nesting = &self.plan.nesting;
        let block = nesting.order[position as usize];
        let is_call = self.function.blocks[block]
            .instructions
            .first()
            .is_some_and(|first| matches!(first.operation, Operation::Call { .. }));
        Member::Region(match nesting.child_with(within, block) {
            Some(cycle) if nesting.cycles[cycle].is_natural => {
                let body = self.level(Some(cycle));
                let body = self.grouped(body);
                self.add(Shape::Loop(cycle), body)
            }
            Some(cycle) => self.add(Shape::Tangle, nesting.blocks(cycle).iter().copied().map(Member::Block).collect()),
            None if is_call => self.add(Shape::Call, vec![Member::Block(block)]),
            None => return Member::Block(block),
        })
    }
}

/// Values, and objects of memory.
#[derive(Clone, Debug, Default)]
pub struct Locations {
    /// Sorted.
    pub values: Vec<Value>,
    pub objects: Objects,
}

#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// All that it may read before writing.
    pub inputs: Locations,
    /// What it may write, and what follows may need.
    pub outputs: Locations,
    /// What follows may need, and it leaves alone.
    pub context: Locations,
}

/// Needs flow backwards from the function's results and from the objects that outlast it.
pub fn interfaces(
    model: &Model,
    id: FunctionId,
    tree: &Tree,
    read_anywhere: &Objects,
) -> PrimaryMap<RegionId, Interface> {
    let (function, plan) = (&model.program.functions[id], &model.plans[id]);
    let mut uses: Vec<(Value, BlockId)> = Vec::new();
    let mut effects: SecondaryMap<BlockId, Effects> = SecondaryMap::new();
    for &block in &plan.nesting.order {
        function.blocks[block].each_operand(|operand| uses.extend(operand.as_value().map(|value| (value, block))));
        for operation in function.blocks[block].instructions.iter().map(|instruction| &instruction.operation) {
            add_accesses(&model.aliases, id, function, operation, &mut effects[block]);
            model
                .callees(function, operation)
                .into_iter()
                .for_each(|callee| effects[block].add(&model.effects[callee]));
        }
    }
    let live = live_values(&plan.flow, |value| plan.definitions.home(value.into()), uses);
    let mut after_return = read_anywhere.clone();
    if !model.calls.is_recursive(id) {
        function.slots.ids().for_each(|slot| after_return.remove(model.aliases.object(id, Base::Slot(slot))));
    }
    let mut needed: SecondaryMap<BlockId, Objects> = SecondaryMap::new();
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for &block in plan.nesting.order.iter().rev() {
            let mut own = effects[block].reads.clone();
            if let Terminator::Return(_) = function.blocks[block].terminator {
                own.add(&after_return);
            }
            function.blocks[block].terminator.edges().iter().for_each(|edge| own.add(&needed[edge.target]));
            is_changed |= std::mem::replace(&mut needed[block], own) != needed[block];
        }
    }
    let interface = |region: &Region| {
        let (mut used, mut wanted, mut all, mut later) =
            (BTreeSet::new(), BTreeSet::new(), Effects::default(), Objects::default());
        for &id in &region.blocks {
            let block = &function.blocks[id];
            block.each_operand(|operand| used.extend(operand.as_value()));
            all.add(&effects[id]);
            if let Terminator::Return(results) = &block.terminator {
                wanted.extend(results.iter().filter_map(|result| result.as_value()));
                later.add(&after_return);
            }
            let repeats = matches!(region.shape, Shape::Loop(_) | Shape::Tangle);
            let is_inner_head = plan.nesting.innermost[region.entry]
                .is_some_and(|cycle| plan.nesting.blocks(cycle).iter().all(|&own| region.contains(own)));
            let leaves =
                |target: BlockId| !region.contains(target) || target == region.entry && !repeats && !is_inner_head;
            for edge in block.terminator.edges().into_iter().filter(|edge| leaves(edge.target)) {
                wanted.extend(
                    edge.arguments
                        .iter()
                        .filter_map(|argument| argument.as_value())
                        .chain(live[edge.target].iter().copied()),
                );
                later.add(&needed[edge.target]);
            }
        }
        let is_entry = |block: BlockId| {
            block == region.entry || plan.flow.predecessors(block).iter().any(|&from| !region.contains(from))
        };
        let is_parameter = |value: &Value| {
            let home = plan.definitions.home((*value).into());
            home.is_some_and(|home| function.blocks[home].parameters.contains(value) && is_entry(home))
        };
        let is_inside =
            |value: &Value| plan.definitions.home((*value).into()).is_some_and(|home| region.contains(home));
        let is_reentered = plan.flow.predecessors(region.entry).iter().any(|&from| region.contains(from));
        let (outputs, context) =
            wanted.into_iter().partition(|value| is_inside(value) && (is_reentered || !is_parameter(value)));
        let inputs = used.into_iter().filter(|value| !is_inside(value) || is_parameter(value)).collect();
        let mut untouched = later.clone();
        untouched.remove(&all.writes);
        later.remove(&untouched);
        Interface {
            inputs: Locations { values: inputs, objects: all.reads },
            outputs: Locations { values: outputs, objects: later },
            context: Locations { values: context, objects: untouched },
        }
    };
    tree.regions.values().map(interface).collect()
}
