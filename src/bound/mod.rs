//! Bounds on time and stack, for all inputs.
//!
//! The labelled source (`model`) is run on sets of values (`domain`, `execution`) while the image's cost automaton
//! reads its labels (`timers`). `search` repeats that to tighten the result, and `analysis` does so for the program, its
//! handlers and its functions. `regions` folds each function into a tree, which gives formulas. The stack and the
//! time with interrupts off come from the decoded image (`machine`, `stack`, `masking`).

mod analysis;
mod audit;
mod domain;
mod execution;
pub mod facts;
mod interrupts;
mod machine;
mod masking;
mod model;
mod regions;
pub mod report;
mod runs;
mod search;
mod stack;
mod timers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use takt_semantics::data::FunctionId;
use takt_semantics::source::Place;

use self::analysis::Analysis;
pub use self::analysis::Work;
pub use self::audit::{Audit, Breach};
use self::facts::{Facts, Measure, functions_named};
use self::machine::Machine;
use self::model::Model;
pub use self::report::Bounds;
use self::report::Reporter;
pub use self::runs::check_runs;
pub use self::stack::StackUse;
use crate::clock::Clock;
use crate::frontend::{Diagnostic, Severity};
use crate::guard;
use crate::pass::Refusal;
use crate::pipeline::Compilation;
use crate::pipeline::failure::Failure;

/// The name under which a fault of the analysis is reported.
pub const BOUNDING: &str = "bound";

/// What to bound, besides the program, its handlers, and whatever has a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted<'a> {
    NoMore,
    EveryFunction,
    /// The same, without the functions' worst paths. Along a chain of calls those grow as its square.
    Table,
    /// It becomes the subject of the report.
    Function(&'a str),
}

/// What to bound, and how hard to try. The default is that of `takt bound`.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub wanted: Wanted<'a>,
    pub work: Work,
}

impl Default for Query<'_> {
    fn default() -> Self {
        Self { wanted: Wanted::EveryFunction, work: Work::FULL }
    }
}

/// What the sources state. Its diagnostics say what is wrong with that.
pub fn facts(compilation: &Compilation) -> Facts {
    let clock = compilation.stimulus.hertz.map(|hertz| Clock { hertz });
    let Compilation { products, sources, options, .. } = compilation;
    let stated = |program: &Arc<_>| guard::with_deep_stack(|| Facts::of(program, sources, &options.chip, clock));
    products.labelled.as_ref().map(stated).unwrap_or_default()
}

/// The best and worst time and the worst stack, over all inputs. Fails with the errors that leave it nothing to report,
/// and with none if the build has failed.
///
/// ```
/// # use takt::{Chip, Level, Options, Plan, Request};
/// # let request = Request { files: vec!["corpus/examples/smooth.c".into()], ..Request::default() };
/// # let options = Options { chip: Chip::named("atmega328p").unwrap(), level: Level::Size };
/// let compilation = takt::compile(&request, &options, Plan::default());
/// let program = takt::bound(&compilation, takt::Query::default()).unwrap().subject;
///
/// let mut simulator = compilation.simulator().unwrap();
/// simulator.run(1_000_000).unwrap();
/// assert!((program.min_cycles.unwrap()..=program.max_cycles.unwrap()).contains(&simulator.cycles));
/// assert!(simulator.stack_bytes() <= program.stack_bytes.unwrap());
/// ```
pub fn bound(compilation: &Compilation, query: Query<'_>) -> Result<Bounds, Vec<Diagnostic>> {
    let facts = facts(compilation);
    let source = compilation.products.labelled.as_ref().ok_or(Vec::new())?;
    let subjects = match query.wanted {
        Wanted::Function(name) => Some(functions_named(source, &compilation.options.chip, name))
            .filter(|ids| !ids.is_empty())
            .ok_or_else(|| no_function(compilation, name))?,
        Wanted::NoMore | Wanted::EveryFunction | Wanted::Table => Vec::new(),
    };
    let Work(work) = query.work;
    let budgeted = facts
        .budgets
        .iter()
        .filter_map(|budget| if let Measure::Cycles(id) | Measure::Stack(id) = budget.measure { id } else { None });
    let mut functions: BTreeMap<FunctionId, Work> =
        budgeted.chain(subjects.iter().copied()).map(|id| (id, query.work)).collect();
    let mut bounds = analyse(compilation, &facts, [work, work / 4].map(Work), |analysis| {
        let others = source.functions.ids().filter(|&id| {
            matches!(query.wanted, Wanted::EveryFunction | Wanted::Table)
                && id != source.entry
                && analysis.is_reached(id)
        });
        let others: Vec<FunctionId> = others.collect();
        let is_brief = |id: &FunctionId| query.wanted == Wanted::Table && !functions.contains_key(id);
        let brief: BTreeSet<FunctionId> = others.iter().copied().filter(is_brief).collect();
        others.iter().for_each(|&id| _ = functions.entry(id).or_insert(Work(work / 8 / others.len() as u64)));
        Reporter { analysis, sources: &compilation.sources }.bounds(&subjects, &functions, &brief)
    })?;
    bounds.diagnostics.splice(..0, facts.diagnostics);
    Ok(bounds)
}

