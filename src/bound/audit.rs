//! Holds a run against the facts and against the regions' annotations.
//!
//! The model's RTL runs on its reference interpreter, beside the other stages. A region must read only its inputs, keep
//! its context, and take no more cycles than its specification allows.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use cranelift_entity::SecondaryMap;
use takt_semantics::chip::Chip;
use takt_semantics::costs::{Automaton, End, Walker};
use takt_semantics::data::{Addresses, FunctionId, GlobalId};
use takt_semantics::marks::{Label, Mark};
use takt_semantics::operators::signed;
use takt_semantics::rtl::{Base, BlockId, Instruction, Interpreter, Operand, Program, Terminator, Value};
use takt_semantics::source::Place;
use takt_semantics::table::Table;
use takt_semantics::trace::{Event, Execution, Hardware, Inputs, Stuck};

use super::analysis::Analysis;
use super::facts::{Claim, FactId, Facts};
use super::model::nesting::CycleId;
use super::model::{Plan, Ranges};
use super::regions::{self, Member, RegionId, Regions, Shape, Variable};
use crate::analysis::{Objects, accesses};
use crate::frontend::Sources;
use crate::wording::counted;

/// How many steps of a run are checked, unless the user has stated facts. Those are checked to the end.
const CHECKED_STEPS: u64 = 60_000;
/// How many blocks are worked out for the specifications of all functions together.
const FUEL: u32 = 3000;

/// What a run has shown to be untrue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub place: Place,
    pub reason: String,
    /// Where the fact is stated, if it is the user's. Otherwise the fault is Takt's.
    pub fact: Option<Place>,
}

impl Breach {
    pub(super) fn of_fact(facts: &Facts, id: FactId, place: Place, what: &str, sources: &Sources) -> Self {
        let fact = &facts.all[id];
        let reason = format!("the run contradicts the fact `{}`: {what}", fact.text);
        Self { place, reason, fact: Some(fact.place).filter(|place| !sources.is_runtime(place.file)) }
    }
}

/// All that is claimed of a program's runs.
pub struct Audit<'a> {
    program: Program,
    plans: Table<FunctionId, Plan>,
    ranges: Ranges,
    identities: SecondaryMap<GlobalId, Objects>,
    regions: BTreeMap<FunctionId, Regions>,
    facts: Facts,
    sources: &'a Sources,
    breach: OnceLock<Breach>,
}

impl<'a> Audit<'a> {
    pub(super) fn new(analysis: &Analysis<'_>, sources: &'a Sources) -> Self {
        let model = analysis.model;
        let is_own = |id: FunctionId| {
            Some(model.program.functions[id].place)
                .is_some_and(|place| place.is_known() && !sources.is_runtime(place.file))
        };
        let count = model.program.functions.ids().filter(|&id| is_own(id)).count() as u32;
        let identity = |id: GlobalId| (id, model.aliases.object(model.program.entry, Base::Global(id)).clone());
        Self {
            program: model.program.clone(),
            plans: model.plans.clone(),
            ranges: model.ranges.clone(),
            identities: model.program.globals.ids().map(identity).collect(),
            regions: regions::all(analysis, is_own, FUEL / count.max(1)),
            facts: analysis.facts.clone(),
            sources,
            breach: OnceLock::new(),
        }
    }

    /// The run gets stuck at the first breach, and once there is no more to check.
    pub fn start<'r>(
        &'r self,
        chip: &'r Chip,
        addresses: &Addresses,
        automaton: &'r Automaton,
    ) -> Box<dyn Execution + 'r> {
        let interpreter = Interpreter::new(&self.program, chip, addresses);
        let contexts = vec![Context { walker: Walker::new(automaton), first_label: None, base: 0 }];
        let watcher = Watcher {
            audit: self,
            automaton,
            contexts,
            activations: Vec::new(),
            active: SecondaryMap::new(),
            steps: 0,
            is_exposing: false,
        };
        Box::new(Run { interpreter, watcher })
    }

    pub fn breach(&self) -> Option<&Breach> {
        self.breach.get()
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }
}

