//! Shrinks a failing program, for as long as it stays defined and fails in the same way.

mod edits;
mod tokens;

use std::hash::BuildHasher;
use std::io;

use rustc_hash::{FxBuildHasher, FxHashSet};

use self::edits::{EDITS, replaced};
use self::tokens::Token;
use super::trial::{Fault, Outcome, Symptom, Trial};

/// The bytes of each file of a program.
pub type Texts = Vec<Vec<u8>>;

/// Old C that a reduction must not slip into, by the name of its warning.
const SLOPPINESS: [&str; 3] = ["implicit-int", "implicit-function-declaration", "int-conversion"];

/// A change to a trial, which is kept if the fault still shows.
type Shortcut<'a> = Box<dyn Fn(&mut Trial<'_>) + 'a>;

/// A smaller program with the same symptom as `texts`, which `trial` has found to have `fault`, and its own fault.
pub fn reduce(texts: Texts, trial: &Trial<'_>, fault: Fault) -> io::Result<(Texts, Fault)> {
    let recurrence = |trial: &Trial<'_>, texts: &Texts| -> io::Result<Option<Fault>> {
        let Outcome::Failed(found) = trial.run(texts)? else { return Ok(None) };
        let is_as_sound =
            found.source_exits >= fault.source_exits && found.source_is_undefined <= fault.source_is_undefined;
        Ok((found.symptom == fault.symptom && is_as_sound).then_some(found))
    };
    // Most of the time would go on the passes after the faulty one, and on edits that leave a loop endless.
    let mut quick = trial.clone();
    let mut shortcuts: Vec<Shortcut<'_>> = vec![
        Box::new(|trial| trial.until = fault.stage.as_deref().map(Into::into)),
        Box::new(|trial| trial.max_cycles = trial.max_cycles.min(500_000)),
        Box::new(|trial| trial.max_cycles = trial.max_cycles.min(50_000)),
    ];
    if !matches!(fault.symptom, Symptom::Refusal(_)) {
        shortcuts.push(Box::new(|trial| trial.request.warnings.extend(SLOPPINESS.map(|name| format!("error={name}")))));
    }
    for shortcut in shortcuts {
        let mut quicker = quick.clone();
        shortcut(&mut quicker);
        if recurrence(&quicker, &texts)?.is_some() {
            quick = quicker;
        }
    }
    for attempt in [&quick, trial] {
        let small = shrink(&texts, |texts| recurrence(attempt, texts).map(|found| found.is_some()))?;
        if let Some(found) = recurrence(trial, &small)? {
            return Ok((small, found));
        }
    }
    Ok((texts, fault.clone()))
}

/// The smallest program that editing reaches from `texts`, through programs that are all interesting.
pub fn shrink<E>(texts: &Texts, mut is_interesting: impl FnMut(&Texts) -> Result<bool, E>) -> Result<Texts, E> {
    let mut texts = texts.clone();
    let mut tried = FxHashSet::default();
    loop {
        let before = texts.clone();
        for index in 0..texts.len() {
            let mut file = File {
                tokens: tokens::split(&texts[index]),
                accept: &mut |text| {
                    let kept = std::mem::replace(&mut texts[index], text);
                    let is_accepted = tried.insert(FxBuildHasher.hash_one(&texts)) && is_interesting(&texts)?;
                    if !is_accepted {
                        texts[index] = kept;
                    }
                    Ok(is_accepted)
                },
            };
            file.shrink()?;
        }
        if texts == before {
            return Ok(texts);
        }
    }
}

struct File<'a, E> {
    tokens: Vec<Token>,
    /// Keeps this text for the file, if the program is then still interesting.
    accept: &'a mut dyn FnMut(Vec<u8>) -> Result<bool, E>,
}

/// Falls with every edit that is kept, so reduction ends.
fn size(tokens: &[Token]) -> (usize, usize) {
    (tokens.len(), tokens.iter().filter(|token| !matches!(&***token, b"0" | b"1")).count())
}

impl<E> File<'_, E> {
    fn attempt(&mut self, candidate: Vec<Token>) -> Result<bool, E> {
        let is_kept = size(&candidate) < size(&self.tokens) && (self.accept)(tokens::join(&candidate))?;
        if is_kept {
            self.tokens = candidate;
        }
        Ok(is_kept)
    }

    fn shrink(&mut self) -> Result<(), E> {
        for edit in EDITS {
            while self.drop_all_items()? {}
            let mut position = 0;
            while position < self.tokens.len() {
                let mut candidates = edit(&self.tokens, position).into_iter();
                let kept = candidates
                    .find_map(|candidate| self.attempt(candidate).map(|is_kept| is_kept.then_some(())).transpose());
                position += usize::from(kept.transpose()?.is_none());
            }
        }
        Ok(())
    }

    /// Goes from the last function to the first, and from the outside in, since later things use earlier ones.
    fn drop_all_items(&mut self) -> Result<bool, E> {
        let before = self.tokens.len();
        self.drop_items(0)?;
        Ok(self.tokens.len() < before)
    }

    /// Drops runs of the items that begin at `start`, the longest first, and then does so inside those that remain.
    fn drop_items(&mut self, start: usize) -> Result<(), E> {
        let mut length = tokens::items(&self.tokens, start).len();
        while length > 0 {
            for run in tokens::items(&self.tokens, start).rchunks(length) {
                self.attempt(replaced(&self.tokens, run[0].start..run[run.len() - 1].end, &[]))?;
            }
            length = if length == 1 { 0 } else { length.div_ceil(3) };
        }
        let groups = tokens::trees(&self.tokens, start).filter(|tree| &*self.tokens[tree.start] == b"{");
        let starts: Vec<usize> = groups.map(|group| group.start + 1).collect();
        starts.into_iter().rev().try_for_each(|start| self.drop_items(start))
    }
}
