//! Guides the walk over a listing: where to merge, and what is worth remembering. None of it is trusted, since
//! forgetting a value or merging elsewhere can only lose a proof.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::listing::{Listing, Node, NodeId};
use super::store::Key;
use super::subject::{Routine, Subject};
use crate::isa::{Physical, RegisterName, RegisterSet};

#[derive(Clone, Default)]
pub struct Facts {
    /// In reverse postorder.
    pub rank: u32,
    /// Whether paths meet here, other than the ways of conditionals.
    pub is_join: bool,
    /// For a branch whose ways meet again with no mark, call or loop in between: where.
    pub meeting: Option<NodeId>,
    /// For a mark: it is the least on a cycle that has no way out.
    pub spins: bool,
    /// The flags that are read later without being written first.
    pub flags_after: u8,
    /// The registers and flags that are live on arrival, where a walk may start.
    pub live: Vec<Key>,
    starts: bool,
    /// How many conditionals end here.
    conditionals: usize,
    predecessors: SmallVec<[NodeId; 2]>,
}

pub type Flow = SecondaryMap<NodeId, Facts>;

pub fn analyse(subject: &Subject<'_>, routine: &Routine<'_>) -> Flow {
    let listing = &routine.listing;
    let mut flow = Flow::new();
    flow.resize(listing.nodes.len());
    let postorder = postorder(listing);
    for (rank, &id) in (0..).zip(postorder.iter().rev()) {
        flow[id].rank = rank;
        for next in listing.nodes[id].successors() {
            flow[next].predecessors.push(id);
        }
    }
    // Inner conditionals come first.
    for &id in &postorder {
        if let Node::Branch { ways, .. } = listing.nodes[id] {
            flow[id].meeting = meeting(listing, &flow, ways);
        }
    }
    for meeting in postorder.iter().filter_map(|&id| flow[id].meeting).collect::<Vec<NodeId>>() {
        flow[meeting].conditionals += 1;
    }
    for &id in &postorder {
        let facts = &mut flow[id];
        facts.is_join = facts.predecessors.len() + usize::from(id == listing.entry) > facts.conditionals + 1;
        facts.starts = facts.is_join;
    }
    find_spins(listing, &mut flow, &postorder);
    flow[listing.entry].starts = true;
    for &id in postorder.iter().filter(|&&id| straight_on(listing, &flow, id).is_none()).collect::<Vec<_>>() {
        listing.nodes[id].successors().into_iter().for_each(|next| flow[next].starts = true);
    }
    find_live(subject, routine, &mut flow, &postorder);
    flow
}

fn postorder(listing: &Listing) -> Vec<NodeId> {
    let mut seen: SecondaryMap<NodeId, bool> = SecondaryMap::new();
    let (mut order, mut stack) = (Vec::new(), vec![(listing.entry, listing.nodes[listing.entry].successors())]);
    seen[listing.entry] = true;
    while let Some((id, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => {
                stack.push((next, listing.nodes[next].successors()))
            }
            Some(_) => {}
            None => {
                order.push(*id);
                stack.pop();
            }
        }
    }
    order
}

/// Where the walk goes next, unless it pauses at this node.
pub fn straight_on(listing: &Listing, flow: &Flow, id: NodeId) -> Option<NodeId> {
    match listing.nodes[id] {
        Node::Run { next, .. } | Node::Goto(next) | Node::Restore(next) => Some(next),
        Node::Mark { next, .. } => (!flow[id].spins).then_some(next),
        Node::Branch { .. } => flow[id].meeting,
        Node::Table(_) | Node::Call { .. } | Node::Return | Node::Stop => None,
    }
}

/// The last join from `start` to the next pause.
pub fn last_join(listing: &Listing, flow: &Flow, start: NodeId, counts_start: bool) -> Option<NodeId> {
    let path = std::iter::successors(Some(start), |&id| straight_on(listing, flow, id)).take(listing.nodes.len());
    path.skip(usize::from(!counts_start)).filter(|&id| flow[id].is_join).last()
}

/// The two ways advance in turn, until one steps where the other has been.
fn meeting(listing: &Listing, flow: &Flow, ways: [NodeId; 2]) -> Option<NodeId> {
    let mut visitors: FxHashMap<NodeId, usize> = FxHashMap::default();
    let mut ends = ways.map(Some);
    while ends != [None; 2] {
        for (way, end) in ends.iter_mut().enumerate() {
            let Some(id) = *end else { continue };
            *end = match visitors.insert(id, way) {
                Some(visitor) if visitor != way => return Some(id),
                None if !matches!(listing.nodes[id], Node::Mark { .. }) => straight_on(listing, flow, id),
                _ => None,
            };
        }
    }
    None
}

