//! Runs the static validators over the stages of the back end, and blames the first pass that fails one.

use std::any::Any;
use std::ops::Range;

use rayon::prelude::*;
use takt_semantics::chip::Chip;
use takt_semantics::data::{Addresses, Globals, Location};
use takt_semantics::image::Image;
use takt_semantics::isa::Instruction;
use takt_semantics::trace::Malformed;
use takt_semantics::validators::{
    Subject, World, check_encoding, check_equivalent, check_labelling, check_placement, check_rtl_placement,
};
use takt_semantics::{asm, clight, ertl, ltl};

use crate::guard;
use crate::options::Options;
use crate::pass::Refusal;
use crate::pipeline::LABELLING;
use crate::pipeline::failure::Failure;
use crate::pipeline::stages::{Language, Program, Snapshot};

/// The languages whose stages must be kept, since they are validated at the image's addresses.
pub const LANGUAGES: Range<Language> = Language::Ertl..Language::Image;

/// What needs no image.
pub fn validate_at_once(program: &dyn Any, chip: &Chip) -> Result<(), Malformed> {
    program.downcast_ref().map_or(Ok(()), |program| check_rtl_placement(program, chip))
}

/// `labelled` is `None` if the build ended before labelling.
pub fn validate_labelling(source: &clight::Program, labelled: Option<&clight::Program>) -> Result<(), Failure> {
    let checked = labelled.map_or(Ok(()), |labelled| check_labelling(source, labelled));
    checked.map_err(|objection| Failure::of(LABELLING, Refusal::Internal(objection)))
}

/// A stage that differs from the one before it.
struct Step<'a> {
    name: &'a str,
    program: &'a dyn Program,
}

/// Without an image, as after a later pass has failed, this still finds an earlier pass that caused the failure.
/// Unless `checks_each_pass`, passes are checked several at a time, and singly only if that finds no proof.
pub fn validate_back_end(
    stages: &[Snapshot],
    image: Option<&Image>,
    options: &Options,
    checks_each_pass: bool,
) -> Result<(), Failure> {
    let chip = &options.chip;
    let _span = tracing::info_span!("check", name = "validators").entered();
    let kept = stages.iter().filter(|stage| stage.is_changed && stage.is_sound);
    let steps: Vec<Step<'_>> = kept
        .filter(|stage| LANGUAGES.contains(&stage.language))
        .filter_map(|stage| Some(Step { name: &stage.name, program: stage.program.as_deref()? }))
        .collect();
    let Some(last) = steps.last() else { return Ok(()) };
    // Every stage is checked at the final addresses, so a pass that moves an object must be found first.
    steps.windows(2).try_for_each(|pair| pair[1].keeps_addresses_of(&pair[0]))?;
    let addresses = image.map_or_else(|| invent_addresses(last), |image| image.addresses.clone());
    let external_stack = last.globals().and_then(crate::mcs51::external_pointer);
    let world = World { chip, addresses: &addresses, external_stack };
    let source = steps.iter().rfind(|step| step.get::<asm::Program>().is_none()).unwrap_or(last);
    let all: Vec<&Step<'_>> = steps.iter().collect();
    if checks_each_pass || check_chain(&milestones(&steps), source, world).is_err() {
        check_chain(&all, source, world)?;
    }
    match last.get().zip(image) {
        Some((program, image)) => {
            check_encoding(program, image, chip).map_err(|objection| blame(Language::Image.name(), objection))
        }
        None => Ok(()),
    }
}

/// The first stage, the one that allocation makes, and the last. The set-up is made anew late, which would hide a
/// fault in it, so a stage that changes it is one too.
fn milestones<'s, 'a>(steps: &'s [Step<'a>]) -> Vec<&'s Step<'a>> {
    let allocated = steps.partition_point(|step| step.get::<ertl::Program>().is_some());
    let changes_setup =
        |index: usize| steps[index].setup().is_some_and(|setup| Some(setup) != steps[index - 1].setup());
    steps
        .iter()
        .enumerate()
        .filter(|&(index, _)| [0, allocated, steps.len() - 1].contains(&index) || changes_setup(index))
        .map(|(_, step)| step)
        .collect()
}