struct Run<'a> {
    interpreter: Interpreter<'a>,
    watcher: Watcher<'a>,
}

impl Execution for Run<'_> {
    fn advance(&mut self, inputs: &mut dyn Inputs, events: &mut Vec<Event>) -> Result<(), Stuck> {
        let (Self { interpreter, watcher }, first) = (self, events.len());
        let audit = watcher.audit;
        while events.len() == first {
            let has_own_facts = || audit.facts.all.values().any(|fact| !audit.sources.is_runtime(fact.place.file));
            if audit.breach().is_some() || watcher.steps > CHECKED_STEPS && !has_own_facts() {
                return Err(Stuck { place: interpreter.place(), reason: "the audit is over".into() });
            }
            interpreter
                .advance_watched(inputs, events, |interpreter, instruction| watcher.watch(interpreter, instruction))?;
            // The write that shows a local's value is no event of the program's.
            if watcher.is_exposing {
                events.truncate(first);
            }
        }
        watcher
            .hear(&events[first..])
            .ok_or_else(|| Stuck { place: interpreter.place(), reason: "the automaton rejects a label".into() })
    }

    fn interrupt(&mut self, vector: u8) -> Result<(), Stuck> {
        self.interpreter.interrupt(vector)?;
        let watcher = &mut self.watcher;
        let walker = Walker::in_handler(watcher.automaton, vector)
            .ok_or_else(|| Stuck { place: Place::default(), reason: "no handler".into() })?;
        watcher.contexts.push(Context { walker, first_label: None, base: watcher.activations.len() });
        watcher.enter(&self.interpreter);
        Ok(())
    }

    fn place(&self) -> Place {
        self.interpreter.place()
    }
}

/// The main program, or one activation of a handler.
struct Context<'a> {
    walker: Walker<'a>,
    /// Of the latest edge that had labels.
    first_label: Option<Label>,
    /// Where its activations start.
    base: usize,
}

struct Activation {
    id: FunctionId,
    block: BlockId,
    /// The latest step was the block's terminator.
    is_leaving: bool,
    /// The cycles when the first stretch had ended. That one began in the caller.
    opened_at: Option<u64>,
    arguments: Vec<Option<u64>>,
    turns: SecondaryMap<CycleId, u64>,
    /// The step that defined each value.
    defined_at: SecondaryMap<Value, u64>,
    /// Outermost first.
    open: Vec<Visit>,
    /// The value that the latest step has read, if a fact limits it.
    to_check: Option<(FactId, Operand, Place)>,
}

struct Visit {
    region: RegionId,
    step: u64,
    cycles: u64,
    context: Vec<Option<u64>>,
}

struct Watcher<'a> {
    audit: &'a Audit<'a>,
    automaton: &'a Automaton,
    contexts: Vec<Context<'a>>,
    activations: Vec<Activation>,
    active: SecondaryMap<FunctionId, u64>,
    steps: u64,
    is_exposing: bool,
}

impl<'a> Watcher<'a> {
    fn cycles(&self) -> u64 {
        self.contexts.last().map_or(0, |context| context.walker.cycles() + context.walker.slack().more)
    }

