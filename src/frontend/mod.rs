//! The front end: from C files to one Clight program.
//!
//! Each file is preprocessed, then parsed and checked in one pass. The linker finds what `main` reaches and adds the
//! library files that this needs. Elaboration turns what is reached into Clight.

mod arithmetic;
mod assembly;
mod checker;
mod describe;
mod diagnostics;
mod elaborate;
mod extensions;
mod files;
mod handlers;
mod interrupts;
mod lexer;
mod limits;
mod link;
mod literals;
mod names;
mod parser;
mod preprocessor;
pub mod programs;
mod report;
mod request;
mod sections;
mod sources;
mod symbols;
mod target;
#[cfg(test)]
mod tests;
mod timed;
mod tree;
mod types;
mod unit;
mod warnings;

use takt_semantics::chip::Chip;
use takt_semantics::clight;

use self::checker::Checker;
pub use self::describe::{
    DescriptionId, Descriptions, LocalDescription, MemberDescription, NumberKind, SymbolDescription, TypeDescription,
};
pub use self::diagnostics::{Diagnostic, Note, Severity};
pub(crate) use self::elaborate::build;
use self::parser::Reader;
use self::preprocessor::Environment;
use self::report::{Checked, Report};
pub use self::request::{Dialect, LinkSettings, MemoryModel, Request, SourceKind, StoredFile, StoredFiles};
pub use self::sources::{Pragma, Sources};
pub use self::unit::{Compiled as CompiledUnit, Unit, compile_unit};
pub use self::warnings::is_warning_flag;
use crate::guard;

pub struct Compiled {
    /// `None` if any diagnostic is an error.
    pub program: Option<clight::Program>,
    pub descriptions: Descriptions,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Preprocessed {
    /// `None` if any diagnostic is an error.
    pub text: Option<Vec<u8>>,
    /// The directives that would define the macros in force at the end.
    pub macros: Vec<u8>,
    /// The user's files that were read.
    pub files: StoredFiles,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// How many bytes the token that starts `text` has.
pub(crate) fn token_length(text: &[u8]) -> usize {
    lexer::scan(text).1
}

pub fn compile(request: &Request, chip: &Chip) -> Compiled {
    let (made, sources, diagnostics) = run(request, chip, |environment, report| {
        let (mut reader, mut checker) = (Reader::new(environment), Checker::new(chip.family, report));
        for object in &request.objects {
            // A stored object had its warnings when it was compiled.
            let silenced = object.stored.is_complete.then(|| checker.report.silence());
            read_files(object, &mut reader, &mut checker)?;
            silenced.into_iter().for_each(|warnings| checker.report.resume(warnings));
        }
        read_files(request, &mut reader, &mut checker)?;
        checker.report.without_errors()?;
        let linked = link::link(&mut reader, &mut checker, chip, &request.link)?;
        let (mut program, descriptions, placed) = elaborate::program(&linked, &mut checker, request.keeps_locals);
        checker.report.without_errors()?;
        let (tears, disturbed) = interrupts::resolve(&mut program, &placed, chip);
        if request.link.omits_start_files {
            program.roots.unhandled.clear();
        }
        handlers::report_tears(checker.report, &program, tears, chip);
        timed::check(&mut program, &disturbed, checker.report);
        Ok((program, descriptions))
    });
    let (program, descriptions) = made.unzip();
    Compiled { program, descriptions: descriptions.unwrap_or_default(), sources, diagnostics }
}

/// Adds the declarations of a request's own files to the checker's symbols.
fn read_files(request: &Request, reader: &mut Reader, checker: &mut Checker<'_>) -> Checked<()> {
    reader.environment.adopt(request, checker.report)?;
    for path in &request.files {
        match request.kind_of(path) {
            SourceKind::C => {
                reader.environment.areas = request.areas.clone();
                let tokens = reader.environment.user_unit(path, checker.report)?;
                let areas = Some(std::mem::take(&mut reader.environment.areas)).filter(|it| *it != Default::default());
                let defined = checker.symbols.iter().filter(|(_, symbol)| symbol.definition.is_some());
                let earlier = areas.as_ref().map(|_| defined.map(|(id, _)| id).collect());
                reader.read(tokens, request.dialect, checker)?;
                if let Some((areas, earlier)) = areas.zip(earlier) {
                    sections::assign_areas(checker, &earlier, &areas);
                }
            }
            kind => assembly::read_file(path, kind, &mut reader.environment, checker)?,
        }
    }
    Ok(())
}

/// The text of each file after preprocessing, one after the other.
pub fn preprocess(request: &Request, chip: &Chip) -> Preprocessed {
    let (made, sources, diagnostics) = run(request, chip, |mut environment, report| {
        let mut text = Vec::new();
        environment.adopt(request, report)?;
        for path in &request.files {
            let read = if request.kind_of(path) == SourceKind::C {
                Environment::user_unit
            } else {
                Environment::assembly_unit
            };
            preprocessor::print(&read(&mut environment, path, report)?, report, &mut text)?;
        }
        Ok((text, environment.last_macros(report), environment.files_read()))
    });
    let (text, macros, files) = made.map_or_else(Default::default, |(text, macros, files)| (Some(text), macros, files));
    Preprocessed { text, macros, files, sources, diagnostics }
}

/// Runs `work` on a deep stack, so that the limits hold whatever thread calls.
fn run<T: Send>(
    request: &Request,
    chip: &Chip,
    work: impl FnOnce(Environment, &mut Report) -> Checked<T> + Send,
) -> (Option<T>, Sources, Vec<Diagnostic>) {
    guard::with_deep_stack(|| {
        let mut report = Report::new(&request.warnings);
        let result = Environment::new(chip, &mut report).and_then(|environment| work(environment, &mut report));
        (report.without_errors().and(result).ok(), report.sources, report.diagnostics)
    })
}
