//! Loops: turn by turn while that is affordable, and then by an invariant and a count.

use std::ops::Range;

use super::counts::{Count, index_of, turns_within};
use super::memory::stepped;
use super::states::{Activation, Arrival, Arrivals, STOPPED};
use super::{Cause, Engine, Halt};
use crate::bound::domain::Values;
use crate::bound::model::nesting::CycleId;
use crate::bound::timers::{Configuration, Timers, UNBOUNDED};

/// How many turns of a loop with no known count are run: in a survey, while states are kept apart, and otherwise.
/// The last is enough for any counter of two bytes.
const PATIENCE: [u64; 3] = [300, 5_000, 70_000];
/// Past the first of these, such a loop is also given up after so much work.
const MAX_PATIENT_WORK: u64 = 3_000_000;
/// Enough to shift every bit out of the widest integer.
const LEAST_PATIENCE: u64 = 66;
/// A summary runs the body about this often, so it does not pay for fewer turns.
const TURNS_PER_SUMMARY: u64 = 6;
/// The rounds of widening in which values stop growing, and in which the memory is given up.
const LATE_ROUNDS: Range<u32> = 3..12;

/// States at a loop's head that have all made the same number of turns.
struct Group {
    states: Vec<Arrival>,
    turns: u64,
    /// Of all its turns, past ones included.
    count: Count,
}

/// One turn from an invariant. The timers start at `origins`.
struct Turn {
    origins: Vec<Configuration>,
    again: Option<Arrival>,
    exits: Vec<Arrival>,
}

impl<'a> Engine<'a> {
    /// Gives the states that leave the loop.
    pub(super) fn run_loop(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        mut entry: Arrival,
    ) -> Result<Vec<Arrival>, Halt> {
        let (start, plan) = (self.clock.restart(&mut entry.path.timers, false), frame.plan);
        self.work += 20;
        let mut exits = self.with_retries((frame.id, Some(cycle)), plan, entry, &mut |engine, entry| {
            engine.iterate(frame, cycle, entry)
        })?;
        let record = self.outcome.loops.entry((frame.id, cycle)).or_default();
        for exit in &mut exits {
            record.cycles = record.cycles.max(exit.path.timers.span().map_or(0, |span| span.most));
            exit.path.timers = self.clock.resume(&start, &exit.path.timers);
        }
        Ok(exits)
    }

    fn iterate(&mut self, frame: &mut Activation<'a>, cycle: CycleId, entry: Arrival) -> Result<Vec<Arrival>, Halt> {
        let plan = &frame.plan.loops[cycle];
        let mut exits = Arrivals::default();
        let mut count = Count::ANY;
        let states = if entry.position == frame.plan.nesting.cycles[cycle].positions.start {
            count = self.turns_left(frame, plan, &entry, true);
            vec![entry]
        } else {
            self.turn(frame, cycle, vec![entry], &mut exits)?
        };
        if let Some(fact) = &plan.fact {
            self.outcome.facts.insert(fact.id);
            count.least = count.least.max(fact.fewest_turns);
        }
        count.most = count.most.min(self.limits.of(frame.id, cycle).turns);
        let mut groups = vec![Group { states, turns: 0, count }];
        let allowance = self.effort.allowance;
        while let Some(group) = groups.pop() {
            let result = self.unroll(frame, cycle, group, &mut groups, &mut exits);
            self.effort.allowance = allowance;
            result?;
        }
        Ok(exits.0)
    }

    /// Runs the body once, and gives the states that are at the head again.
    fn turn(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        states: Vec<Arrival>,
        exits: &mut Arrivals,
    ) -> Result<Vec<Arrival>, Halt> {
        let agenda = self.run_states(frame, Some(cycle), states, std::mem::take(exits))?;
        *exits = agenda.leaving;
        Ok(agenda.returning.0)
    }