    fn regions(&self, id: FunctionId) -> Option<&'a Regions> {
        self.audit.regions.get(&id).filter(|_| self.steps <= CHECKED_STEPS)
    }

    fn contradict(&self, fact: FactId, place: Place, what: &str) {
        self.audit.breach.get_or_init(|| Breach::of_fact(&self.audit.facts, fact, place, what, self.audit.sources));
    }

    fn object(&self, id: FunctionId, region: RegionId, what: String) {
        let (function, entry) = (&self.audit.program.functions[id], self.audit.regions[&id].tree.regions[region].entry);
        let place =
            function.blocks[entry].instructions.first().map_or(function.blocks[entry].place, |first| first.place);
        let reason = format!("the region at {entry} of `{}` {what}", function.name);
        self.audit.breach.get_or_init(|| Breach { place, reason, fact: None });
    }

    fn hear(&mut self, events: &[Event]) -> Option<()> {
        for (index, event) in events.iter().enumerate() {
            match *event {
                Event::Mark(Mark::Label(label)) => {
                    let (context, mut is_at_site) = (self.contexts.last_mut()?, false);
                    context.first_label = if index == 0 { Some(label) } else { context.first_label };
                    context
                        .walker
                        .step(label, |stretch| {
                            is_at_site |= matches!(self.automaton.stretches[stretch].end, End::Site { .. })
                        })
                        .ok()?;
                    let (base, cycles) = (context.base, self.cycles());
                    let opening = self.activations[base..]
                        .iter_mut()
                        .rev()
                        .take_while(|activation| is_at_site && activation.opened_at.is_none());
                    opening.for_each(|activation| activation.opened_at = Some(cycles));
                }
                Event::Hardware(Hardware::Leave { .. }) => _ = self.contexts.pop(),
                _ => {}
            }
        }
        Some(())
    }

    fn enter(&mut self, interpreter: &Interpreter<'a>) {
        let id = interpreter.function();
        let (function, plan) = (&self.audit.program.functions[id], &self.audit.plans[id]);
        self.active[id] += 1;
        if let Some((fact, _)) = plan.depth.filter(|&(_, most)| self.active[id] > most) {
            self.contradict(
                fact,
                function.place,
                &format!("the function is active {} at once", counted(self.active[id], "time")),
            );
        }
        let mut activation = Activation {
            id,
            block: function.entry,
            is_leaving: false,
            opened_at: None,
            arguments: function.parameters().iter().map(|&parameter| interpreter.bits(parameter.into())).collect(),
            turns: SecondaryMap::new(),
            defined_at: SecondaryMap::new(),
            open: Vec::new(),
            to_check: None,
        };
        self.open_regions(interpreter, &mut activation);
        self.activations.push(activation);
    }

    fn watch(&mut self, interpreter: &Interpreter<'a>, instruction: Option<&'a Instruction>) {
        (self.steps, self.is_exposing) = (self.steps + 1, false);
        if interpreter.depth() == self.activations.len() {
            self.enter(interpreter);
        }
        let Some(mut activation) = self.activations.pop() else { return };
        if let Some((fact, operand, place)) = activation.to_check.take() {
            self.check_range(interpreter, activation.id, fact, operand, place);
        }
        if std::mem::take(&mut activation.is_leaving) {
            self.arrive(interpreter, &mut activation);
        }
        let (function, block) = (&self.audit.program.functions[activation.id], interpreter.block());
        let Some(Instruction { place, operation }) = instruction else {
            let arguments = block.terminator.edges().into_iter().flat_map(|edge| &edge.arguments);
            block
                .terminator
                .operands()
                .into_iter()
                .chain(arguments)
                .for_each(|&operand| self.read(&activation, operand));
            if let Terminator::Return(_) = block.terminator {
                self.close_regions(Some(interpreter), &mut activation, None);
                self.active[activation.id] -= 1;
            } else {
                self.close_contexts(interpreter, &activation);
                self.activations.push(Activation { is_leaving: true, ..activation });
            }
            return;
        };
        operation.each_operand(|&operand| self.read(&activation, operand));
        operation.results().iter().for_each(|&result| activation.defined_at[result] = self.steps);
        if let Some((fact, operand)) = self.audit.ranges.at(&self.audit.program, function, operation) {
            self.is_exposing = operation.results().is_empty();
            activation.to_check = Some((fact, operand, *place));
        }
        self.activations.push(activation);
        for access in accesses(function, operation).iter().filter(|_| self.steps <= CHECKED_STEPS) {
            interpreter.global(access.memory.pointer).into_iter().for_each(|global| self.touch(global, access.writes));
        }
    }

    fn check_range(&self, interpreter: &Interpreter<'a>, id: FunctionId, fact: FactId, operand: Operand, place: Place) {
        let (width, bits) = (self.audit.program.functions[id].width(operand), interpreter.bits(operand));
        if let Claim::Range { least, most, .. } = self.audit.facts.all[fact].claim
            && let Some(bits) =
                bits.filter(|bits| (i128::from(*bits) - least).rem_euclid(1 << (8 * width)) > most - least)
        {
            let value = if least < 0 { signed(bits, width).into() } else { i128::from(bits) };
            self.contradict(fact, place, &format!("the value is {value}"));
        }
    }

    fn read(&self, activation: &Activation, operand: Operand) {
        let Some((value, regions)) = operand.as_value().zip(self.regions(activation.id)) else { return };
        let mut around = activation.open.iter().rev().take_while(|visit| visit.step > activation.defined_at[value]);
        if let Some(visit) =
            around.find(|visit| regions.interfaces[visit.region].inputs.values.binary_search(&value).is_err())
        {
            self.object(activation.id, visit.region, format!("reads {value}, which is not among its inputs"));
        }
    }

    /// An access is one of each region that is open in the activations of this context.
    fn touch(&self, global: GlobalId, writes: bool) {
        const MAX_CALLERS: usize = 6;
        let (identity, name) = (&self.audit.identities[global], &self.audit.program.globals[global].name);
        for activation in
            self.activations[self.contexts.last().map_or(0, |context| context.base)..].iter().rev().take(MAX_CALLERS)
        {
            for (visit, regions) in activation.open.iter().zip(self.regions(activation.id).into_iter().cycle()) {
                let interface = &regions.interfaces[visit.region];
                if writes && interface.context.objects.overlaps(identity) {
                    self.object(activation.id, visit.region, format!("writes `{name}`, which it is to keep"));
                } else if !writes && !interface.inputs.objects.overlaps(identity) {
                    self.object(activation.id, visit.region, format!("reads `{name}`, which is not among its inputs"));
                }
            }
        }
    }

    /// The activation has taken an edge.
    fn arrive(&mut self, interpreter: &Interpreter<'a>, activation: &mut Activation) {
        let (function, plan) = (&self.audit.program.functions[activation.id], &self.audit.plans[activation.id]);
        let mut targets = function.blocks[activation.block].terminator.edges().into_iter().map(|edge| edge.target);
        let Some(to) = targets.find(|&target| std::ptr::eq(&function.blocks[target], interpreter.block())) else {
            return;
        };
        let from = std::mem::replace(&mut activation.block, to);
        self.close_regions(None, activation, Some((from, to)));
        for cycle in plan.nesting.around(from) {
            let is_left = !plan.nesting.contains(cycle, to);
            activation.turns[cycle] += u64::from(plan.nesting.head(cycle) == to);
            let turns = if is_left { std::mem::take(&mut activation.turns[cycle]) } else { activation.turns[cycle] };
            let Some(fact) = &plan.loops[cycle].fact else { continue };
            let Claim::Loop { least, most, .. } = self.audit.facts.all[fact.id].claim else { continue };
            let is_by_test = self
                .contexts
                .last()
                .and_then(|context| context.first_label)
                .is_some_and(|label| fact.test.contains(&label));
            let runs = turns + u64::from(is_left && !is_by_test);
            if runs > most || is_left && runs < least {
                let more = if is_left { "" } else { " or more" };
                self.contradict(
                    fact.id,
                    plan.loops[cycle].place,
                    &format!("the body runs {}{more}", counted(runs, "time")),
                );
            }
        }
        function.blocks[to].parameters.iter().for_each(|&parameter| activation.defined_at[parameter] = self.steps - 1);
        self.open_regions(interpreter, activation);
    }

    fn open_regions(&self, interpreter: &Interpreter<'a>, activation: &mut Activation) {
        let Some(Regions { tree, interfaces, .. }) = self.regions(activation.id) else { return };
        let block = activation.block;
        let inner = |region: RegionId| match tree.regions[region].members[tree.member_with(region, block)?] {
            Member::Region(inner) => Some(inner),
            Member::Block(_) => None,
        };
        let first = activation.open.last().map_or(Some(tree.root), |visit| inner(visit.region));
        for region in std::iter::successors(first, |&region| inner(region)) {
            let context =
                interfaces[region].context.values.iter().map(|&value| interpreter.bits(value.into())).collect();
            activation.open.push(Visit { region, step: self.steps.max(1), cycles: self.cycles(), context });
        }
    }

    /// Before an edge sets any parameter, each open region must still have its context as it found it.
    fn close_contexts(&self, interpreter: &Interpreter<'a>, activation: &Activation) {
        let Some(regions) = self.regions(activation.id) else { return };
        for visit in activation.open.iter().filter(|visit| regions.tree.regions[visit.region].shape != Shape::Tangle) {
            let mut pairs = regions.interfaces[visit.region].context.values.iter().zip(&visit.context);
            if let Some((value, _)) = pairs.find(|&(&value, before)| interpreter.bits(value.into()) != *before) {
                self.object(activation.id, visit.region, format!("changes {value}, which it is to keep"));
            }
        }
    }

    /// Ends the regions that an edge leaves, or all of them at a return.
    fn close_regions(
        &self,
        at_return: Option<&Interpreter<'a>>,
        activation: &mut Activation,
        edge: Option<(BlockId, BlockId)>,
    ) {
        let Some(Regions { tree, specifications, .. }) = self.regions(activation.id) else { return };
        at_return.into_iter().for_each(|interpreter| self.close_contexts(interpreter, activation));
        let nesting = &self.audit.plans[activation.id].nesting;
        let stays = |region: RegionId| {
            edge.is_some_and(|(_, to)| {
                let repeated = nesting.innermost[to].filter(|&cycle| nesting.head(cycle) == to);
                let holds = |block: &BlockId| tree.regions[region].contains(*block);
                let is_body_itself = |cycle: CycleId| {
                    !matches!(tree.regions[region].shape, Shape::Loop(_) | Shape::Tangle)
                        && activation
                            .open
                            .iter()
                            .take_while(|visit| visit.region != region)
                            .any(|visit| tree.regions[visit.region].shape == Shape::Loop(cycle))
                };
                holds(&to) && !repeated.is_some_and(is_body_itself)
            })
        };
        let kept = activation.open.iter().take_while(|visit| stays(visit.region)).count();
        let is_in_range = specifications
            .ranges
            .iter()
            .all(|(&index, range)| activation.arguments[index].is_some_and(|value| range.contains(&value)));
        for visit in activation.open.split_off(kept).into_iter().filter(|_| is_in_range) {
            let cycles = activation.opened_at.map_or(0, |opened| self.cycles() - visit.cycles.max(opened));
            let value = |variable: Variable| match variable {
                Variable::Parameter(index) => activation.arguments[index],
                Variable::Turn(_, cycle) => Some(activation.turns[cycle]),
            };
            match specifications.regions[visit.region].as_ref().map(|specification| specification.cycles.as_ref()) {
                Some(Some(formula))
                    if cycles != 0
                        && let Some(allowed) = formula.at(value).filter(|allowed| *allowed < cycles.into()) =>
                {
                    self.object(
                        activation.id,
                        visit.region,
                        format!("takes {cycles} cycles, but its specification allows {allowed}"),
                    );
                }
                None => self.object(activation.id, visit.region, "runs, but was taken never to".into()),
                Some(_) => {}
            }
        }
    }
}
