//! Guides the walk over a listing: where to merge, and what is worth remembering. None of it is trusted, since
//! forgetting a value or merging elsewhere can only lose a proof.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::listing::{Listing, Node, NodeId};
use super::store::Key;
use super::subject::{Routine, Subject};
use crate::isa::{Register, RegisterName, RegisterSet};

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

/// The last of the first `most` joins from `start` to the next pause.
pub fn last_join(listing: &Listing, flow: &Flow, start: NodeId, counts_start: bool, most: usize) -> Option<NodeId> {
    let path = std::iter::successors(Some(start), |&id| straight_on(listing, flow, id)).take(listing.nodes.len());
    path.skip(usize::from(!counts_start)).filter(|&id| flow[id].is_join).take(most).last()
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

/// The registers and flags that a node reads, and those that it writes.
#[derive(Default)]
struct Accesses {
    reads: SmallVec<[Register; 8]>,
    writes: SmallVec<[Register; 8]>,
    flags_read: u8,
    flags_written: u8,
}

fn accesses(subject: &Subject<'_>, routine: &Routine<'_>, node: &Node) -> Accesses {
    let (set, convention) = (subject.world.chip.family.instruction_set(), &routine.convention);
    let mut all = Accesses::default();
    if let Some(instruction) = node.instruction() {
        let definition = instruction.opcode.definition();
        (all.flags_read, all.flags_written) = (definition.flags_read, definition.flags_written);
        instruction.each_access(|name, role| {
            _ = role.reads().then(|| all.reads.push(name));
            _ = role.writes().then(|| all.writes.push(name));
        });
    }
    let none = RegisterSet::default();
    let (reads, writes, flags_written) = match node {
        Node::Table(_) => ([set.table_index].into_iter().collect(), set.table_registers(), 0xFF),
        Node::Call { arguments, results, .. } => (*arguments, *results, 0xFF),
        Node::Restore(_) => (none, convention.preserved, 0),
        Node::Return => (convention.preserved | convention.results.iter().flatten().copied().collect(), none, 0),
        Node::Stop => (set.exit_value.into_iter().collect(), none, 0),
        Node::Run { .. } | Node::Mark { .. } | Node::Goto(_) | Node::Branch { .. } => return all,
    };
    all.reads.extend(reads.iter().map(Register::from));
    Accesses { writes: writes.iter().map(Register::from).collect(), flags_written, ..all }
}

/// Walks back from each read to the writes that reach it. It goes by blocks, each known by its first node.
fn find_live(subject: &Subject<'_>, routine: &Routine<'_>, flow: &mut Flow, postorder: &[NodeId]) {
    let listing = &routine.listing;
    let flags = |mask: u8| (0..8).map(|bit| 1 << bit).filter(move |flag| mask & flag != 0).map(Key::Flag);
    let is_reserved = |name: Register| name.as_physical().is_some_and(|name| subject.reserved.contains_key(&name));
    // For each node: its block, and the flags that it reads and writes.
    let mut nodes = vec![(listing.entry, 0, 0); listing.nodes.len()];
    // The writes of each block, and the reads that come before them, for which the bit is set.
    let mut events: Vec<(Key, bool, NodeId)> = Vec::new();
    let mut writers: FxHashMap<Register, NodeId> = FxHashMap::default();
    let (mut block, mut written_flags) = (listing.entry, 0);
    for (position, &id) in postorder.iter().enumerate().rev() {
        let goes_on = |from: NodeId| flow[id].predecessors[..] == [from] && listing.nodes[from].successors().len() == 1;
        if flow[id].starts || !postorder.get(position + 1).copied().is_some_and(goes_on) {
            (block, written_flags) = (id, 0);
        }
        let Accesses { reads, writes, flags_read, flags_written } = accesses(subject, routine, &listing.nodes[id]);
        let exposed = reads.iter().filter(|&&name| writers.get(&name) != Some(&block) && !is_reserved(name));
        exposed.for_each(|&name| events.push((Key::Register(name), true, block)));
        let first_writes = writes.iter().filter(|&&name| writers.insert(name, block) != Some(block));
        first_writes.for_each(|&name| events.push((Key::Register(name), false, block)));
        events.extend(flags(flags_read & !written_flags).map(|flag| (flag, true, block)));
        events.extend(flags(flags_written & !written_flags).map(|flag| (flag, false, block)));
        written_flags |= flags_written;
        nodes[id.index()] = (block, flags_read, flags_written);
    }
    events.sort_unstable_by_key(|&(key, ..)| key);
    // The last key that each block was found to write, and to need.
    let (mut writes, mut needs) = (vec![None; nodes.len()], vec![None; nodes.len()]);
    let mut pending: Vec<NodeId> = Vec::new();
    for same in events.chunk_by(|left, right| left.0 == right.0) {
        let key = same[0].0;
        for &(_, is_read, block) in same {
            if is_read { pending.push(block) } else { writes[block.index()] = Some(key) }
        }
        while let Some(id) = pending.pop() {
            if needs[id.index()].replace(key) == Some(key) {
                continue;
            }
            if flow[id].starts {
                flow[id].live.push(key);
            }
            for index in 0..flow[id].predecessors.len() {
                let before = flow[id].predecessors[index];
                if let Key::Flag(mask) = key {
                    flow[before].flags_after |= mask;
                }
                let (block, ..) = nodes[before.index()];
                if writes[block.index()] != Some(key) {
                    pending.push(block);
                }
            }
        }
    }
    for pair in postorder.windows(2).filter(|pair| nodes[pair[0].index()].0 != pair[0]) {
        let (_, read, written) = nodes[pair[0].index()];
        flow[pair[1]].flags_after = flow[pair[0]].flags_after & !written | read;
    }
}
