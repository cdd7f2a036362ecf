//! From RTL to the image: what the two targets share.

mod allocate;
mod assemble;
pub mod assembly;
pub mod calls;
mod clean_up;
mod divisions;
mod fixed;
mod foreign;
pub mod handlers;
mod helpers;
pub mod layout;
mod linearise;
pub mod liveness;
mod near;
pub mod outline;
pub mod positions;
#[cfg(test)]
pub mod proof;
mod relax;
pub mod select;
pub mod shape;
pub mod statements;
mod target;

pub use allocate::allocate;
pub use assemble::assemble;
pub use clean_up::clean_up;
pub use linearise::{cycles, linearise};
pub use select::select;
use takt_semantics::chip::Family;
use takt_semantics::{asm, ertl, ltl, rtl};
pub use target::{Allocate, Code, Emit, Registers, Select, Signature, Target};

use crate::optimise::frames;
use crate::options::{Level, Options};
use crate::pass::Pass;

pub fn target(family: Family) -> &'static dyn Target {
    match family {
        Family::Avr => &crate::avr::Avr,

        Family::Mcs51 => &crate::mcs51::Mcs51,
    }
}

pub fn rtl_passes(options: &Options) -> Vec<Pass<rtl::Program>> {
    let separate = || {
        (options.chip.family == Family::Mcs51)
            .then_some(Pass { name: "separate-contexts", run: handlers::separate::run })
    };
    let mut passes: Vec<_> = separate().into_iter().chain([Pass { name: "static-frames", run: frames::run }]).collect();
    passes.extend(target(options.chip.family).rtl_passes(options));
    if options.level == Level::Size {
        passes.push(Pass { name: "share-divisions", run: divisions::run });
    }
    passes.push(Pass { name: "helpers", run: helpers::run });
    passes.extend(separate());
    passes
}

pub fn ertl_passes(options: &Options) -> Vec<Pass<ertl::Program>> {
    let mut passes = vec![Pass { name: "clean-ertl", run: clean_up }];
    passes.extend(target(options.chip.family).ertl_passes(options));
    passes
}

pub fn ltl_passes(options: &Options) -> Vec<Pass<ltl::Program>> {
    let mut passes = Vec::from_iter(target(options.chip.family).after_allocation());
    passes.push(Pass { name: "clean-ltl", run: clean_up });
    passes.extend(target(options.chip.family).ltl_passes(options));
    if options.level == Level::Size {
        passes.push(Pass { name: "merge-ends", run: linearise::merge::run });
    }
    if options.level != Level::Plain {
        passes.push(Pass { name: "duplicate-tails", run: linearise::duplicate::run });
    }
    passes.push(Pass { name: "layout", run: layout::run });
    passes
}

pub fn asm_passes(options: &Options) -> Vec<Pass<asm::Program>> {
    let mut passes = target(options.chip.family).asm_passes(options);
    passes.push(Pass { name: "vector-table", run: handlers::vectors::run });
    if options.chip.features.pc_bytes == 3 || options.chip.features.wide_data {
        passes.push(Pass { name: "far-code", run: crate::avr::far_code::run });
    }
    passes.push(Pass { name: "relax", run: near::relax });
    if options.level == Level::Size {
        passes.push(Pass { name: "share-jumps", run: outline::relays::run });
    }
    passes
}