fn find_spins(listing: &Listing, flow: &mut Flow, nodes: &[NodeId]) {
    let mut visitor: SecondaryMap<NodeId, Option<NodeId>> = SecondaryMap::new();
    for &start in nodes {
        let mut path = Vec::new();
        let mut current = Some(start);
        while let Some(id) = current.filter(|&id| visitor[id].is_none()) {
            visitor[id] = Some(start);
            path.push(id);
            current = straight_on(listing, flow, id);
        }
        let cycle = path.iter().skip_while(|&&id| Some(id) != current);
        let marks = cycle
            .filter_map(|&id| if let Node::Mark { mark, .. } = listing.nodes[id] { Some((mark, id)) } else { None });
        let least = marks.clone().min().map(|(mark, _)| mark);
        marks.filter(|&(mark, _)| Some(mark) == least).for_each(|(_, id)| flow[id].spins = true);
    }
}

/// Walks back from each read to the writes that reach it.
fn find_live(subject: &Subject<'_>, routine: &Routine<'_>, flow: &mut Flow, nodes: &[NodeId]) {
    let (listing, set) = (&routine.listing, subject.world.chip.family.instruction_set());
    let keys = |registers: RegisterSet| registers.iter().map(|register| Key::Register(register.into()));
    let flags = |mask: u8| (0..8).map(|bit| 1 << bit).filter(move |flag| mask & flag != 0).map(Key::Flag);
    let mut reads: Vec<(Key, NodeId)> = Vec::new();
    let mut writes: SecondaryMap<NodeId, (SmallVec<[Key; 3]>, u8)> = SecondaryMap::new();
    for &id in nodes {
        let mut read = |keys: &mut dyn Iterator<Item = Key>| reads.extend(keys.map(|key| (key, id)));
        if let Some(instruction) = listing.nodes[id].instruction() {
            let (accesses, definition) = (instruction.accesses(), instruction.opcode.definition());
            read(
                &mut accesses
                    .iter()
                    .filter(|(_, role)| role.reads())
                    .map(|&(name, _)| Key::Register(name))
                    .chain(flags(definition.flags_read)),
            );
            writes[id] = (
                accesses.iter().filter(|(_, role)| role.writes()).map(|&(name, _)| Key::Register(name)).collect(),
                definition.flags_written,
            );
        }
        match &listing.nodes[id] {
            Node::Table(_) => {
                read(&mut keys([set.table_index].into_iter().collect()));
                writes[id] = (keys(subject.world.chip.family.instruction_set().table_registers()).collect(), 0xFF);
            }
            Node::Call { arguments, results, .. } => {
                read(&mut keys(*arguments));
                writes[id] = (keys(*results).collect(), 0xFF);
            }
            Node::Restore(_) => writes[id].0 = keys(routine.convention.preserved).collect(),
            Node::Return => read(&mut keys(
                routine.convention.results.iter().flatten().copied().collect::<RegisterSet>()
                    | routine.convention.preserved,
            )),
            Node::Stop => read(&mut keys(set.exit_value.into_iter().collect())),
            Node::Run { .. } | Node::Mark { .. } | Node::Goto(_) | Node::Branch { .. } => {}
        }
    }
    let is_reserved = |key: Key| matches!(key, Key::Register(name) if name.as_physical().is_some_and(|name: Physical| subject.reserved.contains_key(&name)));
    reads.retain(|&(key, _)| !is_reserved(key));
    reads.sort_unstable();
    let mut latest: SecondaryMap<NodeId, Option<Key>> = SecondaryMap::new();
    for same in reads.chunk_by(|left, right| left.0 == right.0) {
        let (key, mut pending) = (same[0].0, same.iter().map(|&(_, id)| id).collect::<Vec<NodeId>>());
        while let Some(id) = pending.pop() {
            if latest[id].replace(key) == Some(key) {
                continue;
            }
            if flow[id].starts {
                flow[id].live.push(key);
            }
            for index in 0..flow[id].predecessors.len() {
                let before = flow[id].predecessors[index];
                let is_written = match key {
                    Key::Flag(mask) => {
                        flow[before].flags_after |= mask;
                        writes[before].1 & mask != 0
                    }
                    _ => writes[before].0.contains(&key),
                };
                pending.extend((!is_written).then_some(before));
            }
        }
    }
}
