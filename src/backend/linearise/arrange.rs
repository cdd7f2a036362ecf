//! Improves an order of blocks by moving runs of them, judged by what the jumps would really cost: a branch that does
//! not reach needs a jump as well, and a skip over one instruction needs none.

use cranelift_entity::SecondaryMap;
use takt_semantics::chip::Family;
use takt_semantics::graph::{Action, BlockId, BranchKind, Terminator};
use takt_semantics::isa::Effect;
use takt_semantics::ltl::{Function, Statement};

use super::order::{self, tail};
use crate::backend::shape::{self, Frequencies};
use crate::backend::target;
use crate::options::{Level, Options};

/// How many stretches may be priced in all for one function.
const MOST_WORK: usize = 400_000;
/// Runs of up to this many stretches are tried, besides whole chains.
const LONGEST_PART: usize = 3;
/// The bytes of a short jump or a branch, on either family.
const JUMP_BYTES: f64 = 2.0;
/// How far a branch reaches, less a margin for the jumps that are not foreseen.
const REACH: u32 = 122;
/// Keeps a counted loop together with what sets its counter and with what follows.
const INSEPARABLE: f64 = 1e15;

/// A stretch in its place.
pub struct Placed {
    pub head: BlockId,
    /// If it ends with a branch and neither edge leads to the next stretch: whether the test should decide the first.
    pub tests_first: bool,
}

pub fn choose(function: &Function, options: &Options) -> Vec<Placed> {
    let (options, flow) = (&*options.of_function(&function.name), shape::flow(function));
    let frequencies = Frequencies::of(function, &flow);
    let heads = order::choose(function, &flow, &frequencies, target(options.chip.family), options.level);
    let mut plan = Plan::new(function, &heads, &frequencies, options);
    if options.level != Level::Plain {
        plan.improve();
    }
    plan.lay_out();
    let placed = |&index: &usize| Placed { head: heads[index], tests_first: plan.cost_of_end(index).1 };
    plan.order.iter().map(placed).collect()
}

/// Where an edge leads, and how often.
type Way = (usize, f64);

enum End {
    Nothing,
    Stop,
    Goto(Way),
    Branch { ways: [Way; 2], skips: bool, is_invertible: bool },
}

struct Stretch {
    bytes: u32,
    /// It is one instruction, which a skip can pass over.
    is_skippable: bool,
    end: End,
}

struct Plan {
    stretches: Vec<Stretch>,
    order: Vec<usize>,
    /// By stretch, as last laid out.
    positions: Vec<usize>,
    addresses: Vec<u32>,
    /// The cycles of a branch that is not taken. One that is, and a jump, take two.
    falling: f64,
    /// How many cycles a byte is worth.
    byte_weight: f64,
}

impl Plan {
    fn new(function: &Function, heads: &[BlockId], frequencies: &Frequencies, options: &Options) -> Self {
        let mut indices: SecondaryMap<BlockId, usize> = SecondaryMap::new();
        heads.iter().enumerate().for_each(|(index, &head)| indices[head] = index);
        let is_counted = |head: BlockId| {
            let terminator = &function.blocks[tail(function, head)].terminator;
            matches!(terminator, Terminator::Branch { kind: BranchKind::Counted, .. })
        };
        let stretch = |&head: &BlockId| {
            let last = tail(function, head);
            let terminator = &function.blocks[last].terminator;
            let way = |index: usize| {
                let (to, frequency) = (terminator.edges()[index].target, frequencies.edges[last][index]);
                let weight = if options.level == Level::Size { frequency.sqrt() } else { frequency };
                (indices[to], if is_counted(head) != is_counted(to) { INSEPARABLE } else { weight })
            };
            let end = match terminator {
                Terminator::Goto(_) => End::Goto(way(0)),
                Terminator::Branch { test, .. } => End::Branch {
                    ways: [way(0), way(1)],
                    skips: test.opcode.definition().effect == Effect::Skip,
                    is_invertible: target(options.chip.family).invert(test).is_some(),
                },
                Terminator::Stop => End::Stop,
                Terminator::Table { .. } | Terminator::Return => End::Nothing,
            };
            let actions = function.blocks[head].statements.iter().map(|statement| &statement.action);
            let actions: Vec<_> = actions.filter(|action| !matches!(action, Action::Mark(_))).take(2).collect();
            let is_skippable = head == last && matches!(actions[..], [Action::Execute(..)]);
            Stretch { bytes: bytes_between(function, head, None), is_skippable, end }
        };
        Self {
            stretches: heads.iter().map(stretch).collect(),
            order: (0..heads.len()).collect(),
            positions: vec![0; heads.len()],
            addresses: vec![0; heads.len()],
            falling: if options.chip.family == Family::Avr { 1.0 } else { 2.0 },
            byte_weight: if options.level == Level::Size { 64.0 } else { 0.02 },
        }
    }

