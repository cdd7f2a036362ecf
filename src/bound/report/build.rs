//! Turns the analysis into a report, and holds it against the budgets.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use takt_semantics::costs::{SiteId, SiteKind};
use takt_semantics::data::FunctionId;
use takt_semantics::marks::{Label, Mark};
use takt_semantics::routines::Depth;
use takt_semantics::source::Place;

use super::{
    Bound, Bounds, Formula, Frame, Handler, Interrupts, Loop, Obstacle, ObstacleKind, Spot, Stated, Step, Verdict,
};
use crate::bound::analysis::{Analysis, Work};
use crate::bound::execution::{Cause, Outcome};
use crate::bound::facts::{Budget, FactId, Measure};
use crate::bound::interrupts::Schedule;
use crate::bound::regions::{self, Specifier};
use crate::bound::stack::{room, total};
use crate::bound::timers::{UNBOUNDED, Usage};
use crate::frontend::{Diagnostic, Severity, Sources};
use crate::pipeline::failure::diagnostic;
use crate::wording::{counted, grouped, handler_name};

/// How many lines of the worst path a broken budget shows.
const LINES_SHOWN: usize = 6;

pub struct Reporter<'a> {
    pub analysis: &'a Analysis<'a>,
    pub sources: &'a Sources,
}

fn bounded(cycles: u64) -> Option<u64> {
    Some(cycles).filter(|&cycles| cycles != UNBOUNDED)
}

fn bytes(depth: u32) -> Option<u32> {
    Some(depth).filter(|&depth| depth != Depth::UNBOUNDED)
}

