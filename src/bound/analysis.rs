//! Bounds the program, each handler and each function, with what the earlier of these say about the later.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use takt_semantics::costs::StateId;
use takt_semantics::data::FunctionId;
use takt_semantics::routines::Depth;

use super::execution::{Context, Contexts, LoopRecord, Outcome, Root};
use super::facts::{FactId, Facts};
use super::machine::Machine;
use super::model::Model;
use super::model::nesting::CycleId;
use super::search::{NO_DEPTH, Search};
use super::timers::{Configuration, UNBOUNDED};

/// How much work the analysis may do, in steps of about 20 ns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work(pub u64);

impl Work {
    /// One or two seconds.
    pub const FULL: Self = Self(64_000_000);
    /// For checks that run on many programs.
    pub const QUICK: Self = Self(1_500_000);
    /// For every validation.
    pub const GLANCE: Self = Self(60_000);
}

/// The most that one entry of each loop can take, anywhere in the program.
#[derive(Default)]
pub struct LoopLimits {
    records: BTreeMap<(FunctionId, CycleId), LoopRecord>,
    /// The functions whose calls have not all been followed.
    is_open: SecondaryMap<FunctionId, bool>,
}

impl LoopLimits {
    pub fn of(&self, function: FunctionId, cycle: CycleId) -> LoopRecord {
        let record = self.records.get(&(function, cycle)).filter(|_| !self.is_open[function]);
        record.copied().unwrap_or(LoopRecord { turns: UNBOUNDED, cycles: UNBOUNDED })
    }
}

pub struct Analysis<'a> {
    pub model: &'a Model,
    pub machine: &'a Machine<'a>,
    pub facts: &'a Facts,
    /// From reset, without the handlers.
    pub program: Outcome,
    /// Each from its vector. Its stack includes the return address.
    pub handlers: BTreeMap<FunctionId, Outcome>,
    pub contexts: Contexts,
    pub loops: Rc<LoopLimits>,
    entries: SecondaryMap<FunctionId, Vec<StateId>>,
    /// What the survey of a function may take, however small its share.
    least_work: u64,
}

impl<'a> Analysis<'a> {
    /// The program and the handlers are each given their share of work.
    pub fn new(
        model: &'a Model,
        machine: &'a Machine<'a>,
        facts: &'a Facts,
        for_program: Work,
        for_handlers: Work,
    ) -> Self {
        let (automaton, routines, roots) = (machine.automaton, &machine.routines, &model.program.roots);
        let mut analysis = Self {
            model,
            machine,
            facts,
            program: Outcome::default(),
            handlers: BTreeMap::new(),
            contexts: Contexts::default(),
            loops: Rc::default(),
            entries: machine.entries(),
            least_work: (for_program.0 / 128).max(Work::GLANCE.0),
        };
        let mut limits = LoopLimits::default();
        let reset = (model.program.entry, vec![automaton.start], Context::of_program(model));
        analysis.program = analysis.bound_root(reset, routines.all[routines.reset].deepest, for_program, &mut limits);
        for handler in &roots.handlers {
            let id = handler.function;
            let starts: Vec<StateId> = automaton
                .handlers
                .iter()
                .filter(|(vector, _)| handler.vectors.contains(vector))
                .map(|&(_, state)| state)
                .collect();
            let own = routines.handlers.iter().filter(|(vector, _)| handler.vectors.contains(vector));
            let Some(deepest) = own.map(|&(_, routine)| routines.all[routine].deepest).reduce(Depth::max) else {
                analysis.open(id, &mut limits);
                continue;
            };
            let work = Work(for_handlers.0 / (roots.handlers.len() as u64).isqrt());
            let mut outcome =
                analysis.bound_root((id, starts, Context::unknown(model, id)), deepest, work, &mut limits);
            outcome.stack = outcome.stack + machine.return_address();
            analysis.handlers.insert(id, outcome);
        }
        analysis.loops = Rc::new(limits);
        analysis
    }

