//! Takt: an optimising C compiler for the 8051 and AVR that validates every pass and reports exact cycle costs.
//!
//! [`compile`] turns a [`Request`] into a [`Compilation`], and four functions take it from there:
//!
//! | Function | Gives |
//! |---|---|
//! | [`validate()`] | whether every stage has the source's trace, and the source's labels predict the image's cycles |
//! | [`cost`] | the cycles of each point of the source |
//! | [`bound()`] | the best and worst time and the worst stack, over all inputs |
//! | [`simulate()`] | the exit value, output and cycles of a run; it takes any compiler's image too |
//!
//! The items on this page are the whole interface. The hidden modules serve the `takt` command and the repository's
//! tests, and may change in any release.
//!
//! ```
//! use std::ops::ControlFlow;
//! use takt::{Chip, CostReport, Level, Options, Plan, Query, Request, Simulator};
//!
//! let request = Request { files: vec!["corpus/bench/crc_packets.c".into()], ..Request::default() };
//! let options = Options { chip: Chip::named("atmega328p").unwrap(), level: Level::Speed };
//! let compilation = takt::compile(&request, &options, Plan::keeping_stages());
//! let image = compilation.image().expect("`compilation.messages()` says why there is none");
//!
//! let run = takt::simulate(Simulator::certified(&options.chip, image), 1_000_000, |_output| ControlFlow::Continue(()));
//! assert_eq!(run.ending.exit(), Some(0));
//! let cycles = run.measures.unwrap().cycles;
//!
//! let validation = takt::validate(&compilation, 1_000_000);
//! assert!(validation.is_ok());
//! assert_eq!(validation.predicted_cycles, Some(cycles));
//!
//! let costs = CostReport::new(&compilation, Some(1_000_000)).unwrap().unwrap();
//! assert_eq!(costs.rows.iter().map(|row| row.usage.unwrap().total_cycles).sum::<u64>(), cycles);
//! ```

// What every layer uses. These go by their short paths.
mod basis;
#[doc(hidden)]
pub use basis::{clock, guard, options, rules, wording};
use basis::{padding, parallel, pass, peers, pieces};

// The passes, from source to image.
mod analysis;
#[doc(hidden)]
pub mod assembler;
mod avr;
mod backend;
mod clight_passes;
mod from_clight;
#[doc(hidden)]
pub mod frontend;
mod mcs51;
mod optimise;
#[doc(hidden)]
pub mod parts;
#[doc(hidden)]
pub mod pipeline;
mod timed;

// What is done with a compilation.
#[doc(hidden)]
pub mod bound;
#[doc(hidden)]
pub mod cost_report;
mod counting_c;
#[doc(hidden)]
pub mod fuzz;
#[doc(hidden)]
pub mod linking;
#[doc(hidden)]
pub mod outputs;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod running;
pub mod stimulus_file;
#[doc(hidden)]
pub mod validate;

mod interface;

#[doc(inline)]
pub use self::{
    bound::{Bounds, Query, Wanted, Work, bound, report::Bound},
    clock::Clock,
    cost_report::{CostReport, Row},
    frontend::{Diagnostic, Request, Severity, Sources},
    interface::{Options, compile, cost},
    options::Level,
    outputs::image_file::Format,
    pipeline::{Compilation, Plan},
    running::{Ending, Measures, Run, simulate},
    validate::{Validation, Verdict, interpret, validate},
};
#[doc(inline)]
pub use takt_semantics::{chip::Chip, image::Simulator, stimulus::Stimulus};