    /// Takes a group to the loop's end. States that become cases of their own go to `others`.
    fn unroll(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        mut group: Group,
        others: &mut Vec<Group>,
        exits: &mut Arrivals,
    ) -> Result<(), Halt> {
        let (plan, part) = (&frame.plan.loops[cycle], (frame.id, Some(cycle)));
        let (first_work, first_turn, allowance) =
            (self.work, group.turns, if self.is_coarse() { 0 } else { self.effort.allowance });
        let last_turn = plan.fact.as_ref().map_or(UNBOUNDED, |fact| fact.most_turns);
        let lesson = self.lessons.get(&part).copied().unwrap_or_default();
        let (mut may_speculate, patience) = (!lesson.defies_summary, self.patience(lesson.is_unbounded));
        let mut previous: Option<Arrival> = None;
        while !group.states.is_empty() && group.turns <= group.count.most {
            let (made, spent) = (group.turns - first_turn, self.work - first_work);
            if group.turns == last_turn {
                self.note_turns(frame, cycle, last_turn);
                return self.last_test(frame, cycle, group.states, exits);
            }
            // The state at each power of two is kept, to see whether it repeats. One that only shrinks is on its way out.
            let is_still = matches!((&previous, &group.states[..]), (Some(before), [state]) if before.is_same(state));
            if made.is_power_of_two()
                && let [state] = &group.states[..]
            {
                if group.count.least != group.count.most {
                    group.count = group.count.and(self.turns_left(frame, plan, state, false).counting(group.turns));
                }
                previous = Some(state.clone());
            }
            let left = Count { most: group.count.most.min(last_turn), ..group.count }.after(group.turns);
            let projected = |turns: u64| (spent / made.max(1)).saturating_mul(turns);
            let is_costly = match left.most {
                ..=TURNS_PER_SUMMARY => false,
                UNBOUNDED => spent > allowance && !self.mode.is_retry,
                most => {
                    projected(left.least) > allowance
                        || spent > allowance / 4 && spent.saturating_add(projected(most)) > allowance
                }
            };
            let is_impatient =
                made >= patience || made >= PATIENCE[0] && spent > MAX_PATIENT_WORK && left.most == UNBOUNDED;
            let is_forced =
                is_still || is_impatient && (left.most == UNBOUNDED || !may_speculate && left.most > patience);
            if made > 0 && (is_forced || is_costly && may_speculate) {
                self.effort.allowance = allowance / 4;
                self.outcome.is_hurried |= !is_still;
                match self.attempt_summary(frame, cycle, &group, !is_forced) {
                    Ok((leaving, last)) => {
                        leaving
                            .into_iter()
                            .for_each(|exit| exits.add(exit, self.mode.width, frame.plan, &mut self.work));
                        let Some(last) = last else { return Ok(()) };
                        (group.states, group.turns) = (vec![last], last_turn);
                        continue;
                    }
                    Err(Halt::Unbounded) if !is_forced => {
                        may_speculate = false;
                        self.lessons.entry(part).or_default().defies_summary = true;
                    }
                    Err(halt) => return Err(halt),
                }
            }
            let expected = if left.most == UNBOUNDED { 8 } else { (made + left.most).clamp(1, 1 << 12) };
            self.effort.allowance = allowance / (2 * expected);
            // A way out that is closed this early is dropped, but the end of the program is not.
            let mut early = Arrivals::default();
            group.states = self.turn(frame, cycle, group.states, if left.least == 0 { exits } else { &mut early })?;
            self.keep_stops(frame, early.0, exits);
            group.turns += 1;
            if self.mode.splits && group.states.len() > 1 {
                others.extend(group.states.drain(1..).map(|state| Group {
                    states: vec![state],
                    turns: group.turns,
                    count: group.count,
                }));
            }
        }
        self.note_turns(frame, cycle, group.turns.saturating_sub(1));
        Ok(())
    }

    fn keep_stops(&mut self, frame: &Activation<'a>, states: Vec<Arrival>, exits: &mut Arrivals) {
        for stop in states.into_iter().filter(|state| state.position == STOPPED) {
            exits.add(stop, self.mode.width, frame.plan, &mut self.work);
        }
    }

    fn patience(&self, is_known_unbounded: bool) -> u64 {
        match () {
            () if is_known_unbounded => 2,
            () if self.is_coarse() => LEAST_PATIENCE,
            () if self.effort.is_survey => PATIENCE[0],
            () if self.mode.is_retry => PATIENCE[1],
            () => PATIENCE[2],
        }
    }

    fn note_turns(&mut self, frame: &Activation<'a>, cycle: CycleId, turns: u64) {
        let record = self.outcome.loops.entry((frame.id, cycle)).or_default();
        record.turns = record.turns.max(turns);
    }

    /// The body has run as often as a fact allows, so only the test before it is left.
    fn last_test(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        states: Vec<Arrival>,
        exits: &mut Arrivals,
    ) -> Result<(), Halt> {
        if frame.plan.loops[cycle].fact.as_ref().is_none_or(|fact| fact.test.is_empty()) {
            return Ok(());
        }
        frame.spent.push(cycle);
        let result = self.turn(frame, cycle, states, exits);
        frame.spent.pop();
        result.map(drop)
    }

    fn attempt_summary(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        group: &Group,
        has_alternative: bool,
    ) -> Result<(Vec<Arrival>, Option<Arrival>), Halt> {
        let before = (self.must_succeed, self.is_speculating);
        (self.must_succeed, self.is_speculating) = (before.0 || has_alternative, before.1 || has_alternative);
        self.outcome.has_forked = true;
        let result = self.summarise(frame, cycle, group);
        (self.must_succeed, self.is_speculating) = before;
        result
    }

