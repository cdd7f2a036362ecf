//! Joins paths end to end: a call or a loop to what came before it, and a loop's turns to each other.

use smallvec::SmallVec;
use takt_semantics::routines::Depth;

use super::clock::{Clock, Trail};
use super::{Configuration, POOLED, Span, Timer, Timers, UNBOUNDED, site_of};

/// The paths up to the point at which timing started afresh.
pub struct Start {
    before: Timers,
    pub origins: Vec<Configuration>,
    is_call: bool,
}

impl Clock<'_> {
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
        if second.is_pooled() {
            return self.product(&first.gathered(origins), origins, second, false);
        }
        self.product(first, origins, second, false)
    }

    fn product(&mut self, first: &Timers, origins: &[Configuration], second: &Timers, is_call: bool) -> Timers {
        let mut both = Timers::default();
        for before in &first.0 {
            let wanted = if is_call { Configuration { stack: 0, ..before.at } } else { before.at };
            let Ok(origin) = origins.binary_search(&wanted) else { continue };
            for after in second.from(if second.is_pooled() { POOLED as usize } else { origin }) {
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
        self.joined += both.0.len() as u64;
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
        let none = if turn.is_pooled() { Timers::pooled(origins) } else { Timers::starting(origins) };
        let mut optional = none.clone();
        optional.add(turn);
        let mut all = self.repeated(none, origins, &optional, count.unwrap_or(origins.len() as u64));
        let mut is_unbounded = false;
        if count.is_none() {
            let is_cycle = |timer: &Timer| timer.origin == POOLED || origins[timer.origin as usize] == timer.at;
            for timer in all.0.iter_mut().filter(|timer| is_cycle(timer) && timer.span.most != 0) {
                (timer.span.most, is_unbounded) = (UNBOUNDED, true);
            }
            all = self.repeated(all.clone(), origins, &all, 2);
        }
        (all, is_unbounded)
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
}
