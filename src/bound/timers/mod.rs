//! Runs the cost automaton on many paths at once.
//!
//! A `Timer` stands for all the paths that started in one configuration of the automaton and are now in another. Timers
//! that start afresh at a call or in a loop's turn form a matrix, which can be reused, and raised to a power.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_semantics::costs::{Automaton, End, SiteId, State, StateId, StretchId};
use takt_semantics::data::FunctionId;
use takt_semantics::isa::timing::Slack;
use takt_semantics::marks::{Label, LabelKind};
use takt_semantics::routines::Depth;

use super::machine::{Machine, Opening};

/// As a number of cycles: no bound.
pub const UNBOUNDED: u64 = u64::MAX;
/// The most configurations that one statement of assembly is followed through.
const MAX_IN_ASSEMBLY: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Configuration {
    /// `None` once the analysis has lost its place in the automaton.
    pub state: Option<StateId>,
    /// An index of `Clock::stacks`.
    stack: u32,
    /// The first stretch to end began in the caller of the function that is being timed.
    is_opening: bool,
}

impl Configuration {
    pub const LOST: Self = Self { state: None, stack: 0, is_opening: false };

    pub fn at(state: StateId, is_opening: bool) -> Self {
        Self { state: Some(state), stack: 0, is_opening }
    }
}

/// The cycles of some paths.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub least: u64,
    pub most: u64,
    /// The slowest of them, as an index of `Clock::trails`.
    trail: u32,
}

impl Span {
    const ZERO: Self = Self { least: 0, most: 0, trail: 0 };

    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), ..if other.most > self.most { other } else { self } }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timer {
    /// An index into the configurations at which timing started.
    origin: u32,
    pub at: Configuration,
    pub span: Span,
}

/// Sorted by origin and configuration, with each pair at most once.
#[derive(Clone, Debug, Default)]
pub struct Timers(SmallVec<[Timer; 1]>);

