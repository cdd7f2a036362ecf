//! Takes timers through the automaton, label by label, and remembers their stacks and their slowest paths.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::costs::{Automaton, End, SiteId, State, StateId, StretchId};
use takt_semantics::data::FunctionId;
use takt_semantics::isa::timing::Slack;
use takt_semantics::marks::{Label, LabelKind};
use takt_semantics::routines::Depth;

use super::{Configuration, Span, Timer, Timers, UNBOUNDED, site_of};
use crate::bound::machine::{Machine, Opening};

/// The most configurations that one statement of assembly is followed through.
const MAX_IN_ASSEMBLY: usize = 200;

/// A path, as a graph in which paths share their parts.
#[derive(Clone, Copy)]
pub(super) enum Trail {
    Empty,
    Stretch(u32, StretchId),
    /// Only the part of the stretch that is in the function being timed.
    Opening(u32, StretchId),
    Both(u32, u32),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stack {
    /// The stack under its top state, and that state.
    pub(super) top: Option<(u32, StateId)>,
    pub(super) depth: Depth,
}

/// How often a path runs a stretch, and the cycles that this takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub count: u64,
    pub cycles: u64,
}

pub struct Clock<'a> {
    machine: &'a Machine<'a>,
    pub(super) automaton: &'a Automaton,
    /// The function that is being timed, if it is not all of a run or an activation.
    function: Option<FunctionId>,
    pub(super) stacks: Vec<Stack>,
    pushes: FxHashMap<(u32, StateId), u32>,
    trails: Vec<Trail>,
    /// The deepest that the machine's stacks have been, from the bottom of the timers' stacks.
    pub peak: Depth,
    /// Whether a path has returned from below the bottom of its stack, and then passed a label.
    pub has_underflowed: bool,
    /// How many pairs of timers have been joined into one path.
    pub joined: u64,
}

impl<'a> Clock<'a> {
    pub fn new(machine: &'a Machine<'a>, function: Option<FunctionId>) -> Self {
        Self {
            machine,
            automaton: machine.automaton,
            function,
            stacks: vec![Stack::default()],
            pushes: FxHashMap::default(),
            trails: vec![Trail::Empty],
            peak: Depth::default(),
            has_underflowed: false,
            joined: 0,
        }
    }

    /// Passes a label. The timers whose paths cannot pass it in the image are dropped. `allocated` is what the program
    /// holds of the stack beyond its frames.
    #[inline]
    pub fn pass(&mut self, timers: &mut Timers, label: Label, allocated: u32) {
        timers.0.retain(|timer| self.step(timer, label, allocated));
        timers.tidy();
    }

    #[inline]
    fn step(&mut self, timer: &mut Timer, label: Label, allocated: u32) -> bool {
        self.unwind(timer);
        let Some(state) = timer.at.state else {
            timer.span.most = UNBOUNDED;
            return true;
        };
        let moves = match &self.automaton.states[state] {
            State::Read(moves) => moves,
            State::Stop { .. } => return false,
            State::Return { .. } => {
                (self.has_underflowed, timer.at, timer.span.most) = (true, Configuration::LOST, UNBOUNDED);
                return true;
            }
        };
        let Ok(index) = moves.binary_search_by_key(&label, |choice| choice.label) else { return false };
        let chosen = &moves[index];
        timer.at.state = Some(chosen.next);
        let Some(stretch) = chosen.stretch else { return true };
        let mut pushes = &chosen.pushes[..];
        if std::mem::take(&mut timer.at.is_opening) {
            let opening = self.opening(stretch).unwrap_or(Opening { calls: pushes.len(), ..Opening::default() });
            pushes = &pushes[pushes.len().saturating_sub(opening.calls)..];
            self.charge(timer, opening.cycles, opening.slack, Trail::Opening(timer.span.trail, stretch));
        } else {
            self.run(timer, stretch);
        }
        timer.at.stack = pushes.iter().fold(timer.at.stack, |stack, &state| self.push(stack, state));
        let frames = self.stacks[timer.at.stack as usize].depth + self.machine.peaks[site_of(chosen.next)];
        self.peak = self.peak.max(frames + self.machine.allocation(allocated));
        true
    }

    /// Notes that the program has taken more of the stack, which it may give back before the next label.
    pub fn allocate(&mut self, timers: &Timers, allocated: u32) {
        for timer in &timers.0 {
            let frames = self.stacks[timer.at.stack as usize].depth + self.machine.widest_allocator;
            self.peak = self.peak.max(frames + self.machine.allocation(allocated));
        }
    }

    /// The part of a stretch after its call of the function being timed, if it has one.
    fn opening(&self, stretch: StretchId) -> Option<Opening> {
        let End::Site { site, .. } = self.automaton.stretches[stretch].end else { return None };
        self.machine.opening(self.function?, site)
    }

    #[inline]
    fn run(&mut self, timer: &mut Timer, id: StretchId) {
        let stretch = &self.automaton.stretches[id];
        self.charge(timer, stretch.cycles, stretch.slack, Trail::Stretch(timer.span.trail, id));
    }

    #[inline]
    fn charge(&mut self, timer: &mut Timer, cycles: u64, slack: Slack, trail: Trail) {
        let (least, most) = slack.range(cycles).into_inner();
        let (least, most) = (timer.span.least.saturating_add(least), timer.span.most.saturating_add(most));
        timer.span = Span { least, most, trail: self.record(trail) };
    }