impl Reporter<'_> {
    /// `subjects` share one name, and are reported as one. Each of `functions` is bounded with the work given for it.
    /// Those in `brief` get no worst path.
    pub fn bounds(
        &self,
        subjects: &[FunctionId],
        functions: &BTreeMap<FunctionId, Work>,
        brief: &BTreeSet<FunctionId>,
    ) -> Bounds {
        let analysis = self.analysis;
        let pauses = self.pauses();
        let schedule = Schedule::of(analysis, pauses.iter().any(|&(_, sleeps)| sleeps));
        let mut specifier =
            Specifier::new(analysis, (4 * regions::FUEL / functions.len().max(4) as u32).max(regions::FUEL / 20));
        let mut of_function = |id: FunctionId, work: Work| {
            let mut outcome = if analysis.is_reached(id) { analysis.function(id, work) } else { Outcome::default() };
            if brief.contains(&id) {
                outcome.slowest.clear();
            }
            Bound { formula: self.formula(&mut specifier, id), ..self.bound(Some(id), &outcome) }
        };
        let functions: BTreeMap<FunctionId, Bound> =
            functions.iter().map(|(&id, &work)| (id, of_function(id, work))).collect();
        let program = self.program(&schedule, &pauses);
        let interrupts = (!schedule.handlers.is_empty()).then(|| self.interrupts(&schedule));
        let mut diagnostics = Vec::new();
        let mut judge = |budget: &Budget| self.judge(budget, &program, &functions, &schedule, &mut diagnostics);
        let budgets = analysis.facts.budgets.iter().filter_map(&mut judge).collect();
        let subject = subjects.iter().map(|id| functions[id].clone()).reduce(widest);
        let room = room(analysis.machine.image, analysis.machine.chip, &analysis.machine.routines);
        let mut functions: Vec<Bound> = functions.into_values().collect();
        functions.sort_by_key(|bound| (bound.is_library, bound.spot.place));
        Bounds {
            own_max_cycles: subject.as_ref().map_or(bounded(analysis.program.most()), |subject| subject.max_cycles),
            subject: subject.unwrap_or(program),
            stack_bytes_without_reentry: bytes(schedule.stack_once.internal),
            deepest_stack: self.deepest_stack(subjects.first().copied(), &schedule),
            free_ram_bytes: room.internal,
            free_external_ram_bytes: room.external,
            functions,
            interrupts,
            budgets,
            diagnostics,
        }
    }

    pub(super) fn name(&self, id: FunctionId) -> String {
        handler_name(&self.analysis.model.source, id, self.analysis.machine.chip).trim_matches('`').into()
    }

    fn is_library(&self, place: Place) -> bool {
        !place.is_known() || self.sources.is_runtime(place.file)
    }

    fn stated(&self, facts: &BTreeSet<FactId>) -> Vec<Stated> {
        let stated = facts.iter().map(|&id| &self.analysis.facts.all[id]);
        stated
            .map(|fact| Stated {
                spot: Spot::at(fact.place, self.sources),
                text: fact.text.clone(),
                is_library: self.is_library(fact.place),
            })
            .collect()
    }

    fn bound(&self, id: Option<FunctionId>, outcome: &Outcome) -> Bound {
        let (model, machine) = (self.analysis.model, self.analysis.machine);
        let place = id.map(|id| model.program.functions[id].place).unwrap_or_default();
        let only_never_ends = outcome.causes.iter().all(|cause| matches!(cause, Cause::Loop { has_exit: false, .. }));
        let mut unbounded = self.obstacles(&outcome.causes);
        if unbounded.is_empty() && outcome.most() == UNBOUNDED {
            unbounded.push(self.obstacle(ObstacleKind::Limit, place, "the bound is beyond 2^64 cycles".into(), None));
        }
        if unbounded.is_empty() && outcome.cycles.is_none() {
            let message = "no run gets through this without contradicting a fact or leaving an object".into();
            unbounded.push(self.obstacle(ObstacleKind::Limit, place, message, None));
        }
        if !outcome.stack.is_bounded() && outcome.is_complete() {
            let message = "the stack pointer moves by an amount that has no bound".into();
            let irregular = machine
                .routines
                .all
                .values()
                .find_map(|routine| machine.image.certificate.notes.get(&routine.irregular?.0));
            unbounded.push(self.obstacle(
                ObstacleKind::Stack,
                irregular.map_or(place, |notes| notes.place),
                message,
                None,
            ));
        }
        let is_own = |function: FunctionId| {
            id.map_or(!self.is_library(model.program.functions[function].place), |id| id == function)
        };
        let loops =
            outcome.loops.iter().filter(|((function, _), _)| is_own(*function)).map(|(&(function, cycle), record)| {
                Loop {
                    spot: Spot::at(model.plans[function].loops[cycle].place, self.sources),
                    max_turns: bounded(record.turns),
                    max_cycles: bounded(record.cycles),
                }
            });
        let mut loops: Vec<Loop> = loops.collect();
        loops.sort_by_key(|own| own.spot.place);
        let if_it_ends = outcome.cycles.filter(|_| only_never_ends).and_then(|(_, most)| bounded(most));
        Bound {
            function: id.map(|id| self.name(id)),
            spot: Spot::at(place, self.sources),
            is_library: id.is_some() && self.is_library(place),
            is_inlined: id.is_some_and(|id| !machine.is_called(id) && !self.analysis.handlers.contains_key(&id)),
            min_cycles: outcome.cycles.map(|(least, _)| least),
            max_cycles: if_it_ends.filter(|_| outcome.causes.is_empty()),
            max_cycles_if_it_ends: if_it_ends,
            stack_bytes: bytes(outcome.stack.internal),
            external_stack_bytes: if machine.image.external_stack.is_some() {
                bytes(outcome.stack.external)
            } else {
                Some(0)
            },
            formula: None,
            worst_path: if if_it_ends.is_some() { self.path(&outcome.slowest) } else { Vec::new() },
            loops,
            unbounded,
            facts: self.stated(&outcome.facts),
            in_bounds: outcome.overruns.iter().map(|&place| Spot::at(place, self.sources)).collect(),
        }
    }

    fn program(&self, schedule: &Schedule, pauses: &[(Place, bool)]) -> Bound {
        let functions = &self.analysis.model.program.functions;
        let mut outcome = Outcome { stack: schedule.stack, ..self.analysis.program.clone() };
        outcome.facts.extend(&schedule.facts);
        let mut bound = self.bound(None, &outcome);
        bound
            .unbounded
            .retain(|obstacle| obstacle.kind != ObstacleKind::Stack || !self.analysis.program.stack.is_bounded());
        if let Some(own) = bound.max_cycles {
            let mut more: Vec<Obstacle> = Vec::new();
            for &id in &schedule.program.missing {
                let message = format!("nothing limits how often `{}` interrupts the program", self.name(id));
                more.push(self.obstacle(
                    ObstacleKind::Interrupt,
                    functions[id].place,
                    message,
                    Some(format!("interrupt {} every TIME", self.name(id))),
                ));
            }
            self.analysis.handlers.values().for_each(|handler| more.extend(self.obstacles(&handler.causes)));
            if more.is_empty() && schedule.program.cycles == UNBOUNDED {
                more.push(self.obstacle(
                    ObstacleKind::Interrupt,
                    Place::default(),
                    "the handlers may take all of the processor".into(),
                    None,
                ));
            }
            for &(place, sleeps) in pauses {
                let message = if sleeps {
                    "the core sleeps here until an interrupt comes"
                } else {
                    "the EEPROM holds the core here"
                };
                more.push(self.obstacle(ObstacleKind::Pause, place, message.into(), None));
            }
            bound.max_cycles = bounded(schedule.program.cycles.max(own)).filter(|_| more.is_empty());
            bound.unbounded.extend(more);
        }
        if !schedule.handlers.is_empty() || !pauses.is_empty() {
            bound.max_cycles_if_it_ends = bound.max_cycles;
        }
        for &id in &schedule.reentrant {
            let message = format!(
                "`{}` turns interrupts on, so it may interrupt itself and the stack has no bound",
                self.name(id)
            );
            bound.unbounded.push(self.obstacle(
                ObstacleKind::Stack,
                functions[id].place,
                message,
                Some(format!("recursion {} max N", self.name(id))),
            ));
        }
        bound
    }

    fn formula(&self, specifier: &mut Specifier<'_>, id: FunctionId) -> Option<Formula> {
        let ranges = regions::ranges(self.analysis, id);
        if ranges.is_empty() || !self.analysis.is_reached(id) {
            return None;
        }
        let (specifications, source) =
            (specifier.specify(id, &ranges, true), &self.analysis.model.source.functions[id]);
        let whole = specifications.whole.as_ref().filter(|whole| !whole.is_constant())?;
        Some(Formula {
            cycles: whole.spelled(|variable| regions::variable_name(source, variable)),
            conditions: regions::conditions(source, &specifications),
        })
    }

    /// The cycles after a site go to the line of its last label. A function of the library is one step.
    fn path(&self, slowest: &BTreeMap<SiteId, Usage>) -> Vec<Step> {
        let (machine, functions) = (self.analysis.machine, &self.analysis.model.program.functions);
        let certificate = &machine.image.certificate;
        let step_of = |function: Option<FunctionId>, place: Place| {
            let own = function.and_then(|id| Some((id, functions.get(id)?.place)));
            let is_library = self.is_library(place);
            let place = if is_library {
                own.map(|(_, place)| place).filter(|&place| self.is_library(place)).unwrap_or_default()
            } else {
                Place { column: 0, ..place }
            };
            ((is_library, place), own.filter(|_| place.is_known()).map(|(id, _)| id))
        };
        let mut passes: BTreeMap<Label, u64> = BTreeMap::new();
        let mut steps: FxHashMap<(bool, Place), (Option<FunctionId>, Usage)> = FxHashMap::default();
        let mut add = |(key, function): ((bool, Place), Option<FunctionId>), count: u64, cycles: u64| {
            let (_, usage) = steps.entry(key).or_insert((function, Usage::default()));
            *usage = Usage { count: usage.count.max(count), cycles: usage.cycles.saturating_add(cycles) };
        };
        for (&id, usage) in slowest {
            let site = &machine.automaton.sites[id];
            let marks = if let SiteKind::Marks(marks) = &site.kind { &marks[..] } else { &[] };
            let first_of = |mark: &Mark| match *mark {
                Mark::Label(label) => Some(label),
                Mark::Ghost(ghost) => certificate.marks.ghosts[ghost].states[0].keys().next().copied(),
            };
            for label in marks.iter().filter_map(|&mark| if let Mark::Label(label) = mark { Some(label) } else { None })
            {
                let count = passes.entry(label).or_default();
                *count = count.saturating_add(usage.count);
            }
            let origin = marks.iter().rev().filter_map(first_of).map(|label| certificate.marks.labels[label]).next();
            let (function, place) = match (origin, &site.kind) {
                (Some(origin), _) => (Some(origin.function), origin.place),
                (None, &SiteKind::AfterCall(call)) => {
                    (site.function, certificate.notes.get(&call).map(|notes| notes.place).unwrap_or_default())
                }
                (None, &SiteKind::Interrupt(vector)) => {
                    let handler = self.analysis.model.program.roots.at_vector(vector).map(|handler| handler.function);
                    (handler, handler.map(|id| functions[id].place).unwrap_or_default())
                }
                (None, _) => (None, Place::default()),
            };
            add(step_of(function, place), if self.is_library(place) { 0 } else { usage.count }, usage.cycles);
        }
        for (label, count) in passes {
            let origin = certificate.marks.labels[label];
            if !self.is_library(origin.place) || origin.kind == takt_semantics::marks::LabelKind::Entry {
                add(step_of(Some(origin.function), origin.place), count, 0);
            }
        }
        let mut steps: Vec<_> =
            steps.into_iter().filter(|((is_library, _), (_, usage))| usage.cycles != 0 || !is_library).collect();
        steps.sort_unstable_by_key(|&(key, _)| key);
        let steps = steps.into_iter().map(|((is_library, place), (function, Usage { count, cycles }))| {
            let function = function.map_or_else(|| "start-up".into(), |id| self.name(id));
            Step { spot: Spot::at(place, self.sources), function, is_library, count, cycles }
        });
        steps.collect()
    }

    fn interrupts(&self, schedule: &Schedule) -> Interrupts {
        let handler = |(&id, times): (&FunctionId, &crate::bound::interrupts::HandlerTimes)| Handler {
            bound: self.bound(Some(id), &self.analysis.handlers[&id]),
            vectors: self
                .analysis
                .model
                .program
                .roots
                .handler(id)
                .map(|handler| handler.vectors.clone())
                .unwrap_or_default(),
            interval_cycles: times.interval,
            latency_cycles: bounded(times.latency.cycles),
            response_cycles: bounded(times.response.cycles),
            latency_cycles_once: bounded(times.latency.once),
            response_cycles_once: bounded(times.response.once),
            needs_intervals: times.response.missing.iter().map(|&id| self.name(id)).collect(),
            load: bounded(times.cost).zip(times.interval).map(|(cost, interval)| cost as f64 / interval as f64),
        };
        let mut handlers: Vec<Handler> = schedule.handlers.iter().map(handler).collect();
        handlers.sort_by(|one, other| one.vectors.cmp(&other.vectors));
        Interrupts {
            max_cycles_off: bounded(schedule.masked.map_or(0, |(cycles, _)| cycles)),
            turned_off_at: self.masked_at(schedule).map(|place| Spot::at(place, self.sources)),
            load: handlers.iter().map(|handler| handler.load).sum(),
            handlers,
            facts: self.stated(&schedule.facts),
        }
    }

    fn masked_at(&self, schedule: &Schedule) -> Option<Place> {
        Some(self.analysis.machine.image.certificate.notes.get(&schedule.masked?.1)?.place)
            .filter(|place| place.is_known())
    }

    fn judge(
        &self,
        budget: &Budget,
        program: &Bound,
        functions: &BTreeMap<FunctionId, Bound>,
        schedule: &Schedule,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Verdict> {
        let mut fail = |message: String, notes: Vec<(Place, String)>| {
            diagnostics.push(diagnostic(Severity::Error, budget.place, message, notes, self.sources))
        };
        let Some(limit) = budget.limit else {
            fail(
                "a budget in time needs the clock: give `--clock`, or state it as in `clock 16MHz`".into(),
                Vec::new(),
            );
            return None;
        };
        let held =
            |frame: Frame| (frame.spot.place, format!("`{}` holds {}", frame.function, counted(frame.bytes, "byte")));
        let unit = &self.analysis.machine.chip.timing().unit;
        let bound_of = |id: Option<FunctionId>| id.map_or(program, |id| &functions[&id]);
        let subject = |id: Option<FunctionId>| id.map_or("the program".into(), |id| format!("`{}`", self.name(id)));
        let (what, worst, notes): (String, Option<u64>, Vec<(Place, String)>) = match budget.measure {
            Measure::Cycles(id) => (
                format!("the time of {}", subject(id)),
                bound_of(id).max_cycles,
                self.explain(bound_of(id), |kind| kind != ObstacleKind::Stack),
            ),
            Measure::Stack(id) => {
                let Bound { stack_bytes, external_stack_bytes, .. } = *bound_of(id);
                let notes = self.hints(bound_of(id), |kind| {
                    matches!(kind, ObstacleKind::Stack | ObstacleKind::Recursion | ObstacleKind::Limit)
                });
                let worst = stack_bytes
                    .zip(external_stack_bytes)
                    .map(|(internal, external)| u64::from(internal) + u64::from(external));
                (
                    format!("the stack of {}", subject(id)),
                    worst,
                    if worst.is_some() {
                        self.deepest_stack(id, schedule).into_iter().map(held).collect()
                    } else {
                        notes
                    },
                )
            }
            Measure::InterruptsOff => {
                let start = self.masked_at(schedule).map(|place| (place, "they are turned off here".into()));
                (
                    "the time with interrupts off".into(),
                    bounded(schedule.masked.map_or(0, |(cycles, _)| cycles)),
                    start.into_iter().collect(),
                )
            }
            Measure::Latency(id) | Measure::Response(id) => {
                let times = schedule.handlers.get(&id)?;
                let (word, delay) = if budget.measure == Measure::Latency(id) {
                    ("latency", &times.latency)
                } else {
                    ("response", &times.response)
                };
                let place = |id: FunctionId| self.analysis.model.program.functions[id].place;
                let missing = delay.missing.iter().map(|&other| {
                    (place(other), format!("this needs the fact `interrupt {} every TIME`", self.name(other)))
                });
                let costs = schedule.handlers.iter().filter_map(|(&other, times)| {
                    Some((
                        place(other),
                        format!("`{}` takes up to {}", self.name(other), counted(bounded(times.cost)?, unit)),
                    ))
                });
                let masked = self.masked_at(schedule).zip(schedule.masked.and_then(|(cycles, _)| bounded(cycles)));
                let masked = masked.map(|(place, cycles)| {
                    (place, format!("interrupts are off for up to {} from here", counted(cycles, unit)))
                });
                (
                    format!("the {word} of `{}`", self.name(id)),
                    bounded(delay.cycles),
                    missing.chain(masked).chain(costs).collect(),
                )
            }
        };
        let is_in_bytes = matches!(budget.measure, Measure::Stack(_));
        let unit = if is_in_bytes { "byte" } else { unit };
        match worst {
            Some(worst) if worst <= limit => {}
            Some(worst) => fail(
                format!(
                    "{what} may be {}, which is {} over its budget of {}",
                    counted(worst, unit),
                    grouped(worst - limit),
                    grouped(limit)
                ),
                notes,
            ),
            None => fail(format!("{what} has a budget of {}, but no bound", counted(limit, unit)), notes),
        }
        Some(Verdict {
            spot: Spot::at(budget.place, self.sources),
            text: budget.text.clone(),
            is_in_bytes,
            limit,
            worst,
            ok: worst.is_some_and(|worst| worst <= limit),
        })
    }

    fn hints(&self, bound: &Bound, matters: impl Fn(ObstacleKind) -> bool) -> Vec<(Place, String)> {
        let hint = |obstacle: &Obstacle| {
            let remedy =
                obstacle.fact.as_ref().map_or(String::new(), |fact| format!("; the fact `{fact}` would bound it"));
            (obstacle.spot.place, format!("{}{remedy}", obstacle.message))
        };
        bound.unbounded.iter().filter(|obstacle| matters(obstacle.kind)).map(hint).collect()
    }

    /// What has no bound, or else the costliest lines of the worst path, in the order of the source.
    fn explain(&self, bound: &Bound, matters: impl Fn(ObstacleKind) -> bool) -> Vec<(Place, String)> {
        if bound.max_cycles.is_none() {
            return self.hints(bound, matters);
        }
        let mut steps: Vec<&Step> = bound.worst_path.iter().filter(|step| step.cycles != 0).collect();
        steps.sort_by_key(|step| std::cmp::Reverse(step.cycles));
        steps.truncate(LINES_SHOWN);
        steps.sort_by_key(|step| (step.is_library, step.spot.place));
        let note = |step: &Step| {
            let cycles = counted(step.cycles, &self.analysis.machine.chip.timing().unit);
            if step.is_library {
                return (Place::default(), format!("the worst path spends {cycles} in `{}`", step.function));
            }
            let indent = self
                .sources
                .line(step.spot.place.file, step.spot.line)
                .iter()
                .take_while(|byte| byte.is_ascii_whitespace())
                .count();
            (
                Place { column: indent as u32 + 1, ..step.spot.place },
                format!("the worst path spends {cycles} here, in {}", counted(step.count, "run")),
            )
        };
        steps.into_iter().map(note).collect()
    }

    /// The chain of calls in the image that takes the most stack, from a function or from reset.
    fn deepest_calls(&self, id: Option<FunctionId>) -> Vec<Frame> {
        let (machine, functions) = (self.analysis.machine, &self.analysis.model.program.functions);
        let (routines, certificate) = (&machine.routines, &machine.image.certificate);
        // Outlined code lies within the extent of some other function.
        let starting =
            |address: u32| certificate.function_at(address).filter(|function| function.code.start == address);
        let owner = |address: u32| starting(address).map(|function| function.id);
        let handler = id.and_then(|id| self.analysis.model.program.roots.handler(id));
        let at_vector =
            routines.handlers.iter().find(|(vector, _)| handler.is_some_and(|own| own.vectors.contains(vector)));
        let called =
            || routines.all.iter().find(|(_, routine)| owner(routine.entry.0) == id).map(|(routine, _)| routine);
        let mut next =
            if id.is_some() { at_vector.map(|&(_, routine)| routine).or_else(called) } else { Some(routines.reset) };
        let (mut frames, mut seen): (Vec<Frame>, _) = (Vec::new(), BTreeSet::new());
        while let Some(current) = next.take().filter(|&routine| seen.insert(routine)) {
            let routine = &routines.all[current];
            let below = |&(_, callee, held): &(u32, _, Depth)| total(held + routines.all[callee].deepest);
            let call = routine.calls().max_by_key(below).filter(|call| below(call) >= total(routine.own));
            let function = if frames.is_empty() { id } else { owner(routine.entry.0) };
            let source = function.filter(|&id| functions.contains(id));
            let nameless =
                if machine.image.addresses.foreign.holds(routine.entry.0) { "assembly" } else { "outlined code" };
            let known = || starting(routine.entry.0).map_or(nameless.into(), |function| function.name.clone());
            let name =
                if current == routines.reset { "main".into() } else { source.map_or_else(known, |id| self.name(id)) };
            let place = call
                .and_then(|(address, ..)| Some(certificate.notes.get(&address)?.place))
                .or(source.map(|id| functions[id].place));
            // A frame starts with its own return address.
            let pushed = total(machine.return_address());
            let bytes = call.map_or(total(routine.own), |(.., held)| total(held).saturating_sub(pushed));
            let bytes = if current == routines.reset { bytes } else { bytes + pushed };
            frames.push(Frame { function: name, spot: Spot::at(place.unwrap_or_default(), self.sources), bytes });
            next = call.map(|(_, callee, _)| callee);
        }
        frames
    }

    /// Of a function, or of the program with its handlers.
    fn deepest_stack(&self, id: Option<FunctionId>, schedule: &Schedule) -> Vec<Frame> {
        let handlers = schedule.deepest_chain.iter().filter(|_| id.is_none()).copied().map(Some);
        [id].into_iter().chain(handlers).flat_map(|id| self.deepest_calls(id)).collect()
    }
}

/// For two functions of one name: the slower, with the other's extremes.
fn widest(one: Bound, other: Bound) -> Bound {
    let deeper = |left: Option<u32>, right: Option<u32>| Some(left?.max(right?));
    Bound {
        min_cycles: one.min_cycles.into_iter().chain(other.min_cycles).min(),
        stack_bytes: deeper(one.stack_bytes, other.stack_bytes),
        external_stack_bytes: deeper(one.external_stack_bytes, other.external_stack_bytes),
        formula: None,
        ..if one.max_cycles.unwrap_or(UNBOUNDED) >= other.max_cycles.unwrap_or(UNBOUNDED) { one } else { other }
    }
}