impl Timers {
    /// No cycles yet from each of the configurations.
    pub fn starting(origins: &[Configuration]) -> Self {
        Self((0..).zip(origins).map(|(origin, &at)| Timer { origin, at, span: Span::ZERO }).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Timer> {
        self.0.iter()
    }

    pub fn span(&self) -> Option<Span> {
        self.0.iter().map(|timer| timer.span).reduce(Span::union)
    }

    /// Sorted, and each once.
    pub fn configurations(&self) -> Vec<Configuration> {
        let mut all: Vec<Configuration> = self.0.iter().map(|timer| timer.at).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn add(&mut self, other: &Self) {
        if let [timer] = other.0[..] {
            match self.0.binary_search_by_key(&(timer.origin, timer.at), |own| (own.origin, own.at)) {
                Ok(index) => self.0[index].span = self.0[index].span.union(timer.span),
                Err(index) => self.0.insert(index, timer),
            }
        } else {
            self.0.extend_from_slice(&other.0);
            self.tidy();
        }
    }

    /// After this the paths may take any time, and be anywhere.
    pub fn lose(&mut self) {
        for timer in &mut self.0 {
            (timer.at, timer.span.most) = (Configuration::LOST, UNBOUNDED);
        }
        self.tidy();
    }

    #[inline]
    fn tidy(&mut self) {
        if self.0.len() > 1 {
            self.0.sort_by_key(|timer| (timer.origin, timer.at));
            self.0.dedup_by(|later, first| {
                let is_same = (later.origin, later.at) == (first.origin, first.at);
                if is_same {
                    first.span = first.span.union(later.span);
                }
                is_same
            });
        }
    }

    fn from(&self, origin: usize) -> impl Iterator<Item = &Timer> {
        let first = self.0.partition_point(|timer| (timer.origin as usize) < origin);
        self.0[first..].iter().take_while(move |timer| timer.origin as usize == origin)
    }
}

/// A path, as a graph in which paths share their parts.
#[derive(Clone, Copy)]
enum Trail {
    Empty,
    Stretch(u32, StretchId),
    /// Only the part of the stretch that is in the function being timed.
    Opening(u32, StretchId),
    Both(u32, u32),
}

#[derive(Clone, Copy, Default)]
struct Stack {
    /// The stack under its top state, and that state.
    top: Option<(u32, StateId)>,
    depth: Depth,
}

/// How often a path runs a stretch, and the cycles that this takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub count: u64,
    pub cycles: u64,
}

pub struct Clock<'a> {
    machine: &'a Machine<'a>,
    automaton: &'a Automaton,
    /// The function that is being timed, if it is not all of a run or an activation.
    function: Option<FunctionId>,
    stacks: Vec<Stack>,
    pushes: FxHashMap<(u32, StateId), u32>,
    trails: Vec<Trail>,
    /// The deepest that the machine's stacks have been, from the bottom of the timers' stacks.
    pub peak: Depth,
    /// Whether a path has returned from below the bottom of its stack, and then passed a label.
    pub has_underflowed: bool,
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
    fn record(&mut self, trail: Trail) -> u32 {
        self.trails.push(trail);
        self.trails.len() as u32 - 1
    }

    fn push(&mut self, stack: u32, state: StateId) -> u32 {
        *self.pushes.entry((stack, state)).or_insert_with(|| {
            let depth = self.stacks[stack as usize].depth + self.machine.held[site_of(state)];
            self.stacks.push(Stack { top: Some((stack, state)), depth });
            self.stacks.len() as u32 - 1
        })
    }

    /// Takes the returns that come before the next label.
    #[inline]
    fn unwind(&mut self, timer: &mut Timer) {
        while let Some(state) = timer.at.state
            && let State::Return { stretch, .. } = self.automaton.states[state]
            && let Some((rest, caller)) = self.stacks[timer.at.stack as usize].top
        {
            self.run(timer, stretch);
            (timer.at.state, timer.at.stack) = (Some(caller), rest);
        }
    }

    /// Starts timing afresh. Gives the timers so far, and the new origins. With `is_call` these have empty stacks, so
    /// that what follows does not depend on the callers.
    pub fn restart(&mut self, timers: &mut Timers, is_call: bool) -> Start {
        let mut before = std::mem::take(timers);
        if is_call {
            before.0.iter_mut().for_each(|timer| self.unwind(timer));
        }
        let mut origins = before.configurations();
        if is_call {
            origins.iter_mut().for_each(|origin| origin.stack = 0);
            origins.sort_unstable();
            origins.dedup();
        }
        *timers = Timers::starting(&origins);
        Start { before, origins, is_call }
    }

    /// The depth from which the peak of a call counts.
    pub fn depth_at(&self, start: &Start) -> Depth {
        let stacks =
            start.before.0.iter().filter(|_| start.is_call).map(|timer| self.stacks[timer.at.stack as usize].depth);
        stacks.fold(Depth::default(), Depth::max)
    }

    /// The paths up to `start`, followed by those since.
    pub fn resume(&mut self, start: &Start, since: &Timers) -> Timers {
        self.product(&start.before, &start.origins, since, start.is_call)
    }

    /// The paths of `first`, followed by those of `second`, which start at `origins`.
    pub fn then(&mut self, first: &Timers, origins: &[Configuration], second: &Timers) -> Timers {
        self.product(first, origins, second, false)
    }

    fn product(&mut self, first: &Timers, origins: &[Configuration], second: &Timers, is_call: bool) -> Timers {
        let mut both = Timers::default();
        for before in &first.0 {
            let wanted = if is_call { Configuration { stack: 0, ..before.at } } else { before.at };
            let Ok(origin) = origins.binary_search(&wanted) else { continue };
            for after in second.from(origin) {
                let mut at = after.at;
                if is_call && at.state.is_some() {
                    at.stack = self.stacked(before.at.stack, at.stack);
                }
                let trail = match (before.span.trail, after.span.trail) {
                    (0, only) | (only, 0) => only,
                    (before, after) => self.record(Trail::Both(before, after)),
                };
                let least = before.span.least.saturating_add(after.span.least);
                let span = Span { least, most: before.span.most.saturating_add(after.span.most), trail };
                both.0.push(Timer { origin: before.origin, at, span });
            }
        }
        both.tidy();
        both
    }

    fn stacked(&mut self, below: u32, above: u32) -> u32 {
        let Some((rest, state)) = self.stacks[above as usize].top else { return below };
        let rest = self.stacked(below, rest);
        self.push(rest, state)
    }

    /// The paths of `first`, followed by exactly `count` turns.
    pub fn repeated(&mut self, mut first: Timers, origins: &[Configuration], turn: &Timers, mut count: u64) -> Timers {
        let mut power = turn.clone();
        while count != 0 {
            if count & 1 != 0 {
                first = self.then(&first, origins, &power);
            }
            count >>= 1;
            if count != 0 {
                power = self.then(&power, origins, &power);
            }
        }
        first
    }

    /// The paths of up to `count` turns, or of any number. The second result says whether those take unbounded time.
    pub fn up_to(&mut self, origins: &[Configuration], turn: &Timers, count: Option<u64>) -> (Timers, bool) {
        let none = Timers::starting(origins);
        let mut optional = none.clone();
        optional.add(turn);
        let mut all = self.repeated(none, origins, &optional, count.unwrap_or(origins.len() as u64));
        let mut is_unbounded = false;
        if count.is_none() {
            for timer in
                all.0.iter_mut().filter(|timer| origins[timer.origin as usize] == timer.at && timer.span.most != 0)
            {
                (timer.span.most, is_unbounded) = (UNBOUNDED, true);
            }
            all = self.repeated(all.clone(), origins, &all, 2);
        }
        (all, is_unbounded)
    }

    /// The configurations that branches in assembly can lead to from the timers', and one branch from each.
    pub fn branches_in_assembly(&mut self, timers: &Timers, allocated: u32) -> (Vec<Configuration>, Timers) {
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
            // Only a recursion in assembly has so many.
            if reached.len() > MAX_IN_ASSEMBLY {
                let mut lost = reached.clone();
                lost.insert(0, Configuration::LOST);
                lost.dedup();
                let mut any = Timers::starting(&lost);
                any.lose();
                return (lost, any);
            }
            if std::mem::replace(&mut reached, all.configurations()).len() == reached.len() {
                return (reached, branch);
            }
        }
    }

    /// The paths of branches that go back in the code at most `most` times.
    pub fn with_turns(&mut self, origins: &[Configuration], branch: &Timers, most: u64) -> Timers {
        let address = |at: Configuration| {
            at.state.and_then(|state| self.automaton.sites.get(site_of(state))).map(|site| site.address)
        };
        let leads_forward =
            |timer: &Timer| address(origins[timer.origin as usize]).is_some_and(|from| Some(from) < address(timer.at));
        let (forward, back): (SmallVec<_>, SmallVec<_>) = branch.0.iter().copied().partition(leads_forward);
        let (onward, _) = self.up_to(origins, &Timers(forward), Some(origins.len() as u64));
        let turn = self.then(&Timers(back), origins, &onward);
        let (turns, _) = self.up_to(origins, &turn, Some(most));
        self.then(&onward, origins, &turns)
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

/// The paths up to the point at which timing started afresh.
pub struct Start {
    before: Timers,
    pub origins: Vec<Configuration>,
    is_call: bool,
}

/// The first states of the automaton are its sites.
pub fn site_of(state: StateId) -> SiteId {
    SiteId::new(state.index())
}
