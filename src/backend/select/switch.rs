//! Selection of a switch, as a tree of comparisons with jump tables at its dense parts.
//!
//! Each arm is reached by one path, or by entries of one table, so its mark decides the time. Where one path serves
//! several arms, such as the gaps between cases, it passes a ghost of their marks.

use takt_semantics::graph::{BlockId, BranchKind, Edge, Terminator};
use takt_semantics::operators::{Binary, Comparison, mask};
use takt_semantics::rtl::{self, Operand};

use super::bytes::{Byte, without_zeros};
use super::function::Translation;

/// The values from `first` to `last` take `edge`.
#[derive(Clone, Copy)]
struct Run<'a> {
    first: u64,
    last: u64,
    edge: &'a rtl::Edge,
}

impl Run<'_> {
    fn is_single(&self) -> bool {
        self.first == self.last
    }

    fn goes_with(&self, other: &Self) -> bool {
        self.edge.target == other.edge.target && self.edge.arguments == other.edge.arguments
    }
}

impl Translation<'_> {
    pub(super) fn switch(&mut self, value: Operand, arms: &[rtl::Arm]) {
        let bytes = self.selector.bytes(value);
        let bytes = without_zeros(&bytes);
        let top = mask(bytes.len() as u8);
        let lasts = arms.iter().skip(1).map(|next| (next.first - 1).min(top)).chain([top]);
        let runs = arms.iter().zip(lasts).map(|(arm, last)| Run { first: arm.first, last, edge: &arm.edge });
        self.decide(bytes, &runs.filter(|run| run.first <= top).collect::<Vec<Run<'_>>>());
    }

    /// Ends the current block, where the value is known to lie in one of `runs`.
    fn decide(&mut self, value: &[Byte], runs: &[Run<'_>]) {
        if let Some(edge) = self.merged(runs) {
            return self.follow(&edge);
        }
        if self.by_equality(value, runs) || self.by_table(value, runs) {
            return;
        }
        let borders = (1..runs.len()).filter(|&index| !runs[index].goes_with(&runs[index - 1]));
        let middle = borders.min_by_key(|&index| (2 * index).abs_diff(runs.len())).unwrap_or(runs.len() / 2);
        let (below, above) = runs.split_at(middle);
        let [first, second] = self.fork(Comparison::LessUnsigned, value, above[0].first);
        for (block, runs) in [(first, below), (second, above)] {
            self.selector.start(block);
            self.decide(value, runs);
        }
    }

    /// One edge that serves all the runs, if they go the same way.
    fn merged(&mut self, runs: &[Run<'_>]) -> Option<rtl::Edge> {
        let (first, rest) = runs.split_first().filter(|(first, rest)| rest.iter().all(|run| run.goes_with(first)))?;
        let mut edge = first.edge.clone();
        if !rest.is_empty() {
            edge.marks = vec![self.marks.ghost_of_paths(runs.iter().map(|run| &run.edge.marks[..]))?];
        }
        Some(edge)
    }

    /// The blocks where the comparison holds, and where it fails.
    fn fork(&mut self, comparison: Comparison, value: &[Byte], constant: u64) -> [BlockId; 2] {
        let test = self.selector.compare(comparison, value, &Byte::split(constant, value.len()));
        let [then, otherwise] = [(); 2].map(|()| self.selector.blocks.reserve());
        self.selector.branch(test, BranchKind::Labelled, Edge::to(then), Edge::to(otherwise));
        [then, otherwise]
    }

    /// Takes `edge` if the comparison holds, and otherwise goes on in a new block.
    fn leave_if(&mut self, comparison: Comparison, value: &[Byte], constant: u64, edge: &rtl::Edge) {
        let [then, otherwise] = self.fork(comparison, value, constant);
        self.selector.start(then);
        self.follow(edge);
        self.selector.start(otherwise);
    }

    /// Tests a few single values in turn, if all the other runs go one way.
    fn by_equality(&mut self, value: &[Byte], runs: &[Run<'_>]) -> bool {
        const MOST_TESTS: usize = 3;
        let common = runs.iter().find(|run| !run.is_single()).unwrap_or(&runs[runs.len() - 1]);
        let (rest, tested): (Vec<Run<'_>>, Vec<Run<'_>>) = runs.iter().partition(|run| run.goes_with(common));
        if tested.len() > MOST_TESTS || !tested.iter().all(Run::is_single) {
            return false;
        }
        let Some(rest) = self.merged(&rest) else { return false };
        tested.iter().for_each(|run| self.leave_if(Comparison::Equal, value, run.first, run.edge));
        self.follow(&rest);
        true
    }

    /// A table for the runs between the first and the last, which it includes if they are single values.
    fn by_table(&mut self, value: &[Byte], runs: &[Run<'_>]) -> bool {
        let (most_entries, fewest_runs) = self.selector.target.table_limits(self.selector.options);
        let (below, inner) = runs.split_at(usize::from(!runs[0].is_single()));
        let (mut inner, above) = inner.split_at(inner.len() - usize::from(!runs[runs.len() - 1].is_single()));
        let (Some(&Run { first, .. }), Some(&Run { last, .. })) = (inner.first(), inner.last()) else { return false };
        if inner.len() < fewest_runs || last - first >= most_entries.min(4 * inner.len()) as u64 {
            return false;
        }
        // The table's own test sees one byte. In a one-byte value, what lies below the table wraps to above it.
        let mut fallback = if value.len() == 1 { self.merged(&[below, above].concat()) } else { None };
        if fallback.is_none() {
            below.iter().for_each(|run| self.leave_if(Comparison::LessUnsigned, value, first, run.edge));
            match above {
                [run] if value.len() == 1 => fallback = Some(run.edge.clone()),
                [run] => self.leave_if(Comparison::AtLeastUnsigned, value, run.first, run.edge),
                _ => {}
            }
        }
        // If nothing is left for that test, it takes the last run, so that each way has a mark of its own.
        let fallback = fallback.unwrap_or_else(|| inner.split_off_last().expect("there are runs").edge.clone());
        let index = self.selector.sum(Binary::Subtract, &value[..1], &[Byte::number(first as u8)])[0];
        self.selector.put(self.selector.options.chip.family.instruction_set().table_index, index);
        let edges: Vec<&rtl::Edge> = inner.iter().map(|run| run.edge).chain([&fallback]).collect();
        let mut labelled: Vec<Edge> = edges
            .iter()
            .map(|edge| Edge { target: self.selector.blocks.reserve(), marks: edge.marks.clone() })
            .collect();
        let blocks: Vec<BlockId> = labelled.iter().map(|edge| edge.target).collect();
        let otherwise = labelled.remove(inner.len());
        let entries = inner.iter().zip(&labelled).flat_map(|(run, edge)| (run.first..=run.last).map(|_| edge.clone()));
        self.selector.finish(Terminator::Table { entries: entries.collect(), otherwise });
        for (edge, block) in edges.into_iter().zip(blocks) {
            self.selector.start(block);
            self.arrive(edge);
        }
        true
    }
}
