//! The passes, in order, from C to an image with its costs.

mod checks;
mod delays;
pub mod failure;
mod fitting;
pub mod stages;

use std::any::Any;
use std::sync::Arc;

use takt_semantics::clight;
use takt_semantics::costs::{self, Automaton};
use takt_semantics::image::Image;
use takt_semantics::source::Place;
use takt_semantics::stimulus::Stimulus;

use self::failure::Failure;
use self::stages::{Ir, Language, Snapshot, StageName, Stages};
use crate::assembler::fragment;
use crate::frontend::{self, Descriptions, Diagnostic, LinkSettings, Request, Severity, Sources};
use crate::options::{Level, Options};
use crate::pass::{Pass, Refusal};
use crate::rules::Area;
use crate::timed::{self, Verdict};
use crate::{avr, backend, clight_passes, from_clight, guard, mcs51, optimise};

/// The pass whose output is the reference for traces and costs.
pub const LABELLING: &str = "label";
/// The name under which the cost checker is timed and blamed.
pub const COSTING: &str = "costs";

/// Every area of the compiler that has rules.
pub const RULE_AREAS: &[&Area] =
    &[&optimise::Rule::AREA, &avr::rules::Rule::AREA, &mcs51::SelectionRule::AREA, &mcs51::PeepholeRule::AREA];

fn run_passes(build: &mut Build<'_>, source: &clight::Program) -> Result<(), Halt> {
    let options = build.options;
    build
        .start(source)?
        .each(clight_passes::PASSES)?
        .then(|program, options| Ok(from_clight::translate(program, options)))?
        .each(&optimise::passes(options))?
        .each(&backend::rtl_passes(options))?
        .each(timed::passes(source))?
        .then(backend::select)?
        .each(&backend::ertl_passes(options))?
        .then(backend::allocate)?
        .each(&backend::ltl_passes(options))?
        .then(backend::linearise)?
        .each(&backend::asm_passes(options))?
        .then(backend::assemble)?
        .finish()
}

/// Changes what a pass has made, before it is checked. It is given the stage's name and its program, or
/// [`COSTING`] and the automaton. Tests plant faults with it.
pub type Tamper<'a> = &'a (dyn Fn(&str, &mut dyn Any) + Sync);

/// How far to compile, and what to keep.
#[derive(Clone, Copy, Default)]
pub struct Plan<'a> {
    /// Keeps the program after every pass, as validation needs.
    pub keep_stages: bool,
    /// Runs no pass after this stage.
    pub until: Option<&'a StageName>,
    #[doc(hidden)]
    pub tamper: Option<Tamper<'a>>,
}

impl Plan<'_> {
    /// What [`validate`](crate::validate()) needs.
    pub fn keeping_stages() -> Self {
        Self { keep_stages: true, ..Self::default() }
    }

    /// What the hook does counts as the pass's own work.
    fn tamper_with(&self, name: &str, product: &mut dyn Any) -> Result<(), Failure> {
        let Some(tamper) = self.tamper else { return Ok(()) };
        guard::catch(|| tamper(name, product)).map_err(|fault| Failure::of(name, Refusal::Internal(fault)))
    }
}

/// What the passes made. After a failure it holds what came before.
#[derive(Default)]
pub struct Products {
    pub stages: Stages,
    /// The source as Clight, just after labelling.
    pub labelled: Option<Arc<clight::Program>>,
    pub image: Option<Image>,
    pub automaton: Option<Automaton>,
    /// Where and why the user's assembly keeps the image from having an automaton.
    pub obscurity: Option<(Place, String)>,
}

/// A program that has been compiled, or refused.
pub struct Compilation {
    /// As used: they trade speed for size if the program did not fit at `Speed`.
    pub options: Options,
    pub sources: Sources,
    #[doc(hidden)]
    pub descriptions: Descriptions,
    /// Everything to tell the user but `failure`.
    pub diagnostics: Vec<Diagnostic>,
    #[doc(hidden)]
    pub products: Products,
    pub failure: Option<Failure>,
    /// What the world does to the chip when the program is run, validated or profiled. At first, nothing.
    pub stimulus: Stimulus,
}

/// Compiles a whole program. Every stage is checked, whatever the plan.
pub fn compile(request: &Request, options: &Options, plan: Plan<'_>) -> Compilation {
    let mut compilation = attempt(request, options, plan);
    let (Level::Speed, Some(Failure::TooLarge(excess))) = (options.level, compilation.failure.clone()) else {
        return compilation;
    };
    let labelled = compilation.products.labelled.as_deref();
    for retreat in guard::with_deep_stack(|| fitting::retreats(options, &excess, labelled)) {
        compilation = attempt(request, &retreat, plan);
        if !matches!(compilation.failure, Some(Failure::TooLarge(_))) {
            break;
        }
    }
    let note = fitting::note(&excess, &compilation.options);
    compilation.diagnostics.push(Diagnostic::at_place(Severity::Note, Place::default(), note, &compilation.sources));
    compilation
}

