//! The shape of a function's graph: block order, predecessors, dominators and natural loops.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;
use takt_semantics::rtl::{BlockId, Function};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

/// A cycle that is entered only at its header. A cycle with several entries is not a `Loop`.
#[derive(Clone, Debug)]
pub struct Loop<B = BlockId> {
    pub header: B,
    /// In reverse postorder, so the header is first. The blocks of inner loops are included.
    pub blocks: Vec<B>,
    /// The blocks with an edge back to the header.
    pub latches: Vec<B>,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
}

/// Describes only the blocks that the entry reaches.
#[derive(Clone, Debug)]
pub struct Flow<B: EntityRef = BlockId> {
    /// Reverse postorder: the entry is first, and each block follows its dominators.
    pub order: Vec<B>,
    /// A loop comes before the loops that contain it.
    pub loops: PrimaryMap<LoopId, Loop<B>>,
    nodes: SecondaryMap<B, Node<B>>,
    /// The source of each edge, grouped by target.
    sources: Vec<B>,
}

#[derive(Clone, Copy, Debug)]
struct Node<B> {
    position: Option<u32>,
    /// Its predecessors are these many of `sources`, from the first.
    first_source: u32,
    source_count: u32,
    dominator: Option<B>,
    /// A block dominates those whose `preorder` is from its own to below `preorder + subtree`.
    preorder: u32,
    subtree: u32,
    innermost: Option<LoopId>,
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        Self::of_graph(function.entry, function.blocks.bound(), |block| {
            function.blocks[block].terminator.edges().into_iter().map(|edge| edge.target)
        })
    }
}

impl<B: EntityRef> Flow<B> {
    /// For any graph whose blocks are numbered below `bound`.
    pub fn of_graph<Targets: IntoIterator<Item = B>>(entry: B, bound: usize, targets: impl Fn(B) -> Targets) -> Self {
        let mut nodes = SecondaryMap::with_default(Node {
            position: None,
            first_source: 0,
            source_count: 0,
            dominator: None,
            preorder: 0,
            subtree: 0,
            innermost: None,
        });
        nodes.resize(bound);
        let (visits, targets) = postorder(entry, bound, targets);
        targets.iter().for_each(|&target| nodes[target].source_count += 1);
        // Each group is filled from its end, by the blocks in postorder.
        let mut end = 0;
        for (position, &(block, _)) in (0..).zip(visits.iter().rev()) {
            let node = &mut nodes[block];
            end += node.source_count;
            (node.position, node.first_source) = (Some(position), end);
        }
        let mut sources = vec![entry; targets.len()];
        for (block, edges) in &visits {
            for &target in &targets[edges.clone()] {
                let node = &mut nodes[target];
                node.first_source -= 1;
                sources[node.first_source as usize] = *block;
            }
        }
        let order = visits.iter().rev().map(|&(block, _)| block).collect();
        let mut flow = Self { order, loops: PrimaryMap::new(), nodes, sources };
        flow.find_dominators();
        flow.number_dominator_tree();
        flow.find_loops();
        flow
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.nodes[block].position.is_some()
    }

    /// The block's index in `order`. Unreachable blocks come after all others.
    pub fn position(&self, block: B) -> usize {
        self.nodes[block].position.map_or(usize::MAX, |position| position as usize)
    }

    /// One entry for each edge into `block`, in reverse postorder.
    pub fn predecessors(&self, block: B) -> &[B] {
        let node = &self.nodes[block];
        &self.sources[node.first_source as usize..][..node.source_count as usize]
    }

    /// Each block with an edge into `block`, once.
    pub fn distinct_predecessors(&self, block: B) -> impl Iterator<Item = B> {
        self.predecessors(block).chunk_by(|a, b| a == b).map(|run| run[0])
    }

    /// The immediate dominator; `None` for the entry.
    pub fn dominator(&self, block: B) -> Option<B> {
        self.nodes[block].dominator
    }