    /// Nothing is known of the calls that a function makes.
    fn open(&mut self, id: FunctionId, limits: &mut LoopLimits) {
        let mut reached = Contexts::default();
        reached.forget(self.model, id);
        for id in self.model.program.functions.ids().filter(|&id| reached.of[id].is_none()) {
            (self.contexts.of[id], limits.is_open[id]) = (None, true);
        }
    }

    fn bound_root(
        &mut self,
        (function, starts, context): (FunctionId, Vec<StateId>, Context),
        deepest: Depth,
        work: Work,
        limits: &mut LoopLimits,
    ) -> Outcome {
        let starts = starts.into_iter().map(|state| Configuration::at(state, false)).collect();
        let root = Root { function, starts, is_call: false, contexts: vec![context], limits: Rc::default() };
        let mut search =
            Search { model: self.model, machine: self.machine, facts: self.facts, root: &root, budget: work.0 };
        let (survey, contexts) = search.survey((work.0 / 3).max(Work::GLANCE.0));
        let mut outcome = search.tighten(survey);
        outcome.stack = outcome.stack.min(deepest);
        for id in self.model.program.functions.ids() {
            match contexts.as_ref().map(|contexts| &contexts.of[id]) {
                Some(Some(found)) => {
                    found.iter().for_each(|context| self.contexts.add(self.model, id, context.clone(), &mut 0))
                }
                Some(None) => {
                    (self.contexts.of[id], limits.is_open[id]) = (None, limits.is_open[id] || !outcome.is_complete())
                }
                None => {}
            }
        }
        if contexts.is_none() || outcome.causes.contains(&super::execution::Cause::Limit) {
            self.open(function, limits);
        }
        for (&key, record) in &outcome.loops {
            let own = limits.records.entry(key).or_default();
            (own.turns, own.cycles) = (own.turns.max(record.turns), own.cycles.max(record.cycles));
        }
        outcome
    }

    /// Whether any run may call the function.
    pub fn is_reached(&self, id: FunctionId) -> bool {
        !self.entries[id].is_empty() && self.contexts.of[id].as_ref().is_none_or(|contexts| !contexts.is_empty())
    }

    pub fn contexts_of(&self, id: FunctionId) -> Vec<Context> {
        self.contexts.of[id].clone().unwrap_or_else(|| vec![Context::unknown(self.model, id)])
    }

    pub fn starts_of(&self, id: FunctionId) -> Vec<Configuration> {
        self.entries[id].iter().map(|&state| Configuration::at(state, true)).collect()
    }

    /// The facts that the contexts and the loops' limits rest on.
    pub fn shared_facts(&self) -> BTreeSet<FactId> {
        self.handlers.values().chain([&self.program]).flat_map(|outcome| outcome.facts.iter().copied()).collect()
    }

    /// Over all the calls that the program can make.
    pub fn function(&self, id: FunctionId, work: Work) -> Outcome {
        if let Some(outcome) = self.handlers.get(&id) {
            return outcome.clone();
        }
        let root = Root {
            function: id,
            starts: self.starts_of(id),
            is_call: true,
            contexts: self.contexts_of(id),
            limits: self.loops.clone(),
        };
        let mut search =
            Search { model: self.model, machine: self.machine, facts: self.facts, root: &root, budget: work.0 };
        let (survey, _) = search.survey((work.0 / 2).max(self.least_work));
        let mut outcome = search.tighten(survey);
        if self.machine.is_called(id) {
            outcome.stack = outcome.stack + self.machine.return_address();
        }
        // No call takes more than the run or the activation that makes it.
        let callers = || self.handlers.values().chain([&self.program]);
        outcome.stack = outcome.stack.min(callers().map(|caller| caller.stack).reduce(Depth::max).unwrap_or(NO_DEPTH));
        let longest = callers().map(Outcome::most).max().unwrap_or(UNBOUNDED);
        if outcome.most() > longest {
            (outcome.cycles, outcome.slowest) = (Some((outcome.least().min(longest), longest)), BTreeMap::new());
            outcome.causes.clear();
        }
        outcome.facts.extend(self.shared_facts());
        outcome
    }
}
