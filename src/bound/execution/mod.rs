//! Abstract execution: runs the source on sets of values, with the cost automaton beside it.
//!
//! Calls are run in their context and loops turn by turn. States that meet are merged. A loop that would take too long is
//! summarised by an invariant and a count (`loops`). What has no bound when merged is tried again with its states kept
//! apart (`retry`).

mod assembly;
mod blocks;
mod calls;
mod counts;
mod loops;
mod memory;
mod narrow;
mod retry;
mod states;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::costs::SiteId;
use takt_semantics::data::FunctionId;
use takt_semantics::routines::Depth;
use takt_semantics::rtl::{Base, Value};
use takt_semantics::source::Place;

use self::calls::{Active, Summary};
pub use self::calls::{Context, Contexts};
use self::retry::Lesson;
use self::states::{Arrival, Path};
use super::analysis::LoopLimits;
use super::domain::{Memory, Number, Values};
use super::facts::{FactId, Facts};
use super::machine::Machine;
use super::model::nesting::CycleId;
use super::model::{Model, Plan};
use super::timers::{Clock, Configuration, Timers, UNBOUNDED, Usage};
use crate::analysis::Objects;

/// A function, or one of its loops.
pub type Part = (FunctionId, Option<CycleId>);

/// What is timed.
#[derive(Clone)]
pub struct Root {
    pub function: FunctionId,
    pub starts: Vec<Configuration>,
    /// The function is timed by itself, from the middle of a run.
    pub is_call: bool,
    pub contexts: Vec<Context>,
    /// What is already known of the loops.
    pub limits: Rc<LoopLimits>,
}

/// How hard a run tries. Work is counted in steps of about one instruction, so results do not depend on the host.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The run ends here with no result.
    pub limit: u64,
    /// What a loop may take turn by turn, before it is summarised.
    pub allowance: u64,
    /// How many states are kept apart where paths meet.
    pub width: usize,
    /// A survey goes on past what it cannot bound, and notes the contexts of calls. Half way to its limit it starts to
    /// ignore those. Any other run ends at the first thing that it cannot bound, but tries harder first.
    pub is_survey: bool,
}

/// Bits of an input that a run is to take as given.
#[derive(Clone, Copy, Default)]
pub struct Bits {
    pub zeros: u64,
    pub ones: u64,
}

/// Something that has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The cycles of one turn are given.
    Loop {
        function: FunctionId,
        cycle: CycleId,
        has_exit: bool,
        turn: (u64, u64),
    },
    Recursion(FunctionId),
    /// The assembly that this function models has a loop, calls C, or has too many branches and calls.
    Assembly(FunctionId),
    Callback(FunctionId),
    Tangle(FunctionId),
    /// The analysis has reached its limit.
    Limit,
}

/// The most that one entry of a loop has taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopRecord {
    pub turns: u64,
    pub cycles: u64,
}

/// What holds for all the paths of a run.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The least and the most cycles of the paths that end.
    pub cycles: Option<(u64, u64)>,
    pub slowest: BTreeMap<SiteId, Usage>,
    pub stack: Depth,
    pub causes: Vec<Cause>,
    pub facts: BTreeSet<FactId>,
    /// The accesses at which a path was dropped, since it would leave its object.
    pub overruns: BTreeSet<Place>,
    pub loops: BTreeMap<(FunctionId, CycleId), LoopRecord>,
    /// For each input before the first undecided branch, the unknown bits that can decide one.
    pub inputs: Vec<u64>,
    /// Whether it stands for more than one path.
    pub has_forked: bool,
    /// Whether more allowance would change it.
    pub is_hurried: bool,
    pub work: u64,
}

impl Outcome {
    pub fn most(&self) -> u64 {
        if self.causes.is_empty() { self.cycles.map_or(0, |(_, most)| most) } else { UNBOUNDED }
    }

    pub fn least(&self) -> u64 {
        self.cycles.map_or(UNBOUNDED, |(least, _)| least)
    }
}

/// Why a run, or an attempt within it, has no result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Halt {
    Exhausted,
    Unbounded,
}

/// Which states are kept apart.
#[derive(Clone, Copy)]
struct Mode {
    width: usize,
    /// Whether a value with a few possibilities becomes a case for each.
    splits: bool,
    is_retry: bool,
}

pub struct Engine<'a> {
    model: &'a Model,
    facts: &'a Facts,
    limits: Rc<LoopLimits>,
    clock: Clock<'a>,
    effort: Effort,
    mode: Mode,
    pub work: u64,
    /// Whether anything without a bound ends the current attempt.
    must_succeed: bool,
    /// Whether the current attempt is a summary that has an alternative.
    is_speculating: bool,
    given: &'a [Bits],
    cases: u32,
    /// For each entry of the memory, the object that it is, and whether its contents are followed.
    identities: Vec<(&'a Objects, bool)>,
    active: SecondaryMap<FunctionId, Active>,
    depth: usize,
    /// Registers that no activation is using.
    spare: Vec<Vec<Values>>,
    summaries: SecondaryMap<FunctionId, Vec<Summary>>,
    lessons: FxHashMap<Part, Lesson>,
    pub contexts: Contexts,
    outcome: Outcome,
}