    /// Whether every path to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: B, block: B) -> bool {
        let above = &self.nodes[dominator];
        self.nodes[block].preorder.wrapping_sub(above.preorder) < above.subtree
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut left: B, mut right: B) -> B {
        while left != right {
            let later = if self.position(left) > self.position(right) { &mut left } else { &mut right };
            *later = self.dominator(*later).unwrap_or(self.order[0]);
        }
        left
    }

    /// The innermost loop that contains `block`.
    pub fn loop_of(&self, block: B) -> Option<LoopId> {
        self.nodes[block].innermost
    }

    /// How many loops contain `block`.
    pub fn loop_depth(&self, block: B) -> u32 {
        self.loop_of(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn is_in_loop(&self, block: B, id: LoopId) -> bool {
        std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent).any(|outer| outer == id)
    }

    pub fn is_loop_header(&self, block: B) -> bool {
        self.loop_of(block).is_some_and(|id| self.loops[id].header == block)
    }

    /// Whether an edge leads to `block` from no earlier in `order`. Every cycle has such a block.
    pub fn closes_cycle(&self, block: B) -> bool {
        self.predecessors(block).last().is_some_and(|&last| self.position(last) >= self.position(block))
    }

    /// Like `order`, but with the blocks of each loop together.
    pub fn order_by_loops(&self) -> Vec<B> {
        let mut order = self.order.clone();
        order.sort_by_cached_key(|&block| {
            let loops = std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent);
            let mut key: SmallVec<[usize; 4]> = loops.map(|id| self.position(self.loops[id].header)).collect();
            key.reverse();
            key.push(self.position(block));
            key
        });
        order
    }

    /// Whether every cycle is a `Loop`.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&block| {
            let is_orderly = |&from: &B| self.position(from) < self.position(block) || self.dominates(block, from);
            self.predecessors(block).iter().all(is_orderly)
        })
    }

    /// Iterates to a fixed point in reverse postorder, which takes two sweeps unless the graph is irreducible.
    fn find_dominators(&mut self) {
        let entry = self.order[0];
        // The search that last passed each block. That block lies below the search's result so far.
        let (mut passed, mut search) = (SecondaryMap::<B, usize>::with_capacity(self.nodes.capacity()), 0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in 1..self.order.len() {
                let block = self.order[index];
                search += 1;
                let placed =
                    self.distinct_predecessors(block).filter(|&from| from == entry || self.dominator(from).is_some());
                let dominator = placed.reduce(|mut found, mut other| {
                    while found != other && passed[other] != search {
                        let later = if self.position(found) > self.position(other) { &mut found } else { &mut other };
                        passed[*later] = search;
                        *later = self.dominator(*later).unwrap_or(entry);
                    }
                    found
                });
                changed |= std::mem::replace(&mut self.nodes[block].dominator, dominator) != dominator;
            }
        }
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.nodes[block].subtree += 1;
            if let Some(parent) = self.nodes[block].dominator {
                self.nodes[parent].subtree += self.nodes[block].subtree;
            }
        }
        // Numbers start at 1, so that nothing dominates an unreachable block.
        let mut next_free: SecondaryMap<B, u32> = SecondaryMap::with_capacity(self.nodes.capacity());
        for &block in &self.order {
            let node = &mut self.nodes[block];
            node.preorder = node.dominator.map_or(1, |parent| next_free[parent]);
            next_free[block] = node.preorder + 1;
            if let Some(parent) = node.dominator {
                next_free[parent] += node.subtree;
            }
        }
    }

    fn find_loops(&mut self) {
        for index in (0..self.order.len()).rev() {
            let header = self.order[index];
            if !self.closes_cycle(header) {
                continue;
            }
            let latches: Vec<B> =
                self.distinct_predecessors(header).filter(|&from| self.dominates(header, from)).collect();
            if !latches.is_empty() {
                self.claim_body(header, latches);
            }
        }
        for id in self.loops.keys().rev() {
            self.loops[id].depth = self.loops[id].parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
        for &block in &self.order {
            let mut enclosing = self.nodes[block].innermost;
            while let Some(id) = enclosing {
                self.loops[id].blocks.push(block);
                enclosing = self.loops[id].parent;
            }
        }
    }

    /// Walks back from the latches, stepping over the inner loops, which are known already.
    fn claim_body(&mut self, header: B, latches: Vec<B>) {
        let mut pending = latches.clone();
        let id =
            self.loops.push(Loop { header, blocks: Vec::new(), latches, parent: None, depth: 0, is_innermost: true });
        self.nodes[header].innermost = Some(id);
        while let Some(block) = pending.pop() {
            match std::iter::successors(self.loop_of(block), |&inner| self.loops[inner].parent).last() {
                None => {
                    self.nodes[block].innermost = Some(id);
                    pending.extend(self.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.loops[inner].parent = Some(id);
                    self.loops[id].is_innermost = false;
                    pending.extend(self.predecessors(self.loops[inner].header));
                }
                Some(_) => {}
            }
        }
    }
}

/// Each block with the range that its edges have in the list of targets, and that list. Explores the last edge first, so
/// that in the reverse order the first edge's target tends to follow its branch.
fn postorder<B: EntityRef, Targets: IntoIterator<Item = B>>(
    entry: B,
    bound: usize,
    targets_of: impl Fn(B) -> Targets,
) -> (Vec<(B, Range<usize>)>, Vec<B>) {
    let (mut seen, mut targets) = (vec![false; bound], Vec::with_capacity(2 * bound));
    let (mut order, mut stack) = (Vec::with_capacity(bound), Vec::with_capacity(bound));
    let mut next = Some(entry);
    loop {
        if let Some(block) = next.take().filter(|block| !std::mem::replace(&mut seen[block.index()], true)) {
            let first = targets.len();
            targets_of(block).into_iter().for_each(|target| targets.push(target));
            stack.push(((block, first..targets.len()), first..targets.len()));
        }
        let Some((_, remaining)) = stack.last_mut() else { return (order, targets) };
        match remaining.next_back() {
            Some(edge) => next = Some(targets[edge]),
            None => order.extend(stack.pop().map(|(visit, _)| visit)),
        }
    }
}
