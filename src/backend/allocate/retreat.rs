//! Spills the registers that would only carry a spilled value from one copy to the next.
//!
//! A copy costs an access to memory if just one of its sides is spilled, and a use does if its register is. So the
//! best set to spill is a minimum cut between the registers that found no colour and the uses.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use takt_semantics::isa::{Register, RegisterName};

use super::interference::Graph;
use super::rewrite::Draft;

/// The search looks at this many relatives of a spilled register. The others keep their colours.
const MOST_RELATIVES: usize = 256;
/// Less than this is the rounding error of a capacity that is used up.
const NOTHING: f64 = 1e-6;

/// Adds to `spilled`, which is sorted and stays so.
pub fn extend(draft: &Draft, graph: &Graph, spilled: &mut Vec<Register>) {
    let mut is_seen = vec![false; draft.roles.len()];
    let mut added = Vec::new();
    for &seed in spilled.iter() {
        if !is_seen[seed.index()] {
            let mut network = Network::around(draft, graph, seed, &mut is_seen);
            let sources: Vec<usize> = (0..network.registers.len())
                .filter(|&node| spilled.binary_search(&network.registers[node]).is_ok())
                .collect();
            sources.iter().for_each(|&source| network.drains[source] = 0.0);
            while network.augment(&sources).is_some() {}
            added.extend(network.cut_off());
        }
    }
    spilled.extend(added);
    spilled.sort_unstable();
    spilled.dedup();
}

/// Registers that are copied to each other, with the capacities that are left.
struct Network {
    registers: Vec<Register>,
    /// What each loses by being spilled, whatever happens to the others.
    drains: Vec<f64>,
    neighbours: Vec<Vec<usize>>,
    capacities: FxHashMap<(usize, usize), f64>,
}

impl Network {
    fn around(draft: &Draft, graph: &Graph, seed: Register, is_seen: &mut [bool]) -> Self {
        let mut network = Self {
            registers: vec![seed],
            drains: Vec::new(),
            neighbours: Vec::new(),
            capacities: FxHashMap::default(),
        };
        let mut nodes: FxHashMap<Register, usize> = [(seed, 0)].into_iter().collect();
        is_seen[seed.index()] = true;
        while let Some(&register) = network.registers.get(network.drains.len()) {
            let (node, own) = (network.drains.len(), graph.node(register));
            let (mut drain, mut neighbours) = (own.uses, Vec::new());
            for &(partner, weight) in own.partners.iter().filter(|(partner, _)| draft.can_spill(*partner)) {
                // Two that are live together cannot share a slot.
                let can_follow = !graph.neighbours.has(register, partner) && !graph.node(partner).crosses_reentry;
                if can_follow && !is_seen[partner.index()] && nodes.len() < MOST_RELATIVES {
                    is_seen[partner.index()] = true;
                    nodes.insert(partner, nodes.len());
                    network.registers.push(partner);
                }
                match nodes.get(&partner).filter(|_| can_follow) {
                    Some(&other) => {
                        neighbours.push(other);
                        *network.capacities.entry((node, other)).or_default() += weight;
                    }
                    None => drain += weight,
                }
            }
            network.drains.push(drain);
            network.neighbours.push(neighbours);
        }
        network
    }

    fn capacity(&self, from: usize, to: usize) -> f64 {
        self.capacities.get(&(from, to)).copied().unwrap_or(0.0)
    }

    /// Sends what it can along a shortest path from a source to a drain, if there is one.
    fn augment(&mut self, sources: &[usize]) -> Option<()> {
        let mut parents: Vec<Option<usize>> = vec![None; self.registers.len()];
        sources.iter().for_each(|&source| parents[source] = Some(source));
        let mut pending: VecDeque<usize> = sources.iter().copied().collect();
        let end = loop {
            let node = pending.pop_front()?;
            if self.drains[node] > NOTHING {
                break node;
            }
            for &next in &self.neighbours[node] {
                if parents[next].is_none() && self.capacity(node, next) > NOTHING {
                    parents[next] = Some(node);
                    pending.push_back(next);
                }
            }
        };
        let step = |to: usize| parents[to].filter(|&from| from != to).map(|from| (from, to));
        let path: Vec<(usize, usize)> = std::iter::successors(step(end), |&(from, _)| step(from)).collect();
        let amount = path.iter().map(|&(from, to)| self.capacity(from, to)).fold(self.drains[end], f64::min);
        self.drains[end] -= amount;
        for (from, to) in path {
            *self.capacities.entry((from, to)).or_default() -= amount;
            *self.capacities.entry((to, from)).or_default() += amount;
        }
        Some(())
    }

    /// The registers from which no drain can be reached any more.
    fn cut_off(&self) -> impl Iterator<Item = Register> {
        let mut stays: Vec<bool> = self.drains.iter().map(|&drain| drain > NOTHING).collect();
        let mut pending: Vec<usize> = (0..stays.len()).filter(|&node| stays[node]).collect();
        while let Some(node) = pending.pop() {
            for &from in &self.neighbours[node] {
                if !stays[from] && self.capacity(from, node) > NOTHING {
                    stays[from] = true;
                    pending.push(from);
                }
            }
        }
        self.registers.iter().zip(stays).filter(|&(_, stays)| !stays).map(|(&register, _)| register)
    }
}