/// Where a function that no file defines is really called, the front end says more about it than selection can.
fn attempt(request: &Request, options: &Options, plan: Plan<'_>) -> Compilation {
    let linked = |defers_missing: bool| {
        let link = LinkSettings { is_for_size: options.level == Level::Size, defers_missing, ..request.link.clone() };
        compile_as_asked(&Request { link, ..request.clone() }, options, plan)
    };
    let compilation = linked(true);
    match &compilation.failure {
        Some(Failure::Unsupported { reason, .. }) if reason.ends_with(fragment::UNDEFINED) => linked(false),
        _ => compilation,
    }
}

fn compile_as_asked(request: &Request, options: &Options, plan: Plan<'_>) -> Compilation {
    guard::with_deep_stack(|| {
        let mut compilation = Compilation {
            options: options.clone(),
            sources: Sources::default(),
            descriptions: Descriptions::default(),
            diagnostics: Vec::new(),
            products: Products::default(),
            failure: None,
            stimulus: Stimulus::default(),
        };
        match timed(Language::Clight.name(), || Ok(frontend::compile(request, &options.chip))) {
            Ok(compiled) => {
                (compilation.sources, compilation.diagnostics) = (compiled.sources, compiled.diagnostics);
                compilation.descriptions = compiled.descriptions;
                match compiled.program {
                    Some(source) => {
                        compilation.compile_to_fit(&source, plan);
                        compilation.note_delays();
                    }
                    None => compilation.failure = Some(Failure::Source),
                }
            }
            Err(failure) => compilation.failure = Some(failure),
        }
        compilation
    })
}

impl Compilation {
    fn compile_to_fit(&mut self, source: &clight::Program, plan: Plan<'_>) {
        // A stage that is shown must have the delays of timed code, which are chosen from the image.
        let until = plan.until.filter(|_| !plan.keep_stages || timed::passes(source).is_empty());
        let mut build = Build { options: &self.options, plan: Plan { until, ..plan }, products: Products::default() };
        self.failure = match run_passes(&mut build, source) {
            Ok(()) | Err(Halt::Arrived) => None,
            Err(Halt::Failed(failure)) => Some(failure),
        };
        self.products = build.products;
        match timed::review(self) {
            Verdict::Retry(padding) => {
                self.options.padding = padding;
                return self.compile_to_fit(source, plan);
            }
            Verdict::Broken(breach) => self.failure = Some(Failure::Timing(breach.into())),
            Verdict::Holds => {}
        }
        if matches!(self.failure, None | Some(Failure::Internal { .. })) {
            let Products { stages, labelled, image, .. } = &self.products;
            let checked = checks::validate_labelling(source, labelled.as_deref())
                .and_then(|()| checks::validate_back_end(stages, image.as_ref(), &self.options, plan.keep_stages));
            self.failure = checked.err().or(self.failure.take());
        }
        if let Some((place, reason)) = &self.products.obscurity {
            let message = format!("this assembly makes the program's cost unknown: {reason}");
            self.diagnostics.push(Diagnostic::at_place(Severity::Warning, *place, message, &self.sources));
        }
        let Some(Failure::TooLarge(excess)) = &self.failure else { return };
        if let Some(bytes) = mcs51::more_spare_bytes(excess, &self.options) {
            self.options.spare_direct_bytes = bytes;
            self.compile_to_fit(source, plan);
        } else if excess.memory == "RAM"
            && self.options.level != Level::Speed
            && let Some(chip) = avr::mapped::with_mapping(&self.options.chip)
        {
            let message =
                format!("{excess}, so its constants stay in mapped flash, where the time of a load is a range");
            self.diagnostics.push(Diagnostic::at_place(Severity::Note, Place::default(), message, &self.sources));
            self.options.chip = chip;
            self.compile_to_fit(source, plan);
        }
    }

    fn note_delays(&mut self) {
        let Some((image, automaton)) = self.image().zip(self.products.automaton.as_ref()) else { return };
        let rounds = delays::rounds(automaton, &image.certificate.marks);
        for (place, round) in rounds {
            let message = round.describe(&self.options.chip.timing().unit);
            self.diagnostics.push(Diagnostic::at_place(Severity::Note, place, message, &self.sources));
        }
    }

    /// The image, if every check has passed.
    pub fn image(&self) -> Option<&Image> {
        self.products.image.as_ref().filter(|_| self.failure.is_none())
    }

    /// The diagnostics, then the failure.
    pub fn messages(&self) -> Vec<Diagnostic> {
        let failure = self.failure.as_ref().and_then(|failure| failure.diagnostic(&self.sources));
        self.diagnostics.iter().cloned().chain(failure).collect()
    }
}

impl Drop for Products {
    /// Dropping a syntax tree recurses as deeply as building it.
    fn drop(&mut self) {
        let trees = (std::mem::take(&mut self.stages), self.labelled.take());
        guard::with_deep_stack(|| drop(trees));
    }
}

