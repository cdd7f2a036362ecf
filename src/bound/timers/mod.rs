//! Runs the cost automaton on many paths at once.
//!
//! A `Timer` stands for all the paths that started in one configuration of the automaton and are now in another. Timers
//! that start afresh at a call or in a loop's turn form a matrix, which can be reused, and raised to a power.
//! That takes time with the cube of the configurations, so a loop with many *pools* them: its timers then stand for the
//! paths from any of them, and each turn may follow each other.

mod clock;
mod joining;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use takt_semantics::costs::{SiteId, StateId};

pub use self::clock::{Clock, Usage};

/// As a number of cycles: no bound.
pub const UNBOUNDED: u64 = u64::MAX;
/// The most configurations at the head of a loop that are not pooled.
const MAX_APART: usize = 32;
/// More timers than this are added to others by sorting them all.
const MOST_INSERTED: usize = 8;
/// As an origin: any of them. No other occurs beside it.
const POOLED: u32 = u32::MAX;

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

    /// The same for the turns of a loop.
    pub fn starting_turn(origins: &[Configuration]) -> Self {
        if origins.len() > MAX_APART { Self::pooled(origins) } else { Self::starting(origins) }
    }

    fn pooled(origins: &[Configuration]) -> Self {
        Self(origins.iter().map(|&at| Timer { origin: POOLED, at, span: Span::ZERO }).collect())
    }

    fn is_pooled(&self) -> bool {
        self.0.first().is_some_and(|timer| timer.origin == POOLED)
    }

    /// The paths that end at any of `origins`, as if all ended at the first.
    fn gathered(&self, origins: &[Configuration]) -> Self {
        let arriving = self.0.iter().filter(|timer| origins.binary_search(&timer.at).is_ok());
        let mut all = Self(arriving.map(|&timer| Timer { at: origins[0], ..timer }).collect());
        all.tidy();
        all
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
        if other.0.len() > MOST_INSERTED {
            self.0.extend_from_slice(&other.0);
            return self.tidy();
        }
        for &timer in &other.0 {
            match self.0.binary_search_by_key(&(timer.origin, timer.at), |own| (own.origin, own.at)) {
                Ok(index) => self.0[index].span = self.0[index].span.union(timer.span),
                Err(index) => self.0.insert(index, timer),
            }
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

/// The first states of the automaton are its sites.
pub fn site_of(state: StateId) -> SiteId {
    SiteId::new(state.index())
}
