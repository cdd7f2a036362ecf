//! Cuts a function's statements into basic blocks.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use takt_semantics::clight::{Arm, Expression, ExpressionKind, Function, Statement, StatementKind, TargetId};
use takt_semantics::marks::Label;
use takt_semantics::source::Place;

/// The node where a function starts. No link leads to it.
pub const ENTRY: usize = 0;

#[derive(Default)]
pub struct Node<'a> {
    /// None of these jumps or holds other statements.
    pub statements: Vec<&'a Statement>,
    pub end: End<'a>,
    pub place: Place,
    /// One for a `Goto`, two for a `Branch`, and one for each arm of a `Switch`.
    pub links: SmallVec<[Link; 2]>,
}

#[derive(Clone, Copy, Default)]
pub enum End<'a> {
    #[default]
    Goto,
    Branch(&'a Expression),
    Switch(&'a Expression, &'a [Arm]),
    Return(Option<&'a Expression>),
    Exit(&'a Expression),
}

impl<'a> End<'a> {
    pub fn operand(self) -> Option<&'a Expression> {
        match self {
            Self::Goto => None,
            Self::Branch(value) | Self::Switch(value, _) | Self::Exit(value) => Some(value),
            Self::Return(value) => value,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    pub target: usize,
    pub label: Option<Label>,
}

/// The nodes of a function. Those that cannot be reached have no links.
pub fn build(function: &Function) -> Vec<Node<'_>> {
    let mut cutter = Cutter { nodes: vec![Node::default()], current: ENTRY, targets: SecondaryMap::new() };
    cutter.statements(&function.body, Exits { after: ENTRY, step: ENTRY });
    cutter.finish(End::Return(None), function.body.last().map_or(function.place, |last| last.place), smallvec![]);
    let mut nodes = cutter.nodes;
    bypass_empty_nodes(&mut nodes);
    merge_chains(&mut nodes);
    nodes
}

/// Where `Break` and `Continue` go.
#[derive(Clone, Copy)]
struct Exits {
    after: usize,
    step: usize,
}

struct Cutter<'a> {
    nodes: Vec<Node<'a>>,
    current: usize,
    targets: SecondaryMap<TargetId, Option<usize>>,
}

impl<'a> Cutter<'a> {
    fn statements(&mut self, statements: &'a [Statement], exits: Exits) {
        for statement in statements {
            let place = statement.place;
            match &statement.kind {
                StatementKind::If { condition, then, otherwise } => {
                    self.conditional(condition, [then, otherwise], place, exits);
                }
                StatementKind::Loop { body, step } => {
                    let (head, inner) = (self.fresh(), Exits { step: self.fresh(), after: self.fresh() });
                    self.jump(head, place, head);
                    self.statements(body, inner);
                    self.jump(inner.step, place, inner.step);
                    self.statements(step, inner);
                    self.jump(head, place, inner.after);
                }
                StatementKind::Break => self.leave(exits.after, place),
                StatementKind::Continue => self.leave(exits.step, place),
                StatementKind::Goto(target) => {
                    let target = self.target(*target);
                    self.leave(target, place);
                }
                StatementKind::Target(target) => {
                    let target = self.target(*target);
                    self.jump(target, place, target);
                }
                StatementKind::Switch { value, arms } => {
                    let links =
                        arms.iter().map(|arm| Link { target: self.target(arm.target), label: arm.label }).collect();
                    self.finish(End::Switch(value, arms), place, links);
                }
                StatementKind::Return(value) => self.finish(End::Return(value.as_ref()), place, smallvec![]),
                StatementKind::Exit(value) => self.finish(End::Exit(value), place, smallvec![]),
                _ => self.nodes[self.current].statements.push(statement),
            }
        }
    }

    fn conditional(&mut self, condition: &'a Expression, mut arms: [&'a [Statement]; 2], place: Place, exits: Exits) {
        let (starts, join) = ([self.fresh(), self.fresh()], self.fresh());
        if let ExpressionKind::Constant(bits) = condition.kind {
            self.leave(starts[usize::from(bits == 0)], place);
        } else {
            let links = starts.into_iter().zip(&mut arms).map(|(target, arm)| Link { target, label: take_label(arm) });
            self.finish(End::Branch(condition), place, links.collect());
        }
        for (start, arm) in starts.into_iter().zip(arms) {
            self.current = start;
            self.statements(arm, exits);
            self.jump(join, arm.last().map_or(place, |last| last.place), join);
        }
    }

    fn fresh(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn target(&mut self, target: TargetId) -> usize {
        let node = self.targets[target].unwrap_or_else(|| self.fresh());
        *self.targets[target].insert(node)
    }

    /// Ends the current node. What follows cannot be reached until the next target.
    fn finish(&mut self, end: End<'a>, place: Place, links: SmallVec<[Link; 2]>) {
        let node = &mut self.nodes[self.current];
        (node.end, node.place, node.links) = (end, place, links);
        self.current = self.fresh();
    }

    fn leave(&mut self, target: usize, place: Place) {
        self.finish(End::Goto, place, smallvec![Link { target, label: None }]);
    }

    /// Jumps to `target`, and goes on in `next`.
    fn jump(&mut self, target: usize, place: Place, next: usize) {
        self.leave(target, place);
        self.current = next;
    }
}

fn take_label(arm: &mut &[Statement]) -> Option<Label> {
    let StatementKind::Cost(label) = arm.first()?.kind else { return None };
    *arm = &arm[1..];
    Some(label)
}

fn only_successor(node: &Node<'_>) -> Option<usize> {
    node.links.first().filter(|_| matches!(node.end, End::Goto)).map(|link| link.target)
}

fn bypass_empty_nodes(nodes: &mut [Node<'_>]) {
    let mut destinations: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut path = Vec::new();
    for start in 0..nodes.len() {
        // Each node on the path stands for itself until the end is known, so a cycle of empty nodes ends the walk.
        let mut node = start;
        while destinations[node].is_none() {
            destinations[node] = Some(node);
            path.push(node);
            node = only_successor(&nodes[node]).filter(|_| nodes[node].statements.is_empty()).unwrap_or(node);
        }
        let destination = destinations[node];
        path.drain(..).for_each(|passed| destinations[passed] = destination);
    }
    for link in nodes.iter_mut().flat_map(|node| &mut node.links) {
        link.target = destinations[link.target].unwrap_or(link.target);
    }
}

/// Empties the unreachable nodes, and appends each node that has only a jump before it to the node that jumps.
fn merge_chains(nodes: &mut [Node<'_>]) {
    let mut arrivals = vec![0_u32; nodes.len()];
    let mut reached = vec![ENTRY];
    for index in 0.. {
        let Some(&node) = reached.get(index) else { break };
        for link in &nodes[node].links {
            arrivals[link.target] += 1;
            if arrivals[link.target] == 1 {
                reached.push(link.target);
            }
        }
    }
    for (node, _) in nodes.iter_mut().zip(&arrivals).skip(1).filter(|&(_, &count)| count == 0) {
        *node = Node::default();
    }
    for node in reached {
        while let Some(next) = only_successor(&nodes[node]).filter(|&next| arrivals[next] == 1) {
            let mut merged = std::mem::take(&mut nodes[next]);
            nodes[node].statements.append(&mut merged.statements);
            merged.statements = std::mem::take(&mut nodes[node].statements);
            nodes[node] = merged;
        }
    }
}
