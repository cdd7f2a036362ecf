//! The front end: from C files to one Clight program.
//!
//! Each file is preprocessed, then parsed and checked in one pass. The linker finds what `main` reaches and adds the
//! library files that this needs. Elaboration turns what is reached into Clight.

mod arithmetic;
mod checker;
mod diagnostics;
mod elaborate;
mod extensions;
mod files;
mod lexer;
mod limits;
mod link;
mod literals;
mod names;
mod parser;
mod preprocessor;
mod report;
mod sources;
mod symbols;
mod target;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod warnings;

use std::path::PathBuf;
use std::{panic, thread};

use takt_semantics::chip::Chip;
use takt_semantics::clight;

use self::checker::Checker;
pub use self::diagnostics::{Diagnostic, Note, Severity};
use self::files::Address;
use self::parser::Reader;
use self::preprocessor::Environment;
use self::report::{Checked, Report};
pub use self::sources::Sources;

/// The files of one program, and the flags that affect how they are read.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub files: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`
    pub definitions: Vec<String>,
    pub undefinitions: Vec<String>,
    /// The text after each `-W`, in order: `all`, `error`, `no-overflow`, `error=format`.
    pub warnings: Vec<String>,
}

pub struct Compiled {
    /// `None` if any diagnostic is an error.
    pub program: Option<clight::Program>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Preprocessed {
    /// `None` if any diagnostic is an error.
    pub text: Option<Vec<u8>>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// How many bytes the token that starts `text` has.
pub(crate) fn token_length(text: &[u8]) -> usize {
    lexer::scan(text).1
}

pub fn compile(request: &Request, chip: &Chip) -> Compiled {
    let (program, sources, diagnostics) = run(request, chip, |environment, report| {
        let (mut reader, mut checker) = (Reader::new(environment), Checker::new(chip.family, report));
        for path in &request.files {
            let tokens = reader.environment.user_unit(&Address::Disk(path.clone()), checker.report)?;
            reader.read(tokens, &mut checker)?;
        }
        checker.report.without_errors()?;
        let linked = link::link(&mut reader, &mut checker, chip)?;
        Ok(elaborate::program(&linked, &mut checker))
    });
    Compiled { program, sources, diagnostics }
}

/// The text of each file after preprocessing, one after the other.
pub fn preprocess(request: &Request, chip: &Chip) -> Preprocessed {
    let (text, sources, diagnostics) = run(request, chip, |mut environment, report| {
        let mut text = Vec::new();
        for path in &request.files {
            preprocessor::print(&environment.user_unit(&Address::Disk(path.clone()), report)?, report, &mut text)?;
        }
        Ok(text)
    });
    Preprocessed { text, sources, diagnostics }
}

/// Runs `work` on a stack of its own, so that the limits hold whatever thread calls.
fn run<T: Send>(
    request: &Request,
    chip: &Chip,
    work: impl FnOnce(Environment, &mut Report) -> Checked<T> + Send,
) -> (Option<T>, Sources, Vec<Diagnostic>) {
    let whole = || {
        let mut report = Report::new(&request.warnings);
        let result =
            Environment::new(request, chip, &mut report).and_then(|environment| work(environment, &mut report));
        (report.without_errors().and(result).ok(), report.sources, report.diagnostics)
    };
    thread::scope(|scope| match thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, whole) {
        Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(error) => {
            let mut report = Report::default();
            report.error(None, format!("cannot start the front end's thread: {error}"));
            (None, report.sources, report.diagnostics)
        }
    })
}
