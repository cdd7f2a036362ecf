//! Damaged programs: each gives a well-formed program or an error, never a panic or a hang.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use quickcheck::{Arbitrary, Gen};

use super::{AVR, MCS51, Project, corpus};
use crate::frontend::lexer::{self, TokenKind};
use crate::frontend::names::{self, Names};

/// `TAKT_MUTATIONS=first..end` tries other seeds.
fn seeds() -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("TAKT_MUTATIONS") else { return 0..400 };
    let (first, end) = text.split_once("..").expect("a range");
    first.parse().unwrap()..end.parse().unwrap()
}

fn below(bound: usize, random: &mut Gen) -> usize {
    // `Arbitrary` favours the extremes of a number, so take bits instead.
    (0..24).fold(0, |bits, _| bits << 1 | usize::from(bool::arbitrary(random))) % bound.max(1)
}

fn check_mutants(mutate: fn(&[u8], &mut Gen) -> Vec<u8>) -> usize {
    const PATIENCE: Duration = Duration::from_secs(60);
    let texts: Vec<Vec<u8>> =
        corpus(&["bench", "cases", "language"]).iter().map(|path| fs::read(path).unwrap()).collect();
    let mut accepted = 0;
    for seed in seeds() {
        let mut random = Gen::from_size_and_seed(100, seed);
        let mutant = mutate(&texts[below(texts.len(), &mut random)], &mut random);
        let project = Project::of(if bool::arbitrary(&mut random) { AVR } else { MCS51 }, &mutant);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(project.compile().0.program.is_some()));
        match receiver.recv_timeout(PATIENCE) {
            Ok(is_accepted) => accepted += usize::from(is_accepted),
            Err(error) => {
                let fault = if error == RecvTimeoutError::Timeout { "hangs" } else { "panics" };
                panic!("seed {seed} {fault}:\n{}", String::from_utf8_lossy(&mutant));
            }
        }
    }
    accepted
}

#[test]
fn cut_and_corrupted_bytes() {
    let accepted = check_mutants(|text, random| {
        let (mut text, start) = (text.to_vec(), below(text.len(), random));
        let end = text.len().min(start + below(40, random));
        match below(4, random) {
            0 => text.truncate(start),
            1 => drop(text.drain(start..end)),
            2 => text[start] = below(256, random) as u8,
            _ => drop(text.splice(start..start, text[below(end, random)..end].to_vec())),
        }
        text
    });
    assert!((1..seeds().count()).contains(&accepted));
}

/// Swapping a token for another of its kind mostly keeps the syntax, and so reaches the checker and beyond.
#[test]
fn swapped_tokens() {
    let accepted = check_mutants(|text, random| {
        let mut names = Names::default();
        let tokens = lexer::tokenise(text, &mut names);
        let keywords: Vec<_> = names::keywords().collect();
        let mut positions: Vec<usize> = (0..1 + below(2, random)).map(|_| below(tokens.len() - 1, random)).collect();
        positions.sort_unstable();
        positions.dedup();
        let mut text = text.to_vec();
        for old in positions.into_iter().rev().map(|position| tokens[position]) {
            let is_keyword = old.name.keyword().is_some();
            let alike: Vec<_> = tokens
                .iter()
                .filter(|other| other.kind == old.kind && other.name.keyword().is_some() == is_keyword)
                .collect();
            let new: &[u8] = match (old.kind, below(4, random)) {
                (TokenKind::Number, 0 | 1) => {
                    ["0", "-1", "65535", "1e9", "2i", "0x8000000000000000", "\"s\""][below(7, random)].as_bytes()
                }
                (TokenKind::Identifier, 0) => names.bytes(keywords[below(keywords.len(), random)]),
                _ => names.bytes(alike[below(alike.len(), random)].name),
            };
            text.splice(old.span.start as usize..old.span.end as usize, [b" ", new, b" "].concat());
        }
        text
    });
    assert!((1..seeds().count()).contains(&accepted));
}