    /// All the turns that are left at once. Gives the states that leave, and the state after the last turn that a fact
    /// allows.
    fn summarise(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        group: &Group,
    ) -> Result<(Vec<Arrival>, Option<Arrival>), Halt> {
        let plan = &frame.plan.loops[cycle];
        let Some(start) = Arrival::merged(&group.states, frame.plan, &mut self.work) else {
            return Ok((Vec::new(), None));
        };
        let mut count = group.count.after(group.turns).and(self.turns_left(frame, plan, &start, false));
        let stated = plan.fact.as_ref().map_or(UNBOUNDED, |fact| fact.most_turns - group.turns);
        let Turn { origins, again, mut exits } = self.find_invariant(frame, cycle, &start, count.most.min(stated))?;
        count.most = again.as_ref().map_or(0, |again| count.most.min(turns_within(frame, plan, &start, again)));
        let turn = again.as_ref().map(|again| again.path.timers.clone()).unwrap_or_default();
        let joined = self.clock.joined;
        let last = again.filter(|_| stated != UNBOUNDED && count.most >= stated).map(|mut last| {
            last.path.timers = self.clock.repeated(start.path.timers.clone(), &origins, &turn, stated);
            last.path.case = start.path.case;
            last
        });
        if last.is_some() {
            count.most = stated - 1;
        }
        let optional = Some(count.after(count.least).most).filter(|&most| most != UNBOUNDED);
        let (later, is_unbounded) = self.clock.up_to(&origins, &turn, optional);
        let allocates = exits.iter().chain(&last).any(|state| state.path.allocated == u32::MAX);
        if is_unbounded || optional.is_none() && exits.is_empty() || allocates && optional.is_none() {
            let turn = turn.span().map_or((0, 0), |span| (span.least, span.most));
            self.give_up(Cause::Loop { function: frame.id, cycle, has_exit: !exits.is_empty(), turn })?;
            self.lessons.entry((frame.id, Some(cycle))).or_default().is_unbounded = true;
            self.outcome.loops.entry((frame.id, cycle)).or_default().cycles = UNBOUNDED;
        }
        self.note_turns(frame, cycle, count.most.saturating_add(group.turns));
        let required = self.clock.repeated(start.path.timers.clone(), &origins, &turn, count.least);
        let all = self.clock.then(&required, &origins, &later);
        exits.retain(|exit| count.least <= count.most || exit.position == STOPPED);
        for exit in &mut exits {
            // The program may end in any turn.
            let before = if exit.position == STOPPED && count.least != 0 {
                let (turns, _) = self.clock.up_to(&origins, &turn, Some(count.most).filter(|&most| most != UNBOUNDED));
                self.clock.then(&start.path.timers, &origins, &turns)
            } else {
                all.clone()
            };
            exit.path.timers = self.clock.then(&before, &origins, &exit.path.timers);
        }
        self.work += 40 + 2 * (self.clock.joined - joined);
        exits.retain(|exit| !exit.path.timers.is_empty());
        Ok((exits, last.filter(|last| !last.path.timers.is_empty())))
    }

    /// Finds a state that holds `start` and every state after up to `most` turns, and runs one turn from it.
    fn find_invariant(
        &mut self,
        frame: &mut Activation<'a>,
        cycle: CycleId,
        start: &Arrival,
        most: u64,
    ) -> Result<Turn, Halt> {
        let plan = frame.plan;
        let mut first = start.clone();
        let mut pinned: Vec<usize> = Vec::new();
        for counter in plan.loops[cycle].counters.iter().filter(|_| most != UNBOUNDED) {
            let Some(index) = index_of(frame, start, counter.value) else { continue };
            first.values[index] =
                stepped(&start.values[index], counter.step, most, counter.width, plan.sliced.widths[counter.value]);
            pinned.push(index);
        }
        let (mut invariant, mut origins) = (first.clone(), start.path.timers.configurations());
        let (causes, mut rounds, mut is_final) = (self.outcome.causes.len(), 0, false);
        loop {
            self.outcome.causes.truncate(causes);
            invariant.path.timers = Timers::starting_turn(&origins);
            let mut exits = Arrivals::default();
            let states = self.turn(frame, cycle, vec![invariant.clone()], &mut exits)?;
            let again = Arrival::merged(&states, plan, &mut self.work);
            let Some(mut next) = again.clone().filter(|_| !is_final) else {
                return Ok(Turn { origins, again, exits: exits.0 });
            };
            pinned.iter().for_each(|&index| next.values[index] = first.values[index].clone());
            let widen = |old: &Values, new: &Values, width| old.widened(new, width, rounds >= LATE_ROUNDS.start);
            let mut has_grown = invariant.combine(&next, plan, widen, &mut self.work);
            if next.path.allocated > invariant.path.allocated {
                (invariant.path.allocated, has_grown) = (u32::MAX, true);
            }
            rounds += u32::from(has_grown);
            if has_grown && rounds > LATE_ROUNDS.end {
                (0..invariant.path.memory.len()).for_each(|index| invariant.path.memory.forget(index));
            }
            next.path.timers.add(&invariant.path.timers);
            let reached = next.path.timers.configurations();
            if has_grown || reached != origins {
                origins = reached;
                continue;
            }
            // Widening overshoots. The first state and the states after a turn are all that can occur.
            let mut narrower = first.clone();
            narrower.combine(&next, plan, Values::union, &mut self.work);
            narrower.path.allocated = invariant.path.allocated;
            if rounds == 0 || narrower.is_same(&invariant) {
                return Ok(Turn { origins, again, exits: exits.0 });
            }
            (invariant, is_final) = (narrower, true);
        }
    }
}
