//! The dominator tree of a graph whose nodes are numbers, by the iteration of Cooper, Harvey and Kennedy.

const UNREACHED: usize = usize::MAX;

pub struct Dominance {
    /// The reachable nodes, in reverse postorder.
    order: Vec<usize>,
    /// Each node's position in `order`. The other tables are indexed by that, and hold positions.
    positions: Vec<usize>,
    parents: Vec<usize>,
    /// Numbers the tree in preorder, so that each subtree is a range.
    numbers: Vec<usize>,
    sizes: Vec<usize>,
}

impl Dominance {
    pub fn new(successors: &[impl AsRef<[usize]>], entry: usize) -> Self {
        let order = reverse_postorder(successors, entry);
        let mut positions = vec![UNREACHED; successors.len()];
        for (position, &node) in order.iter().enumerate() {
            positions[node] = position;
        }
        // Meeting the latest predecessor first climbs a long chain of them once, not once for each.
        let mut edges: Vec<(usize, usize)> = Vec::with_capacity(2 * order.len());
        for (from, &node) in order.iter().enumerate().rev() {
            edges.extend(successors[node].as_ref().iter().map(|&to| (positions[to], from)).filter(|&(to, _)| to != 0));
        }
        edges.sort_by_key(|&(to, _)| to);
        let parents = parents(order.len(), &edges);

        let mut sizes = vec![1; order.len()];
        for position in (1..order.len()).rev() {
            sizes[parents[position]] += sizes[position];
        }
        let mut numbers = vec![0; order.len()];
        let mut next_free = vec![1; order.len()];
        for position in 1..order.len() {
            numbers[position] = next_free[parents[position]];
            next_free[parents[position]] += sizes[position];
            next_free[position] = numbers[position] + 1;
        }
        Self { order, positions, parents, numbers, sizes }
    }

    pub fn is_reachable(&self, node: usize) -> bool {
        self.positions[node] != UNREACHED
    }

    /// The immediate dominator of a reachable node. The entry is its own.
    pub fn parent(&self, node: usize) -> usize {
        self.order[self.parents[self.positions[node]]]
    }

    /// Whether both are reachable and every path to `node` passes `dominator`. A node dominates itself.
    pub fn dominates(&self, dominator: usize, node: usize) -> bool {
        let (above, below) = (self.positions[dominator], self.positions[node]);
        above != UNREACHED
            && below != UNREACHED
            && self.numbers[below].wrapping_sub(self.numbers[above]) < self.sizes[above]
    }

    /// The reachable nodes, each followed at once by those that it dominates.
    pub fn preorder(&self) -> Vec<usize> {
        let mut nodes = vec![0; self.order.len()];
        for (&node, &number) in self.order.iter().zip(&self.numbers) {
            nodes[number] = node;
        }
        nodes
    }
}

fn reverse_postorder(successors: &[impl AsRef<[usize]>], entry: usize) -> Vec<usize> {
    let mut order = Vec::with_capacity(successors.len());
    let mut seen = vec![false; successors.len()];
    seen[entry] = true;
    let mut path = vec![(entry, successors[entry].as_ref().iter())];
    while let Some((node, rest)) = path.last_mut() {
        if let Some(&next) = rest.rfind(|&&next| !seen[next]) {
            seen[next] = true;
            path.push((next, successors[next].as_ref().iter()));
        } else {
            order.push(*node);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// Each position's immediate dominator, from edges as (target, source) that are sorted by target.
fn parents(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut parents = vec![UNREACHED; count];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for incoming in edges.chunk_by(|one, next| one.0 == next.0) {
            let meet = |mut one: usize, mut other: usize| {
                while one != other {
                    if one > other { one = parents[one] } else { other = parents[other] }
                }
                one
            };
            let sources = incoming.iter().map(|&(_, from)| from).filter(|&from| parents[from] != UNREACHED);
            let (node, parent) = (incoming[0].0, sources.reduce(meet).unwrap_or(UNREACHED));
            changed |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    parents
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reaches_without(successors: &[Vec<usize>], goal: usize, avoided: usize) -> bool {
        let mut seen = vec![false; successors.len()];
        let mut pending = vec![0];
        while let Some(node) = pending.pop() {
            if node != avoided && !std::mem::replace(&mut seen[node], true) {
                pending.extend(&successors[node]);
            }
        }
        seen[goal]
    }

    quickcheck::quickcheck! {
        fn a_dominator_is_a_node_that_no_path_avoids(edges: Vec<(u8, u8)>) -> bool {
            const NODES: usize = 12;
            let mut successors = vec![Vec::new(); NODES];
            for &(from, to) in edges.iter().take(24) {
                successors[usize::from(from) % NODES].push(usize::from(to) % NODES);
            }
            let dominance = Dominance::new(&successors, 0);
            (0..NODES).all(|above| (0..NODES).all(|node| {
                let expected = reaches_without(&successors, node, NODES) && !reaches_without(&successors, node, above);
                dominance.dominates(above, node) == expected
            }))
        }
    }
}