    fn price(&mut self) -> f64 {
        self.lay_out();
        self.order.iter().map(|&index| self.cost_of_end(index).0).sum()
    }

    fn lay_out(&mut self) {
        let mut address = 0;
        for (position, &index) in self.order.iter().enumerate() {
            (self.positions[index], self.addresses[index]) = (position, address);
            let jumps = match self.stretches[index].end {
                End::Nothing | End::Stop => 1,
                End::Goto((to, _)) => u32::from(self.order.get(position + 1) != Some(&to)),
                End::Branch { skips, .. } => 1 + u32::from(skips || !self.falls_through(position)),
            };
            address += self.stretches[index].bytes + 2 * jumps;
        }
    }

    fn ways(&self, index: usize) -> &[Way] {
        match &self.stretches[index].end {
            End::Nothing | End::Stop => &[],
            End::Goto(way) => std::slice::from_ref(way),
            End::Branch { ways, .. } => ways,
        }
    }

    fn falls_through(&self, position: usize) -> bool {
        self.ways(self.order[position]).iter().any(|(to, _)| self.order.get(position + 1) == Some(to))
    }

    /// With whether the test had better decide the first edge.
    fn cost_of_end(&self, index: usize) -> (f64, bool) {
        let after = |count: usize| self.order.get(self.positions[index] + count).copied();
        let jump = |(to, frequency): Way| {
            if after(1) == Some(to) { 0.0 } else { 2.0 * frequency + JUMP_BYTES * self.byte_weight }
        };
        let (ways, skips, is_invertible) = match self.stretches[index].end {
            End::Nothing => return (0.0, true),
            End::Stop => return (if after(1).is_none() { 0.0 } else { JUMP_BYTES * self.byte_weight }, true),
            End::Goto(way) => return (jump(way), true),
            End::Branch { ways, skips, is_invertible } => (ways, skips, is_invertible),
        };
        // The first way leaves at the test, and the second goes on past it.
        let cost = |leaving: Way, passing: Way| {
            let is_near =
                (self.addresses[index] + self.stretches[index].bytes).abs_diff(self.addresses[leaving.0]) <= REACH;
            let is_guard = after(1) == Some(passing.0)
                && after(2) == Some(leaving.0)
                && self.stretches[passing.0].is_skippable
                && matches!(self.stretches[passing.0].end, End::Goto((to, _)) if to == leaving.0);
            jump(passing)
                + if if skips { is_guard } else { is_near } {
                    2.0 * leaving.1 + self.falling * passing.1
                } else {
                    (self.falling + 2.0) * leaving.1 + 2.0 * passing.1 + JUMP_BYTES * self.byte_weight
                }
        };
        let leaves_first = match after(1) {
            _ if !is_invertible => !skips,
            next if next == Some(ways[0].0) || next == Some(ways[1].0) => next == Some(ways[1].0),
            _ => cost(ways[0], ways[1]) <= cost(ways[1], ways[0]),
        };
        (cost(ways[usize::from(!leaves_first)], ways[usize::from(leaves_first)]), leaves_first)
    }