impl<'a> Engine<'a> {
    /// `given` constrains the first inputs: the root's parameters, then the volatile reads before any undecided branch.
    pub fn new(
        model: &'a Model,
        machine: &'a Machine<'a>,
        facts: &'a Facts,
        root: &Root,
        effort: Effort,
        given: &'a [Bits],
    ) -> Self {
        Self {
            model,
            facts,
            limits: root.limits.clone(),
            clock: Clock::new(machine, root.is_call.then_some(root.function)),
            effort,
            mode: Mode { width: effort.width, splits: false, is_retry: false },
            work: 0,
            must_succeed: !effort.is_survey,
            is_speculating: false,
            given,
            cases: 0,
            identities: Vec::new(),
            active: SecondaryMap::new(),
            depth: 0,
            spare: Vec::new(),
            summaries: SecondaryMap::new(),
            lessons: FxHashMap::default(),
            contexts: Contexts::default(),
            outcome: Outcome::default(),
        }
    }

    /// Fails, with what it has seen of the inputs, if it reaches its limit, or is no survey and finds no bound.
    pub fn run(&mut self, root: &Root) -> Result<Outcome, Vec<u64>> {
        let mut ends = Timers::default();
        let mut inputs: Vec<u64> = Vec::new();
        let mut has_forked = false;
        for context in &root.contexts {
            self.outcome.has_forked = false;
            let result = self.run_in(root, context, &mut ends);
            has_forked |= self.outcome.has_forked;
            let found = std::mem::take(&mut self.outcome.inputs);
            inputs.resize(inputs.len().max(found.len()), 0);
            inputs.iter_mut().zip(found).for_each(|(all, bits)| *all |= bits);
            if result.is_err() || self.clock.has_underflowed && self.give_up(Cause::Limit).is_err() {
                return Err(inputs);
            }
        }
        let span = self.clock.finish(&ends);
        Ok(Outcome {
            cycles: span.map(|span| (span.least, span.most)),
            slowest: span.map(|span| self.clock.slowest(span)).unwrap_or_default(),
            stack: self.clock.peak,
            inputs,
            has_forked,
            ..std::mem::take(&mut self.outcome)
        })
    }

    fn run_in(&mut self, root: &Root, context: &Context, ends: &mut Timers) -> Result<(), Halt> {
        let Model { aliases, program, variables, plans, .. } = self.model;
        let globals = variables.iter().map(|&id| (aliases.object(program.entry, Base::Global(id)), true));
        self.identities = globals.collect();
        context.callers.iter().for_each(|&caller| self.open_slots(caller));
        let plan = &plans[root.function];
        let mut arguments = Vec::new();
        for (&parameter, values) in plan.sliced.parameters().iter().zip(&context.arguments) {
            let Some(values) = self.input(values.clone(), plan, parameter) else { return Ok(()) };
            arguments.push(values);
        }
        let path =
            Path { memory: context.memory.clone(), timers: Timers::starting(&root.starts), case: 0, allocated: 0 };
        self.call(root.function, Arrival { position: 0, values: arguments, path })?
            .iter()
            .for_each(|end| ends.add(&end.path.timers));
        Ok(())
    }

    /// A value from outside. `None` if it cannot have the given bits.
    fn input(&mut self, values: Values, plan: &Plan, value: Value) -> Option<Values> {
        if self.outcome.has_forked {
            return Some(values);
        }
        let (index, width) = (self.outcome.inputs.len(), plan.sliced.widths[value]);
        let Bits { zeros, ones } = self.given.get(index).copied().unwrap_or_default();
        let values = values.intersection(&Number::with_bits(zeros, ones, width)?.into(), width)?;
        let fact = values.number(width).fact;
        self.outcome.inputs.push(if values.is_pointer() {
            0
        } else {
            plan.demanded[value] & fact.possible_ones() & !fact.ones
        });
        Some(values)
    }

    /// Notes something that has no bound.
    fn give_up(&mut self, cause: Cause) -> Result<(), Halt> {
        if self.must_succeed {
            return Err(Halt::Unbounded);
        }
        self.outcome.causes.push(cause);
        Ok(())
    }

    fn is_coarse(&self) -> bool {
        self.effort.is_survey && self.work > self.effort.limit / 2
    }
}

impl Context {
    /// At reset.
    pub fn of_program(model: &Model) -> Self {
        Self { arguments: Vec::new(), memory: model.at_reset.clone(), callers: Vec::new() }
    }

    /// Any arguments and any memory.
    pub fn unknown(model: &Model, function: FunctionId) -> Self {
        let arguments = vec![Values::Any; model.program.functions[function].parameters().len()];
        Self { arguments, memory: Memory::new(model.variables.iter().map(|_| None)), callers: Vec::new() }
    }
}