/// Holds each step against the one before it. `source` is the last that is not assembly.
fn check_chain<'a>(steps: &[&Step<'a>], source: &Step<'a>, world: World<'a>) -> Result<(), Failure> {
    let subjects: Vec<Result<Subject<'_>, Malformed>> =
        steps.par_iter().map(|step| guard::catch(|| step.subject(source, world)).flatten()).collect();
    // Assembly has no conventions, so each version of it is held against the last LTL of the chain.
    let last_graph = steps.iter().rposition(|step| step.get::<asm::Program>().is_none()).unwrap_or(0);
    let check = |index: usize| -> Result<(), Malformed> {
        let subject = subjects[index].as_ref().map_err(Malformed::clone)?;
        check_placement(subject, index + 1 == steps.len())?;
        match index.checked_sub(1).map(|previous| &subjects[previous.min(last_graph)]) {
            Some(Ok(before)) => check_equivalent(before, subject),
            _ => Ok(()),
        }
    };
    let objection = |index: usize| Some(blame(steps[index].name, guard::catch(|| check(index)).flatten().err()?));
    (0..steps.len()).into_par_iter().with_max_len(1).find_map_first(objection).map_or(Ok(()), Err)
}

fn blame(pass: &str, objection: Malformed) -> Failure {
    Failure::of(pass, Refusal::Internal(objection))
}

impl<'a> Step<'a> {
    fn get<P: Any>(&self) -> Option<&'a P> {
        (self.program as &dyn Any).downcast_ref()
    }

    fn subject(&self, source: &Self, world: World<'a>) -> Result<Subject<'a>, Malformed> {
        match (self.get(), self.get(), self.get().zip(source.get())) {
            (Some(program), ..) => Subject::of_ertl(program, world),
            (_, Some(program), _) => Subject::of_ltl(program, world),
            (.., Some((program, source))) => Subject::of_asm(program, source, world),
            _ => unreachable!("the steps are ERTL, LTL, and assembly after LTL"),
        }
    }

    fn keeps_addresses_of(&self, before: &Self) -> Result<(), Failure> {
        let Some((old, new)) = before.globals().zip(self.globals()) else { return Ok(()) };
        let mut placed = old.iter().filter(|(_, global)| global.address.is_some());
        match placed.find(|&(id, global)| new.get(id).is_some_and(|later| later.address != global.address)) {
            Some((_, global)) => Err(Failure::of(self.name, Refusal::internal(&global.name, "the object moved"))),
            None => Ok(()),
        }
    }

    fn setup(&self) -> Option<&'a [Instruction]> {
        let ertl = self.get::<ertl::Program>().map(|program| &program.setup[..]);
        ertl.or(self.get::<ltl::Program>().map(|program| &program.setup[..]))
    }

    fn globals(&self) -> Option<&'a Globals> {
        let ertl = self.get::<ertl::Program>().map(|program| &program.globals);
        let ltl = self.get::<ltl::Program>().map(|program| &program.globals);
        ertl.or(ltl).or(self.get::<asm::Program>().map(|program| &program.globals))
    }
}

/// An address for each object that has none yet, clear of those that have. The 8051's stack starts at an object of no
/// size, which goes above all that its pointer can reach.
fn invent_addresses(step: &Step<'_>) -> Addresses {
    const ABOVE_INTERNAL: u32 = 0x100;
    let mut addresses = Addresses::default();
    let globals = || step.globals().into_iter().flat_map(Globals::iter);
    let mut next =
        globals().filter_map(|(_, global)| Some(global.address? + global.size)).fold(ABOVE_INTERNAL, u32::max);
    for (id, global) in globals() {
        let address = global.address.or((global.size == 0).then_some(ABOVE_INTERNAL)).unwrap_or_else(|| {
            next = next.next_multiple_of(global.alignment) + global.size;
            next - global.size
        });
        addresses.globals[id] = Some(Location { space: global.space, address });
    }
    addresses
}