    fn improve(&mut self) {
        let (mut best, mut work) = (self.price(), 0);
        let mut edges: Vec<(usize, Way)> =
            (0..self.order.len()).flat_map(|from| self.ways(from).iter().map(move |&way| (from, way))).collect();
        edges.sort_by(|(_, left), (_, right)| right.1.total_cmp(&left.1));
        // It ends when every edge has been tried on the order as it stands.
        let mut untried = edges.len();
        for &(from, (to, _)) in edges.iter().cycle() {
            if untried == 0 || work > MOST_WORK {
                return;
            }
            untried -= 1;
            let moves = self.moves(self.positions[from], self.positions[to]);
            if moves.is_empty() {
                continue;
            }
            let mut chosen = None;
            for (start, middle, end) in moves {
                self.order[start..end].rotate_left(middle - start);
                let cost = self.price();
                if cost < best * (1.0 - 1e-9) {
                    (best, chosen) = (cost, Some((start, middle, end)));
                }
                self.order[start..end].rotate_right(middle - start);
                work += self.order.len();
            }
            if let Some((start, middle, end)) = chosen {
                self.order[start..end].rotate_left(middle - start);
                untried = edges.len();
            }
            self.lay_out();
        }
    }

    /// Exchanges of two neighbouring runs, `start..middle` and `middle..end`, that bring the stretch at position `to`
    /// next to the one at `from`, or near it. The entry stays first.
    fn moves(&self, from: usize, to: usize) -> Vec<(usize, usize, usize)> {
        let count = self.order.len();
        if to == from + 1 || to == from {
            return Vec::new();
        }
        let chain_end =
            |position: usize| (position..count).find(|&last| !self.falls_through(last)).unwrap_or(count - 1) + 1;
        let chain_start = |position: usize| (1..=position).rfind(|&first| !self.falls_through(first - 1)).unwrap_or(0);
        let mut moves = Vec::new();
        let mut insert = |start: usize, end: usize, before: usize| {
            let exchange = if before < start { (before, start, end) } else { (start, end, before) };
            if exchange.0 > 0 && exchange.0 < exchange.1 && exchange.1 < exchange.2 && !moves.contains(&exchange) {
                moves.push(exchange);
            }
        };
        for end in (to + 1..chain_end(to)).take(LONGEST_PART).chain([chain_end(to)]) {
            insert(to, end, from + 1);
        }
        for start in (chain_start(from)..=from).rev().take(LONGEST_PART).chain([chain_start(from)]) {
            insert(start, from + 1, to);
        }
        for (moved, staying) in [(to, from), (from, to)] {
            insert(chain_start(moved), chain_end(moved), chain_start(staying));
            insert(chain_start(moved), chain_end(moved), chain_end(staying));
        }
        moves
    }
}

/// About how many bytes the code takes from `block` to `join`, or to the end of its stretch.
pub fn bytes_between(function: &Function, mut block: BlockId, join: Option<BlockId>) -> u32 {
    let mut bytes = 0;
    while Some(block) != join {
        bytes += function.blocks[block].statements.iter().map(statement_bytes).sum::<u32>();
        block = match &function.blocks[block].terminator {
            Terminator::Branch { kind: BranchKind::Balanced { join }, taken, otherwise, .. } => {
                let ways = [taken, otherwise].map(|edge| bytes_between(function, edge.target, Some(*join)));
                bytes += ways[0] + ways[1] + if ways[0] + ways[1] > 2 { 6 } else { 2 };
                *join
            }
            Terminator::Goto(edge) if join.is_some() => edge.target,
            Terminator::Table { entries, .. } => return bytes + 10 + 2 * entries.len() as u32,
            _ => break,
        };
    }
    bytes
}

pub fn statement_bytes(statement: &Statement) -> u32 {
    match &statement.action {
        Action::Execute(instruction, _) => instruction.form().map_or(0, |form| form.bytes as u32),
        Action::Call(_) => 2,
        Action::Mark(_) | Action::Frame(_) => 0,
    }
}
