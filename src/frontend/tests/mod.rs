//! Tests of the front end alone. The programs in `corpus/language` test it with the rest of the compiler.

mod diagnostics;
mod limits;
mod mutation;
mod saved_files;
mod translation;

use std::fs;
use std::path::{Path, PathBuf};

use takt_semantics::chip::Chip;
use takt_semantics::clight::Program;
use takt_semantics::trace::Stage;
use tempfile::TempDir;

use super::{Compiled, Request, compile};

const AVR: &str = "atmega328p";
const MCS51: &str = "8052";

/// Files in a scratch folder. Those that end in `.c` are compiled.
struct Project {
    folder: TempDir,
    request: Request,
    chip: Chip,
}

impl Project {
    fn new(chip: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let (folder, mut request) = (TempDir::new().unwrap(), Request::default());
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            if name.ends_with(".c") {
                request.files.push(path);
            }
        }
        Self { folder, request, chip: Chip::named(chip).unwrap() }
    }

    fn of(chip: &str, text: impl AsRef<[u8]>) -> Self {
        Self::new(chip, &[("main.c", text)])
    }

    fn with_warnings(mut self, flags: &[&str]) -> Self {
        self.request.warnings = flags.iter().map(|&flag| flag.into()).collect();
        self
    }

    /// Whatever the input, the result is a well-formed program or an error, and every diagnostic can be shown.
    fn compile(&self) -> (Compiled, String) {
        let compiled = compile(&self.request, &self.chip);
        let shown: String = compiled.diagnostics.iter().map(|each| each.render(&compiled.sources, false)).collect();
        let has_error = compiled.diagnostics.iter().any(|each| each.severity == super::Severity::Error);
        assert_eq!(compiled.program.is_none(), has_error, "{shown}");
        if let Some(program) = &compiled.program {
            assert_eq!(program.check(&self.chip), Ok(()));
        }
        (compiled, self.without_folder(&shown))
    }

    fn without_folder(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.folder.path().display()), "")
    }

    /// The program, which must have compiled in silence.
    fn program(&self) -> Program {
        let (compiled, shown) = self.compile();
        assert_eq!(shown, "");
        compiled.program.unwrap()
    }

    /// A line for each diagnostic, and an indented one for its help and each note.
    fn summary(&self) -> String {
        let (compiled, _) = self.compile();
        let at = |place: takt_semantics::source::Place| match place.is_known() {
            true => format!("{}:{}:{}: ", compiled.sources.name(place.file), place.line, place.column),
            false => String::new(),
        };
        let mut text = String::new();
        for each in &compiled.diagnostics {
            text += &format!("{}{:?}: {}\n", at(each.place), each.severity, each.message);
            text.extend(each.help.iter().map(|help| format!("    {help}\n")));
            text.extend(each.notes.iter().map(|note| format!("    {}{}\n", at(note.place), note.message)));
        }
        self.without_folder(&text).replace("main.c:", "")
    }
}

/// The C files in some folders of the corpus, in order.
fn corpus(folders: &[&str]) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let entries = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}
