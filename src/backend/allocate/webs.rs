//! Webs: sets of virtual registers that share one register or one pair. Each remembers the merges that made it, the
//! most valuable first, so it can come apart at its cheapest seam.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use takt_semantics::chip::Family;
use takt_semantics::isa::{Physical, Register, RegisterName, RegisterSet};

use super::Context;
use super::constraints::Pinned;
use super::interference::{DoubleCopy, Graph};
use super::rewrite::{Draft, Extent};

/// What a copy counts for beside a use. It costs nothing if both sides are spilled, so it must not win a register.
const COPY_WORTH: f64 = 0.8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WebId(u32);
entity_impl!(WebId);

/// A register of a web, and its distance from the web's first byte.
pub type Member = (Register, u16);

pub struct Web {
    /// The choices for its first byte.
    pub class: RegisterSet,
    pub is_pair: bool,
    /// A web may take the place of webs with less priority.
    pub priority: f64,
    /// What spilling it would cost, in accesses.
    worth: f64,
    /// At how many instructions its registers are live.
    pub length: u32,
    /// Whether none of its registers can be spilled.
    is_fixed: bool,
    parts: Parts,
}

enum Parts {
    Registers(SmallVec<[Member; 2]>),
    /// Each with the distance of its first byte.
    Webs([(WebId, u16); 2]),
}

impl Web {
    fn new(class: RegisterSet, is_pair: bool, worth: f64, length: u32, is_fixed: bool, parts: Parts) -> Self {
        let priority = match is_fixed {
            true => 1e30 * f64::from(1 + u32::from(is_pair)) / f64::from(class.count() + 1),
            false => worth / f64::from(length + 2).sqrt() / if is_pair { 2f64.sqrt() } else { 1.0 },
        };
        Self { class, is_pair, priority, worth, length, is_fixed, parts }
    }

    pub fn halves(&self) -> Option<[WebId; 2]> {
        if let Parts::Webs(parts) = self.parts { Some(parts.map(|(id, _)| id)) } else { None }
    }

    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }
}

pub struct Webs {
    pub all: PrimaryMap<WebId, Web>,
    /// Those that are part of no other.
    pub roots: Vec<WebId>,
}

impl Webs {
    pub fn members(&self, id: WebId) -> SmallVec<[Member; 4]> {
        let (mut members, mut pending): (_, SmallVec<[_; 16]>) = (SmallVec::new(), smallvec![(id, 0)]);
        while let Some((id, base)) = pending.pop() {
            match &self.all[id].parts {
                Parts::Registers(own) => {
                    own.iter().for_each(|&(register, distance)| members.push((register, base + distance)))
                }
                Parts::Webs(parts) => parts.iter().for_each(|&(part, distance)| pending.push((part, base + distance))),
            }
        }
        members
    }
}

/// The choices for a pair's first byte, given those for its byte at `distance`.
fn first_bytes(class: RegisterSet, distance: u16) -> RegisterSet {
    class.iter().filter(|name| name.0 % 2 == distance).map(|name| Physical(name.0 - distance)).collect()
}

/// Merges along the copies, most frequent first, wherever some register could still hold the result.
pub fn build(context: &Context<'_>, draft: &Draft, graph: &Graph, pinned: &[Pinned]) -> Webs {
    let mut builder = Builder {
        graph,
        all: PrimaryMap::with_capacity(2 * graph.registers().count()),
        groups: Vec::new(),
        places: vec![None; draft.roles.len()],
    };
    let free = |register: Register| context.allocatable - graph.node(register).blocked;
    for operand in pinned {
        let class = match operand.registers[..] {
            [low, high] => first_bytes(free(low), 0) & first_bytes(free(high), 1),
            _ => free(operand.registers[0]),
        };
        builder.add(operand.registers.iter().copied().zip(0..).collect(), class & operand.class, true);
    }
    for register in graph.registers() {
        if builder.places[register.index()].is_none() {
            builder.add(
                smallvec![(register, 0)],
                free(register),
                draft.roles[register.index()].extent == Extent::Fixed,
            );
        }
    }
    // Bytes that go to or from a pair together become a pair first, so that this is the last seam to open.
    let mut doubles: Vec<&DoubleCopy> = graph.double_copies.iter().filter(|_| context.family == Family::Avr).collect();
    doubles.sort_by(|left, right| right.frequency.total_cmp(&left.frequency));
    for double in &doubles {
        for (known, [low, high]) in [(double.targets, double.sources), (double.sources, double.targets)] {
            if builder.is_pair(known) {
                builder.merge(low, high, 1, 0.0);
            }
        }
    }
    let mut partners: Vec<(Register, f64)> = Vec::new();
    let mut copies: Vec<(f64, Register, Register)> = Vec::new();
    for register in graph.registers() {
        partners.clear();
        partners.extend(graph.node(register).partners.iter().filter(|&&(partner, _)| partner > register));
        partners.sort_by_key(|&(partner, _)| partner);
        for same in partners.chunk_by(|left, right| left.0 == right.0) {
            copies.push((same.iter().map(|(_, weight)| weight).sum(), register, same[0].0));
        }
    }
    copies.sort_by(|left, right| right.0.total_cmp(&left.0));
    copies.into_iter().for_each(|(weight, left, right)| builder.merge(left, right, 0, weight));
    for double in doubles {
        let place = |register: Register| builder.places[register.index()];
        if (0..2).all(|half| place(double.targets[half]) != place(double.sources[half])) {
            [double.targets, double.sources].into_iter().for_each(|[low, high]| builder.merge(low, high, 1, 0.0));
        }
    }
    let roots = builder.groups.iter().filter(|(_, members)| !members.is_empty()).map(|&(id, _)| id).collect();
    Webs { all: builder.all, roots }
}