/// The region tree of each function, as text.
pub fn regions(compilation: &Compilation) -> Result<String, Vec<Diagnostic>> {
    analyse(compilation, &facts(compilation), [Work(Work::FULL.0 / 8); 2], regions::print)
}

/// What `validate` holds a run against.
pub fn audit(compilation: &Compilation) -> Result<Audit<'_>, Vec<Diagnostic>> {
    analyse(compilation, &facts(compilation), [Work::GLANCE; 2], |analysis| Audit::new(analysis, &compilation.sources))
}

/// What is wrong, once a run has been held against the audit. Faulty facts, or a failed analysis, are a breach too.
pub fn breach(
    compilation: &Compilation,
    audit: &Result<Audit<'_>, Vec<Diagnostic>>,
    max_cycles: u64,
) -> Option<Breach> {
    match audit {
        Ok(audit) => audit.breach().cloned().or_else(|| runs::check_intervals(compilation, audit.facts(), max_cycles)),
        Err(errors) => {
            let Diagnostic { place, message, .. } = errors.iter().find(|error| error.severity == Severity::Error)?;
            Some(Breach { place: *place, reason: message.clone(), fact: Some(*place).filter(|place| place.is_known()) })
        }
    }
}

/// `work` is for the program, and for its handlers.
fn analyse<T: Send>(
    compilation: &Compilation,
    facts: &Facts,
    work: [Work; 2],
    use_it: impl FnOnce(&Analysis<'_>) -> T + Send,
) -> Result<T, Vec<Diagnostic>> {
    with_model(compilation, facts, |model, machine| use_it(&Analysis::new(model, machine, facts, work[0], work[1])))
}

fn with_model<T: Send>(
    compilation: &Compilation,
    facts: &Facts,
    use_it: impl FnOnce(&Model, &Machine<'_>) -> T + Send,
) -> Result<T, Vec<Diagnostic>> {
    let Compilation { options, sources, products, .. } = compilation;
    let (image, source) = compilation.image().zip(products.labelled.as_ref()).ok_or(Vec::new())?;
    if facts.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        return Err(facts.diagnostics.clone());
    }
    let Some(automaton) = &products.automaton else {
        let message = "there are no bounds, since the cycles of some assembly are not known".into();
        return Err(vec![Diagnostic::at_place(Severity::Error, Place::default(), message, sources)]);
    };
    let result = guard::with_deep_stack(|| {
        let _span = tracing::info_span!("pass", name = BOUNDING).entered();
        let whole = || {
            let model = Model::new(source, image, options, facts)?;
            let machine = Machine::new(&options.chip, image, automaton, &model.program);
            Ok(use_it(&model, &machine))
        };
        guard::catch(whole).map_err(Refusal::Internal).flatten()
    });
    result.map_err(|refusal| Failure::of(BOUNDING, refusal).diagnostic(sources).into_iter().collect())
}

fn no_function(compilation: &Compilation, name: &str) -> Vec<Diagnostic> {
    let functions = compilation.products.labelled.iter().flat_map(|program| program.functions.values());
    let nearest = functions.map(|function| (strsim::osa_distance(name, &function.name), &function.name)).min();
    let help = nearest
        .filter(|&(distance, _)| distance <= name.len() / 3)
        .map(|(_, other)| format!("did you mean `{other}`?"));
    let message = format!("the program uses no function `{name}`");
    vec![Diagnostic { help, ..Diagnostic::at_place(Severity::Error, Place::default(), message, &compilation.sources) }]
}