/// Why no further pass runs.
enum Halt {
    /// At the stage that the plan asks for.
    Arrived,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

struct Build<'a> {
    options: &'a Options,
    plan: Plan<'a>,
    products: Products,
}

/// A program between two passes. Its type fixes which can come next.
struct Between<'b, 'a, P> {
    build: &'b mut Build<'a>,
    program: P,
    /// The copy that was kept last, if it is of this language.
    kept: Option<Arc<P>>,
}

impl<'a> Build<'a> {
    fn start(&mut self, source: &clight::Program) -> Result<Between<'_, 'a, clight::Program>, Halt> {
        self.translate(|| Ok(source.clone()))
    }

    fn translate<P: Ir>(&mut self, make: impl FnOnce() -> Result<P, Refusal>) -> Result<Between<'_, 'a, P>, Halt> {
        let name = self.name_next(P::LANGUAGE.name(), P::LANGUAGE)?;
        let program = timed(&name, make)?;
        Between { build: self, program, kept: None }.record(name)
    }

    /// The name of the next stage, unless the plan ends before it.
    fn name_next(&self, pass: &str, language: Language) -> Result<String, Halt> {
        let stages = &self.products.stages;
        if self.plan.until.zip(stages.last()).is_some_and(|(until, last)| until.ends_at(last, Some(language))) {
            return Err(Halt::Arrived);
        }
        Ok(stages.name_next(pass))
    }
}

impl<'b, 'a, P: Ir> Between<'b, 'a, P> {
    /// Runs passes within the language.
    fn each(mut self, passes: &[Pass<P>]) -> Result<Self, Halt> {
        for pass in passes {
            let name = self.build.name_next(pass.name, P::LANGUAGE)?;
            timed(&name, || (pass.run)(&mut self.program, self.build.options))?;
            self = self.record(name)?;
        }
        Ok(self)
    }

    /// Translates to the next language, which gives the stage its name.
    fn then<Q: Ir>(self, run: fn(&P, &Options) -> Result<Q, Refusal>) -> Result<Between<'b, 'a, Q>, Halt> {
        let options = self.build.options;
        self.build.translate(|| run(&self.program, options))
    }

    /// Every stage goes through here. It is kept before it is checked, so that a malformed one can be printed.
    fn record(mut self, name: String) -> Result<Self, Halt> {
        let Build { options, plan, products } = &mut *self.build;
        plan.tamper_with(&name, &mut self.program)?;
        let is_changed = !self.kept.as_ref().is_some_and(|kept| kept.is_same(&self.program));
        if is_changed && (plan.keep_stages || checks::LANGUAGES.contains(&P::LANGUAGE)) {
            self.kept = Some(Arc::new(self.program.clone()));
        }
        if name == LABELLING {
            products.labelled = (&self.program as &dyn Any).downcast_ref().cloned().map(Arc::new);
        }
        let chip = &options.chip;
        let checked = guard::catch(|| {
            let _span = tracing::info_span!("check", %name).entered();
            match is_changed {
                true => self.program.check(chip).and_then(|()| checks::validate_at_once(&self.program, chip)),
                false => Ok(()),
            }
        });
        let checked = checked.flatten().map_err(|malformed| Failure::of(&name, Refusal::Internal(malformed)));
        let program = self.kept.clone().map(|kept| kept as _);
        let is_sound = checked.is_ok();
        products.stages.push(Snapshot { name, language: P::LANGUAGE, program, is_changed, is_sound });
        checked?;
        Ok(self)
    }
}

impl Between<'_, '_, Image> {
    fn finish(self) -> Result<(), Halt> {
        let Build { options, plan, products } = self.build;
        let image = products.image.insert(self.program);
        let foreign = &image.addresses.foreign;
        products.obscurity = foreign.fragments().find_map(|fragment| fragment.obscurity.clone());
        if products.obscurity.is_some() {
            return Ok(());
        }
        let derived = timed(COSTING, || Ok(costs::derive(image, &options.chip)))?;
        let is_in =
            |address: u32, name: &str| image.certificate.function_at(address).map_or("start-up", |it| &it.name) == name;
        if let Err(fault) = &derived
            && let Some(place) = foreign.first_transfer(|address| is_in(address, &fault.function))
        {
            products.obscurity = Some((place, format!("the checker stops {}", fault.reason)));
            return Ok(());
        }
        let mut automaton = derived.map_err(|fault| Failure::of(COSTING, Refusal::Internal(fault)))?;
        plan.tamper_with(COSTING, &mut automaton)?;
        products.automaton = Some(automaton);
        Ok(())
    }
}

/// Runs a pass in a span of its own, and blames it for a panic or a refusal.
fn timed<T>(name: &str, run: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Failure> {
    let _span = tracing::info_span!("pass", %name).entered();
    guard::catch(run).map_err(Refusal::Internal).flatten().map_err(|refusal| Failure::of(name, refusal))
}
