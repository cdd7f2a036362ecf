//! Calls. Each is run in its context, and a costly one is remembered for the next call with the same context.

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_semantics::data::FunctionId;
use takt_semantics::foreign::Linkage;
use takt_semantics::routines::Depth;
use takt_semantics::rtl::{Base, BlockId, Operand, Operation, Terminator};

use super::states::{Activation, Agenda, Arrival, Arrivals, Path, RETURNED, STOPPED};
use super::{Cause, Engine, Halt};
use crate::bound::domain::{Memory, Object, Values};
use crate::bound::model::{MAX_FOLLOWED_BYTES, Model};
use crate::bound::timers::Configuration;

/// No chip has the stack for more calls at once than it takes to reach this.
const MAX_DEPTH: usize = 1100;
/// A call that takes less work is run again rather than remembered.
const WORTH_REMEMBERING: u64 = 150;
const MAX_OBJECTS: usize = 64;
const MAX_SUMMARIES: usize = 48;
/// A summary times each way into the call against each way out. A call with more ways in is run in place, where they
/// merge at its first label.
const MAX_ORIGINS: usize = 32;
/// More contexts of one function are merged.
const MAX_CONTEXTS: usize = 6;

/// What a function is called with.
#[derive(Clone)]
pub struct Context {
    pub arguments: Vec<Values>,
    pub memory: Memory,
    /// The active functions that have slots in the memory, outermost first.
    pub callers: Vec<FunctionId>,
}

/// For each function, contexts that hold every call of it. `None` if they are not known.
#[derive(Clone)]
pub struct Contexts {
    pub of: SecondaryMap<FunctionId, Option<Vec<Context>>>,
    callers: Vec<FunctionId>,
}

impl Default for Contexts {
    fn default() -> Self {
        Self { of: SecondaryMap::with_default(Some(Vec::new())), callers: Vec::new() }
    }
}

