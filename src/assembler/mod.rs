//! The assembler for the user's own code: GNU's syntax on AVR, and that of SDCC's sdas8051 on the 8051.
//!
//! It reads the text once. No instruction's size depends on its operands' values, so every label has its offset at
//! once, and what is not known yet stays a term. Instructions are matched against the syntax in the instruction
//! set's table (`instruction`).

mod directives;
mod expression;
pub mod fragment;
mod instruction;
mod macros;
mod sections;
mod survey;
mod symbols;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use takt_semantics::chip::{Chip, Family};
use takt_semantics::foreign::{SourceLine, Term};
use takt_semantics::source::Place;
use takt_semantics::trace::Stuck;

use self::macros::Reader;
pub use self::sections::{Contents, Section};
pub use self::survey::{Reached, reach};
use self::symbols::Symbols;
pub use self::text::{
    characters, ends_with_jump, first_reads_r7, is_whole_instruction, jumps_out, labels, mnemonic, statements, words,
};

/// After this many errors, the rest of the text is not read.
const MOST_ERRORS: usize = 20;

/// What an address counts from, before linking.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// By position in the unit.
    Section(usize),
    /// Something that the unit does not define.
    Name(Arc<str>),
}

/// One assembled text.
#[derive(Debug)]
pub struct Unit {
    /// The first is the one in which the text starts.
    pub sections: Vec<Section>,
    pub definitions: BTreeMap<Arc<str>, Definition>,
    /// The names that need not be defined anywhere, or that another definition may replace.
    pub weak: BTreeSet<Arc<str>>,
    /// Text that defines its macros and constants again.
    pub prelude: Vec<SourceLine>,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub value: Term<Leaf>,
    pub place: Place,
    pub is_global: bool,
    /// It comes from `.comm`, so other files may define it too.
    pub is_common: bool,
}

/// Reads the files that directives name.
pub trait Includer {
    fn lines(&mut self, name: &str, place: Place) -> Outcome<Vec<SourceLine>>;
    fn bytes(&mut self, name: &str, place: Place) -> Outcome<Bytes>;
}

/// For text that may name no file.
pub struct NoFiles;

impl Includer for NoFiles {
    fn lines(&mut self, _: &str, _: Place) -> Outcome<Vec<SourceLine>> {
        Err("`.include` works only outside functions".into())
    }

    fn bytes(&mut self, _: &str, _: Place) -> Outcome<Bytes> {
        Err("`.incbin` works only outside functions".into())
    }
}

pub fn assemble(lines: &[SourceLine], chip: &Chip, includer: &mut dyn Includer) -> Result<Unit, Vec<Stuck>> {
    let place = lines.first().map_or_else(Place::default, |line| line.place);
    let mut assembler = Assembler {
        chip,
        includer,
        reader: Reader::default(),
        symbols: Symbols::new(chip),
        sections: vec![Section::first(chip.family, place)],
        current: 0,
        earlier: Vec::new(),
        place,
    };
    assembler.push_text(lines);
    let mut errors = Vec::new();
    while errors.len() < MOST_ERRORS
        && let Some(line) = assembler.reader.next_line()
    {
        assembler.place = line.place;
        errors.extend(assembler.statement(&line.text).err().map(|reason| Stuck { place: assembler.place, reason }));
    }
    errors.extend(assembler.reader.unfinished());
    if errors.is_empty() { assembler.finish() } else { Err(errors) }
}

/// An error is a reason, for the current line.
type Outcome<T = ()> = Result<T, String>;

struct Assembler<'a> {
    chip: &'a Chip,
    includer: &'a mut dyn Includer,
    reader: Reader,
    symbols: Symbols,
    sections: Vec<Section>,
    current: usize,
    /// The sections that `.popsection` and `.previous` go back to.
    earlier: Vec<usize>,
    place: Place,
}

impl Assembler<'_> {
    fn is_gnu(&self) -> bool {
        self.chip.family == Family::Avr
    }

    /// statement: (label `:`)* (name `=` expression | word operands)?
    fn statement(&mut self, mut text: &str) -> Outcome {
        loop {
            let (word, rest) = text::word(text, self.is_gnu());
            let lowered = word.to_ascii_lowercase();
            let is_label = !word.is_empty() && rest.starts_with(':');
            if !is_label && (self.conditional(&lowered, rest)? || self.reader.is_skipping()) {
                return Ok(());
            } else if is_label {
                let is_global = rest.starts_with("::");
                if !self.reader.is_skipping() {
                    self.label(word, is_global)?;
                }
                text = &rest[1 + usize::from(is_global)..];
            } else if word.is_empty() {
                return if rest.is_empty() { Ok(()) } else { Err(format!("expected an instruction, not `{rest}`")) };
            } else if let Some(value) = rest.strip_prefix('=') {
                let is_global = !self.is_gnu() && value.starts_with('=');
                return self.assign(word, value.trim_start_matches(['=', ':']), is_global);
            } else if let (".equ" | ".gblequ" | ".lclequ", value) = text::word(rest, self.is_gnu()) {
                return self.assign(word, value, rest.starts_with(".gblequ"));
            } else if self.expansion(&lowered, rest)? {
                return Ok(());
            } else if lowered.starts_with('.') {
                return self.directive(&lowered, rest);
            } else {
                return self.instruction(&lowered, rest);
            }
        }
    }

    fn label(&mut self, name: &str, is_global: bool) -> Outcome {
        let (here, offset) = (self.here(), self.section().code.size());
        if self.symbols.define_label(name, here, self.place, is_global)? {
            self.section().code.names.push((name.into(), offset));
        }
        Ok(())
    }

    fn assign(&mut self, name: &str, value: &str, is_global: bool) -> Outcome {
        let value = self.expression(value)?;
        if name == "." {
            return self.move_to(value, 0);
        }
        self.symbols.assign(name, value, self.place, is_global)
    }

    fn finish(mut self) -> Result<Unit, Vec<Stuck>> {
        let mut errors = Vec::new();
        for item in self.sections.iter_mut().flat_map(|section| &mut section.code.items) {
            let resolved: Outcome<Vec<Term<Leaf>>> =
                item.terms.iter().map(|term| self.symbols.for_linking(term)).collect();
            match resolved {
                Ok(terms) => item.terms = terms,
                Err(reason) => errors.push(Stuck { place: item.place, reason }),
            }
        }
        for (index, section) in self.sections.iter_mut().enumerate().filter(|_| errors.is_empty()).collect::<Vec<_>>() {
            errors.extend(section.settle(index, self.chip));
        }
        let definitions = self.symbols.definitions(&mut errors);
        errors.truncate(MOST_ERRORS);
        let constants = definitions.iter().filter_map(|(name, definition)| {
            Some(SourceLine { place: definition.place, text: format!("{name} = {}", definition.value.as_number()?) })
        });
        let prelude = self.reader.macro_texts().chain(constants).collect();
        let unit = Unit { sections: self.sections, definitions, weak: self.symbols.weak, prelude };
        if errors.is_empty() { Ok(unit) } else { Err(errors) }
    }
}
