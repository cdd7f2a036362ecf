//! Errors and warnings as the user sees them.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use takt_semantics::source::Place;

use super::sources::Sources;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A remark on a diagnostic, with a place of its own or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub message: String,
    pub place: Place,
    /// How many bytes are underlined.
    pub length: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub place: Place,
    /// How many bytes are underlined.
    pub length: u32,
    /// The name of the warning, as it follows `-W`.
    pub flag: Option<&'static str>,
    pub help: Option<String>,
    pub notes: Vec<Note>,
}

impl Diagnostic {
    /// For a stage that knows only a place. It underlines the word there.
    pub fn at_place(severity: Severity, place: Place, message: String, sources: &Sources) -> Self {
        let line = if place.is_known() { sources.line(place.file, place.line) } else { &[] };
        let rest = line.iter().skip(place.column.saturating_sub(1) as usize);
        let length = rest.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count() as u32;
        Self { severity, message, place, length, flag: None, help: None, notes: Vec::new() }
    }

    /// The message with its source lines. It ends in a newline.
    pub fn render(&self, sources: &Sources, coloured: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = match self.flag {
            Some(flag) => format!("{} [-W{flag}]", self.message),
            None => self.message.clone(),
        };
        let (placed, unplaced): (Vec<&Note>, Vec<&Note>) = self.notes.iter().partition(|note| note.place.is_known());
        let first = Group::with_title(level.primary_title(title))
            .elements(snippet(sources, self.place, self.length))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)))
            .elements(unplaced.iter().map(|note| Level::NOTE.message(&note.message)));
        let mut groups = vec![first];
        groups.extend(placed.iter().map(|note| {
            let title = Level::NOTE.primary_title(&note.message);
            Group::with_title(title).elements(snippet(sources, note.place, note.length))
        }));
        let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&groups) + "\n"
    }
}

fn snippet(sources: &Sources, place: Place, length: u32) -> Option<Snippet<'_, Annotation<'_>>> {
    /// Of a longer line only the part around the place is shown.
    const CONTEXT_BYTES: usize = 500;
    if !place.is_known() {
        return None;
    }
    let line = sources.line(place.file, place.line);
    let start = (place.column.saturating_sub(1) as usize).min(line.len());
    let line = &line[..line.len().min(start + CONTEXT_BYTES)];
    let end = (start + length.max(1) as usize).min(line.len());
    let parts = [&line[start.saturating_sub(CONTEXT_BYTES)..start], &line[start..end], &line[end..]];
    let [before, marked, after] = parts.map(String::from_utf8_lossy);
    let marked = if marked.is_empty() { " ".into() } else { marked };
    let annotation = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let snippet = Snippet::source(format!("{before}{marked}{after}"));
    Some(snippet.line_start(place.line as usize).path(sources.name(place.file)).annotation(annotation))
}