struct Builder<'a> {
    graph: &'a Graph,
    all: PrimaryMap<WebId, Web>,
    /// The outermost webs so far, with their members; a group that has joined another is empty.
    groups: Vec<(WebId, SmallVec<[Register; 4]>)>,
    /// Each register's group, and its distance from the first byte.
    places: Vec<Option<(usize, u16)>>,
}

impl Builder<'_> {
    fn add(&mut self, members: SmallVec<[Member; 2]>, class: RegisterSet, is_fixed: bool) {
        let registers: SmallVec<[Register; 4]> = members.iter().map(|&(register, _)| register).collect();
        members
            .iter()
            .for_each(|&(register, distance)| self.places[register.index()] = Some((self.groups.len(), distance)));
        let nodes = || registers.iter().map(|&register| self.graph.node(register));
        let worth = nodes().map(|node| node.uses + (node.accesses - node.uses) * COPY_WORTH).sum();
        let length = nodes().map(|node| node.length).sum();
        let web = Web::new(class, members.len() == 2, worth, length, is_fixed, Parts::Registers(members));
        self.groups.push((self.all.push(web), registers));
    }

    fn is_pair(&self, [low, high]: [Register; 2]) -> bool {
        self.places[low.index()]
            .is_some_and(|(group, distance)| self.places[high.index()] == Some((group, distance + 1)))
    }

    /// Puts `right` at `gap` bytes after `left`, if their webs allow it.
    fn merge(&mut self, left: Register, right: Register, gap: u16, saving: f64) {
        let (Some(left), Some(right)) = (self.places[left.index()], self.places[right.index()]) else { return };
        let moved = [right.1.saturating_sub(left.1 + gap), (left.1 + gap).saturating_sub(right.1)];
        let mut sides = [(left.0, moved[0]), (right.0, moved[1])];
        let webs = sides.map(|(group, distance)| (&self.all[self.groups[group].0], distance));
        if left.0 == right.0 || webs.iter().any(|&(web, distance)| distance + u16::from(web.is_pair) > 1) {
            return;
        }
        let is_pair = webs.iter().any(|&(web, distance)| web.is_pair || distance > 0);
        let [first, second] = webs
            .map(|(web, distance)| if is_pair && !web.is_pair { first_bytes(web.class, distance) } else { web.class });
        sides.sort_by_key(|&(group, _)| self.groups[group].1.len());
        if (first & second).is_empty() || self.collide(sides) {
            return;
        }
        let [(one, _), (other, _)] = webs;
        let saved = saving * if one.is_fixed || other.is_fixed { 1.0 } else { 2.0 * COPY_WORTH };
        let worth = (one.worth + other.worth - saved).max(saving * COPY_WORTH / 2.0);
        let parts = Parts::Webs(sides.map(|(group, distance)| (self.groups[group].0, distance)));
        let web =
            Web::new(first & second, is_pair, worth, one.length + other.length, one.is_fixed && other.is_fixed, parts);
        let [(small, small_distance), (large, large_distance)] = sides;
        let mut joining = std::mem::take(&mut self.groups[small].1);
        let staying = if large_distance > 0 { &self.groups[large].1[..] } else { &[] };
        for (registers, moved) in [(&joining[..], small_distance), (staying, large_distance)] {
            for register in registers {
                self.places[register.index()] =
                    self.places[register.index()].map(|(_, distance)| (large, distance + moved));
            }
        }
        self.groups[large].1.append(&mut joining);
        self.groups[large].0 = self.all.push(web);
    }

    /// Whether two registers that must differ would be in one byte. The smaller group comes first.
    fn collide(&self, [(small, small_distance), (large, large_distance)]: [(usize, u16); 2]) -> bool {
        self.groups[small].1.iter().any(|&register| {
            let byte = self.places[register.index()].map_or(0, |(_, distance)| distance) + small_distance;
            let rival = byte.checked_sub(large_distance).map(|distance| (large, distance));
            rival.is_some() && self.graph.neighbours.of(register).any(|other| self.places[other.index()] == rival)
        })
    }
}