impl Contexts {
    /// Gives up on a function, and on all that it may call.
    pub fn forget(&mut self, model: &Model, id: FunctionId) {
        let mut is_seen: SecondaryMap<FunctionId, bool> = SecondaryMap::new();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_seen[id], true) {
                self.of[id] = None;
                pending.extend(model.calls.callees(id));
            }
        }
    }

    pub fn add(&mut self, model: &Model, id: FunctionId, context: Context, work: &mut u64) {
        let Some(known) = &mut self.of[id] else { return };
        let is_full = known.len() >= MAX_CONTEXTS;
        let fits =
            |other: &Context| other.callers == context.callers && (is_full || other.arguments == context.arguments);
        match known.iter().rposition(fits) {
            Some(index) => {
                let (function, other) = (&model.program.functions[id], &mut known[index]);
                for ((own, new), &parameter) in
                    other.arguments.iter_mut().zip(&context.arguments).zip(function.parameters())
                {
                    *own = own.union(new, function.widths[parameter]);
                }
                other.memory.combine(&context.memory, Values::union, work);
            }
            None if known.len() < 2 * MAX_CONTEXTS => known.push(context),
            None => self.of[id] = None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Active {
    count: u64,
    /// What the innermost activation was called with, if the function is recursive.
    latest: Option<(Vec<Values>, Memory)>,
    is_costly: bool,
    /// The image has left it before its last label, so its timers need their callers' stacks.
    needs_callers: bool,
    is_unbounded: bool,
}

/// What a call did.
#[derive(Clone)]
pub struct Summary {
    key: Key,
    memory: Memory,
    ends: Vec<Arrival>,
    peak: Depth,
    causes: Vec<Cause>,
}

/// All that a call depends on, but for the contents of `objects`.
#[derive(Clone, PartialEq)]
struct Key {
    arguments: Vec<Values>,
    origins: Vec<Configuration>,
    objects: Vec<usize>,
    allocated: u32,
    /// How often each function with a fact about its depth is active.
    depths: Vec<u64>,
}

impl<'a> Engine<'a> {
    /// Runs a block that is a call.
    pub(super) fn run_call(
        &mut self,
        frame: &mut Activation<'a>,
        agenda: &mut Agenda,
        id: BlockId,
        path: Path,
    ) -> Result<(), Halt> {
        let block = &frame.function.blocks[id];
        let operation = &block.instructions[0].operation;
        let (Operation::Call { results, callee, arguments }, Terminator::Goto(edge)) = (operation, &block.terminator)
        else {
            unreachable!("a call is a block of its own")
        };
        let mut ends = match callee.as_function() {
            Some(target) => self.call_by_objects(target, self.entry_to(frame, target, arguments, path))?,
            None => {
                let mut targets = self.model.callees(frame.function, operation);
                if let Some(pointers) = self.operand(frame, *callee).pointers() {
                    let names = |id: &FunctionId| {
                        pointers
                            .places
                            .iter()
                            .any(|(to, _)| to.object == Object::Function && usize::from(to.index) == id.index())
                    };
                    targets.retain(names);
                }
                self.outcome.has_forked |= targets.len() > 1;
                let mut ends = Arrivals::default();
                for target in targets {
                    for end in self.call(target, self.entry_to(frame, target, arguments, path.clone()))? {
                        ends.add(end, self.mode.width, &self.model.plans[target], &mut self.work);
                    }
                }
                ends.0
            }
        };
        while let Some(end) = ends.pop() {
            if end.position == STOPPED {
                self.send(frame, agenda, end);
                continue;
            }
            let mark = frame.undo.len();
            results.iter().zip(end.values).for_each(|(result, values)| frame.registers[result.index()] = values);
            self.follow(frame, agenda, id, edge, end.path)?;
            frame.roll_back(mark);
        }
        Ok(())
    }

    /// The distance between two pointers is known only if each has one object. So a function that may take it, as
    /// `strlen` does, is called once for each object of its first pointer that has several.
    fn call_by_objects(&mut self, id: FunctionId, entry: Arrival) -> Result<Vec<Arrival>, Halt> {
        let plan = &self.model.plans[id];
        let several = |(index, values): (usize, &Values)| {
            Some((index, values.pointers().filter(|pointers| (2..=MAX_OBJECTS).contains(&pointers.places.len()))?))
        };
        let found = plan.measures_pointers.then(|| entry.values.iter().enumerate().find_map(several)).flatten();
        let Some((index, pointers)) = found else { return self.call(id, entry) };
        self.outcome.has_forked = true;
        let cases = pointers.places.iter().map(|&(target, offset)| Values::at(target, offset));
        let mut ends = Arrivals::default();
        for case in cases.chain(pointers.may_be_null.then_some(Values::Known(0))) {
            let mut entry = entry.clone();
            entry.values[index] = case;
            self.call(id, entry)?.into_iter().for_each(|end| ends.add(end, self.mode.width, plan, &mut self.work));
        }
        Ok(ends.0)
    }

    fn entry_to(&self, frame: &Activation<'a>, target: FunctionId, arguments: &[Operand], path: Path) -> Arrival {
        let plan = &self.model.plans[target];
        let pairs = plan.sliced.parameters().iter().zip(arguments);
        let values = pairs.map(
            |(&parameter, &argument)| if plan.needed[parameter] { self.operand(frame, argument) } else { Values::Any },
        );
        Arrival { position: 0, values: values.collect(), path }
    }

    /// Gives the states in which the function returns or ends the program. The entry's values are the arguments.
    pub(super) fn call(&mut self, id: FunctionId, mut entry: Arrival) -> Result<Vec<Arrival>, Halt> {
        let (plan, active) = (&self.model.plans[id], &self.active[id]);
        self.work += 6;
        if let Linkage::Assembly(statement) = &plan.sliced.linkage {
            return self.run_assembly(id, statement, entry.path);
        }
        if let Some((fact, most)) = plan.depth {
            self.outcome.facts.insert(fact);
            if active.count >= most {
                return Ok(Vec::new());
            }
        }
        let is_coarse = self.is_coarse();
        if is_coarse {
            entry.values.fill(Values::Any);
            self.objects_of(id, false).into_iter().for_each(|index| entry.path.memory.forget(index));
            (self.outcome.has_forked, self.outcome.is_hurried) = (true, true);
        }
        let repeats = |(arguments, memory): &(Vec<Values>, Memory)| {
            *arguments == entry.values && memory.is_same(&entry.path.memory)
        };
        // A fact about one function of a cycle may limit them all. If it does not, the greatest depth shows that.
        let calls = &self.model.calls;
        let is_limited = self.model.limited.iter().any(|&limited| calls.component(limited) == calls.component(id));
        let is_endless = active.is_unbounded || !is_limited && active.latest.as_ref().is_some_and(repeats);
        if active.count > 0 && (is_endless || self.depth >= MAX_DEPTH) {
            return self.abandon(id, Cause::Recursion(id), entry.path);
        }
        let remembers = self.outcome.has_forked && !self.mode.splits && (active.is_costly || is_coarse || is_limited);
        let may_recall = remembers || self.outcome.has_forked && !self.mode.is_retry && !self.effort.is_survey;
        if may_recall && entry.path.timers.configurations().len() <= MAX_ORIGINS {
            return self.call_or_recall(id, entry);
        }
        let before = self.work;
        let ends = self.with_retries((id, None), plan, entry, &mut |engine, entry| engine.activate(id, entry));
        self.active[id].is_costly = self.work - before > WORTH_REMEMBERING;
        ends
    }

    /// The entries of the memory that a function may touch, or only those that it may write.
    pub(super) fn objects_of(&self, id: FunctionId, only_written: bool) -> Vec<usize> {
        let effects = &self.model.effects[id];
        let is_touched = |&index: &usize| {
            let (identity, is_followed) = self.identities[index];
            is_followed && (identity.overlaps(&effects.writes) || !only_written && identity.overlaps(&effects.reads))
        };
        (0..self.identities.len()).filter(is_touched).collect()
    }

    /// A call that is not followed may do anything that its function can.
    pub(super) fn abandon(&mut self, id: FunctionId, cause: Cause, mut path: Path) -> Result<Vec<Arrival>, Halt> {
        self.give_up(cause)?;
        (self.active[id].is_unbounded, self.outcome.has_forked) = (true, true);
        self.contexts.forget(self.model, id);
        self.objects_of(id, true).into_iter().for_each(|index| path.memory.forget(index));
        path.timers.lose();
        let plan = &self.model.plans[id];
        let values = vec![Values::Any; if plan.returns_values { plan.sliced.results.len() } else { 0 }];
        let stop =
            Arrival { position: STOPPED, values: Vec::new(), path: Path { memory: Memory::default(), ..path.clone() } };
        Ok(vec![stop, Arrival { position: RETURNED, values, path }])
    }

    fn call_or_recall(&mut self, id: FunctionId, entry: Arrival) -> Result<Vec<Arrival>, Halt> {
        let mut fresh = entry.clone();
        let start = self.clock.restart(&mut fresh.path.timers, !self.active[id].needs_callers);
        let depths = self.model.limited.iter().map(|&limited| self.active[limited].count).collect();
        let (arguments, origins, objects) = (entry.values.clone(), start.origins.clone(), self.objects_of(id, false));
        let key = Key { arguments, origins, objects, allocated: entry.path.allocated, depths };
        self.work += 12 + (self.identities.len() + self.summaries[id].len()) as u64 / 4;
        let matches = |summary: &&Summary| {
            summary.key == key && key.objects.iter().all(|&index| summary.memory.agrees(index, &entry.path.memory))
        };
        let summary = match self.summaries[id].iter().rfind(matches).cloned() {
            Some(summary) => {
                summary.causes.iter().try_for_each(|&cause| self.give_up(cause))?;
                summary
            }
            None => match self.summarise_call(id, key, fresh)? {
                Some(summary) => summary,
                None => return self.call_or_recall(id, entry),
            },
        };
        self.clock.peak = self.clock.peak.max(self.clock.depth_at(&start) + summary.peak);
        let resume = |end: Arrival| {
            let mut memory = if end.position == STOPPED { Memory::default() } else { entry.path.memory.clone() };
            summary
                .key
                .objects
                .iter()
                .filter(|_| end.position != STOPPED)
                .for_each(|&index| memory.adopt(index, &end.path.memory));
            let timers = self.clock.resume(&start, &end.path.timers);
            Arrival { path: Path { memory, timers, ..entry.path }, ..end }
        };
        Ok(summary.ends.into_iter().map(resume).collect())
    }

    /// `None` if the call turns out to need its callers' stacks.
    fn summarise_call(&mut self, id: FunctionId, key: Key, entry: Arrival) -> Result<Option<Summary>, Halt> {
        let (memory, causes, before) = (entry.path.memory.clone(), self.outcome.causes.len(), self.work);
        let outer = (std::mem::take(&mut self.clock.peak), std::mem::take(&mut self.clock.has_underflowed));
        let ends = self
            .with_retries((id, None), &self.model.plans[id], entry, &mut |engine, entry| engine.activate(id, entry));
        let peak = std::mem::replace(&mut self.clock.peak, outer.0);
        if self.clock.has_underflowed && !std::mem::replace(&mut self.active[id].needs_callers, true) {
            self.clock.has_underflowed = outer.1;
            self.outcome.causes.truncate(causes);
            self.summaries[id].clear();
            return Ok(None);
        }
        self.clock.has_underflowed |= outer.1;
        let mut causes = self.outcome.causes.split_off(causes);
        causes.sort_unstable();
        causes.dedup();
        self.outcome.causes.extend(&causes);
        let summary = Summary { key, memory, ends: ends?, peak, causes };
        if self.work - before > WORTH_REMEMBERING || self.model.plans[id].depth.is_some() {
            let summaries = &mut self.summaries[id];
            if summaries.len() >= MAX_SUMMARIES {
                summaries.remove(0);
            }
            summaries.push(summary.clone());
        }
        Ok(Some(summary))
    }

    pub(super) fn open_slots(&mut self, id: FunctionId) {
        let Model { aliases, plans, deciding, .. } = self.model;
        self.identities.extend(plans[id].slots.iter().map(|&slot| {
            let identity = aliases.object(id, Base::Slot(slot));
            (identity, identity.overlaps(deciding) && plans[id].sliced.slots[slot].size <= MAX_FOLLOWED_BYTES)
        }));
    }

    fn activate(&mut self, id: FunctionId, mut entry: Arrival) -> Result<Vec<Arrival>, Halt> {
        let (plan, first_slot, allocated) = (&self.model.plans[id], self.identities.len(), entry.path.allocated);
        if self.effort.is_survey {
            let mut memory = Memory::new(self.identities.iter().map(|_| None));
            self.objects_of(id, false).into_iter().for_each(|index| memory.adopt(index, &entry.path.memory));
            let context = Context { arguments: entry.values.clone(), memory, callers: self.contexts.callers.clone() };
            self.work += 6 + self.identities.len() as u64 / 2;
            self.contexts.add(self.model, id, context, &mut self.work);
        }
        let latest = self.model.calls.is_recursive(id).then(|| (entry.values.clone(), entry.path.memory.clone()));
        let outer = std::mem::replace(&mut self.active[id].latest, latest);
        if !plan.slots.is_empty() {
            self.contexts.callers.push(id);
            self.open_slots(id);
            entry.path.memory.resize(self.identities.len());
        }
        let mut registers = self.spare.pop().unwrap_or_default();
        if registers.len() < plan.sliced.widths.len() {
            registers.resize(plan.sliced.widths.len(), Values::Any);
        }
        let mut parameters = plan.sliced.parameters().iter();
        entry.values.retain(|_| parameters.next().is_some_and(|&parameter| plan.needed[parameter]));
        let mut frame =
            Activation { id, plan, function: &plan.sliced, registers, undo: Vec::new(), first_slot, spent: Vec::new() };
        (self.active[id].count, self.depth) = (self.active[id].count + 1, self.depth + 1);
        let agenda = self.run_states(&mut frame, None, vec![entry], Arrivals::default());
        (self.active[id].count, self.depth) = (self.active[id].count - 1, self.depth - 1);
        self.active[id].latest = outer;
        self.spare.push(frame.registers);
        if !plan.slots.is_empty() {
            self.contexts.callers.pop();
            self.identities.truncate(first_slot);
        }
        let mut ends = agenda?.leaving.0;
        for end in ends.iter_mut().filter(|end| end.position == RETURNED) {
            end.path.memory.resize(first_slot);
            end.path.allocated = allocated;
        }
        Ok(ends)
    }
}