    #[inline]
    pub(super) fn record(&mut self, trail: Trail) -> u32 {
        self.trails.push(trail);
        self.trails.len() as u32 - 1
    }

    pub(super) fn push(&mut self, stack: u32, state: StateId) -> u32 {
        *self.pushes.entry((stack, state)).or_insert_with(|| {
            let depth = self.stacks[stack as usize].depth + self.machine.held[site_of(state)];
            self.stacks.push(Stack { top: Some((stack, state)), depth });
            self.stacks.len() as u32 - 1
        })
    }

    /// Takes the returns that come before the next label.
    #[inline]
    pub(super) fn unwind(&mut self, timer: &mut Timer) {
        while let Some(state) = timer.at.state
            && let State::Return { stretch, .. } = self.automaton.states[state]
            && let Some((rest, caller)) = self.stacks[timer.at.stack as usize].top
        {
            self.run(timer, stretch);
            (timer.at.state, timer.at.stack) = (Some(caller), rest);
        }
    }

    /// The configurations that branches in assembly can lead to from the timers', and one branch from each. `None`
    /// if there are too many, as under recursion.
    pub fn branches_in_assembly(&mut self, timers: &Timers, allocated: u32) -> Option<(Vec<Configuration>, Timers)> {
        let origins = &self.machine.image.certificate.marks.labels;
        let mut reached = timers.configurations();
        loop {
            let mut branch = Timers::default();
            for mut timer in Timers::starting(&reached).0 {
                self.unwind(&mut timer);
                let Some(State::Read(moves)) = timer.at.state.map(|state| &self.automaton.states[state]) else {
                    continue;
                };
                for choice in moves.iter().filter(|choice| origins[choice.label].kind == LabelKind::Assembly) {
                    let mut after = timer;
                    branch.0.extend(self.step(&mut after, choice.label, allocated).then_some(after));
                }
            }
            branch.tidy();
            let mut all = Timers::starting(&reached);
            all.add(&branch);
            if reached.len() > MAX_IN_ASSEMBLY {
                return None;
            }
            if std::mem::replace(&mut reached, all.configurations()).len() == reached.len() {
                return Some((reached, branch));
            }
        }
    }

    /// Ends the paths of a run, an activation or a call. A function that has been inlined ends somewhere in a stretch.
    pub fn finish(&mut self, timers: &Timers) -> Option<Span> {
        let finished = timers.0.iter().map(|&(mut timer)| {
            self.unwind(&mut timer);
            match timer.at.state.map(|state| (state, &self.automaton.states[state])) {
                Some((_, &(State::Return { stretch, .. } | State::Stop { stretch, .. }))) => {
                    self.run(&mut timer, stretch)
                }
                Some((state, State::Read(_)))
                    if !timer.at.is_opening
                        && let Some(stretch) = self.longest_from(state) =>
                {
                    let least = timer.span.least;
                    self.run(&mut timer, stretch);
                    timer.span.least = least;
                }
                _ => {}
            }
            timer.span
        });
        finished.reduce(Span::union)
    }

    /// The slowest stretch that the labels from this state on may complete first.
    fn longest_from(&self, state: StateId) -> Option<StretchId> {
        let mut is_seen: SecondaryMap<StateId, bool> = SecondaryMap::new();
        let (mut pending, mut stretches) = (vec![state], Vec::new());
        while let Some(state) = pending.pop() {
            let State::Read(moves) = &self.automaton.states[state] else { continue };
            for choice in moves {
                match choice.stretch {
                    Some(stretch) => stretches.push(stretch),
                    None if !std::mem::replace(&mut is_seen[choice.next], true) => pending.push(choice.next),
                    None => {}
                }
            }
        }
        stretches
            .into_iter()
            .max_by_key(|&id| self.automaton.stretches[id].cycles + self.automaton.stretches[id].slack.more)
    }

    /// The slowest path of a span, by the site at which each part starts. A function's opening counts at its end.
    pub fn slowest(&self, span: Span) -> BTreeMap<SiteId, Usage> {
        let mut counts = vec![0_u64; span.trail as usize + 1];
        counts[span.trail as usize] = 1;
        let mut usages: BTreeMap<SiteId, Usage> = BTreeMap::new();
        for index in (1..counts.len()).rev() {
            let count = counts[index];
            let (parts, site, passes, cycles) = match self.trails[index] {
                _ if count == 0 => continue,
                Trail::Empty => continue,
                Trail::Both(first, second) => ([first, second], None, 0, 0),
                Trail::Stretch(before, stretch) => {
                    let stretch = &self.automaton.stretches[stretch];
                    ([before, 0], Some(stretch.from), count, stretch.cycles + stretch.slack.more)
                }
                Trail::Opening(before, stretch) => match self.automaton.stretches[stretch].end {
                    End::Site { site, .. } => (
                        [before, 0],
                        Some(site),
                        0,
                        self.opening(stretch).map_or(0, |opening| opening.cycles + opening.slack.more),
                    ),
                    End::Return | End::Stop => ([before, 0], None, 0, 0),
                },
            };
            parts.into_iter().for_each(|part| counts[part as usize] = counts[part as usize].saturating_add(count));
            if let Some(site) = site {
                let usage = usages.entry(site).or_default();
                usage.count = usage.count.saturating_add(passes);
                usage.cycles = usage.cycles.saturating_add(cycles.saturating_mul(count));
            }
        }
        usages
    }
}
