//! Comments, words, operands and strings. Each character stands for one byte of the source.

use std::collections::BTreeSet;

use takt_semantics::chip::Family;
use takt_semantics::foreign::SourceLine;
use takt_semantics::isa::Effect;

use super::Outcome;

pub fn characters(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// `$` separates statements in GNU's syntax for AVR.
pub fn is_word_character(character: char, is_gnu: bool) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.') || character == '$' && !is_gnu
}

/// The word that starts `text`, which may be empty, and what follows it.
pub fn word(text: &str, is_gnu: bool) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let (word, rest) = text.split_at(text.find(|next| !is_word_character(next, is_gnu)).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// A statement's labels, its first word after those, and the rest.
fn parts(mut text: &str, is_gnu: bool) -> (Vec<&str>, &str, &str) {
    let mut labels = Vec::new();
    loop {
        let (first, rest) = word(text, is_gnu);
        let Some(after) = rest.strip_prefix(':') else { return (labels, first, rest) };
        labels.push(first);
        text = after.trim_start_matches(':');
    }
}

/// The instruction, directive or macro of one of `statements`' lines, in lower case.
pub fn mnemonic(statement: &SourceLine) -> String {
    parts(&statement.text, false).1.to_ascii_lowercase()
}

pub fn labels(lines: &[SourceLine], is_gnu: bool) -> BTreeSet<String> {
    let statements = statements(lines, is_gnu);
    statements.iter().flat_map(|statement| parts(&statement.text, is_gnu).0).map(String::from).collect()
}

/// The positions of the `statements` that jump to a name which none of them defines.
pub fn jumps_out(statements: &[SourceLine], is_gnu: bool) -> Vec<usize> {
    let own = labels(statements, is_gnu);
    let leaves = |&position: &usize| {
        let target = parts(&statements[position].text, is_gnu).2.trim_ascii();
        ["jmp", "rjmp", "ljmp", "ajmp", "sjmp"].contains(&&*mnemonic(&statements[position]))
            && target.starts_with(|first: char| first == '_' || first.is_ascii_alphabetic())
            && target.chars().all(|next| is_word_character(next, is_gnu))
            && !own.contains(target)
    };
    (0..statements.len()).filter(leaves).collect()
}

/// Whether the lines end with a jump out that nothing can pass over: no skip, macro, or branch such as `brne .+4`.
pub fn ends_with_jump(lines: &[SourceLine], family: Family) -> bool {
    let is_gnu = family == Family::Avr;
    let all = statements(lines, is_gnu);
    let runs_on = |name: String| {
        let mut rows = family.instruction_set().definitions.iter().filter(|row| row.effect != Effect::Skip);
        rows.any(|row| row.forms.iter().any(|form| form.syntax.split(' ').next() == Some(&name)))
    };
    jumps_out(&all, is_gnu).last().is_some_and(|&last| last + 1 == all.len())
        && all.iter().rev().skip(1).map(mnemonic).find(|name| !name.is_empty()).is_none_or(runs_on)
        && !words(lines, is_gnu).contains(".")
}

/// Whether the first of these 8051 instructions to name R7 works with what it holds. `None` if none names it.
pub fn first_reads_r7(lines: &[SourceLine]) -> Option<bool> {
    statements(lines, false).iter().find_map(|statement| {
        let text = statement.text.to_ascii_lowercase();
        let (_, mnemonic, rest) = parts(&text, false);
        let position = operands(rest).iter().position(|operand| ["r7", "ar7"].contains(operand))?;
        Some(!matches!((mnemonic, position), ("push" | "pop" | "mov", 0)))
    })
}

/// Each word among the operands that could name a symbol from elsewhere.
pub fn words(lines: &[SourceLine], is_gnu: bool) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for statement in statements(lines, is_gnu) {
        let (_, _, operands) = parts(&statement.text, is_gnu);
        let all = operands.split(|next| !is_word_character(next, is_gnu));
        words.extend(all.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit())).map(String::from));
    }
    &words - &labels(lines, is_gnu)
}

/// The length of the string or character constant that starts `text`, or else of its first character.
fn piece_length(text: &str) -> usize {
    let mut characters = text.chars();
    match characters.next() {
        Some('"') => {
            while let Some(next) = characters.next().filter(|&next| next != '"') {
                if next == '\\' {
                    characters.next();
                }
            }
        }
        Some('\'') => {
            if characters.next() == Some('\\') {
                characters.next();
            }
            if characters.as_str().starts_with('\'') {
                characters.next();
            }
        }
        _ => {}
    }
    text.len() - characters.as_str().len()
}

/// One line for each statement, without comments.
pub fn statements(lines: &[SourceLine], is_gnu: bool) -> Vec<SourceLine> {
    let (mut statements, mut is_in_comment) = (Vec::new(), false);
    for line in lines {
        let (mut rest, mut text) = (line.text.trim_ascii_start(), String::new());
        if is_gnu && !is_in_comment && rest.starts_with('#') {
            continue;
        }
        let mut end = |text: &mut String| {
            if !text.trim_ascii().is_empty() {
                statements.push(SourceLine { place: line.place, text: std::mem::take(text) });
            }
        };
        while !rest.is_empty() {
            let (directive, after) = word(rest, is_gnu);
            let length = if is_in_comment {
                let close = rest.find("*/");
                (is_in_comment, rest) = (close.is_none(), close.map_or("", |close| &rest[close + 2..]));
                continue;
            } else if rest.starts_with(';') || is_gnu && rest.starts_with("//") {
                break;
            } else if is_gnu && rest.starts_with("/*") {
                (is_in_comment, rest) = (true, &rest[2..]);
                text.push(' ');
                continue;
            } else if is_gnu && rest.starts_with('$') {
                rest = &rest[1..];
                end(&mut text);
                continue;
            } else if !is_gnu
                && directive.starts_with(".asci")
                && let Some((_, tail)) = delimited(after)
            {
                rest.len() - tail.len()
            } else if !directive.is_empty() {
                if !is_gnu && rest.starts_with([' ', '\t']) && is_whole_instruction(&text) == Some(true) {
                    end(&mut text);
                }
                rest.len() - rest.trim_ascii_start().len() + directive.len()
            } else {
                piece_length(rest)
            };
            text.push_str(&rest[..length]);
            rest = &rest[length..];
        }
        end(&mut text);
    }
    statements
}

/// Whether no word could continue this 8051 instruction, or `None` if it is not one. sdas then starts another on the
/// same line, which macros of the C preprocessor rely on.
pub fn is_whole_instruction(statement: &str) -> Option<bool> {
    let (_, first, operands) = parts(statement, false);
    let forms = Family::Mcs51.instruction_set().definitions.iter().flat_map(|row| &row.forms);
    let mut syntaxes = forms.map(|form| form.syntax.split_once(' ').unwrap_or((form.syntax, "")));
    let is_assigned = operands.starts_with('=') || word(operands, false).0.ends_with("equ");
    let (_, patterns) = syntaxes.find(|(name, _)| name.eq_ignore_ascii_case(first) && !is_assigned)?;
    let is_ended = |last: char| is_word_character(last, false) || matches!(last, ')' | ']' | '\'');
    Some(operands.trim_ascii_end().chars().next_back().map_or(patterns.is_empty(), is_ended))
}

/// The text between the first character and its next occurrence, and what follows. sdas takes any such pair as quotes.
pub fn delimited(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let quote = text.chars().next()?;
    let inside = &text[quote.len_utf8()..];
    let mut is_escaped = false;
    let length = inside.find(|next: char| {
        let closes = next == quote && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        closes
    })?;
    Some((&inside[..length], &inside[length + quote.len_utf8()..]))
}

/// Splits at the separators that are outside quotes and parentheses.
pub fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut pieces, mut start, mut end, mut position, mut depth) = (Vec::new(), 0, 0, 0, 0);
    while let Some(next) = text[position..].chars().next() {
        position += piece_length(&text[position..]);
        depth += i32::from(next == '(') - i32::from(next == ')');
        if depth == 0 && is_separator(next) {
            pieces.push(text[start..end].trim_ascii_start());
            (start, end) = (position, position);
        } else if !next.is_ascii_whitespace() {
            end = position;
        }
    }
    if end > start || !pieces.is_empty() {
        pieces.push(text[start..end].trim_ascii_start());
    }
    pieces
}

pub fn operands(text: &str) -> Vec<&str> {
    split(text, |next| next == ',')
}

/// The byte that starts `text`, which may be an escape, and what follows it.
pub fn character(text: &str) -> Option<(u8, &str)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    let after = characters.as_str();
    let Some(escape) = characters.next().filter(|_| first == '\\') else { return Some((first as u8, after)) };
    let number = |digits: &'_ str, radix: u32, most: usize| {
        let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        (u32::from_str_radix(&digits[..length], radix).unwrap_or(0) as u8, text.len() - digits.len() + length)
    };
    let (byte, length) = match escape {
        '0'..='7' => number(after, 8, 3),
        'x' => number(characters.as_str(), 16, 2),
        _ => {
            let named = "abfnrtv".find(escape).map(|index| b"\x07\x08\x0C\n\r\t\x0B"[index]);
            (named.unwrap_or(escape as u8), 1 + escape.len_utf8())
        }
    };
    Some((byte, &text[length..]))
}

/// The bytes of one quoted string.
pub fn string(text: &str) -> Outcome<Vec<u8>> {
    let (mut inside, rest) = delimited(text).ok_or("expected a string in quotes")?;
    if !rest.trim_ascii().is_empty() {
        return Err(format!("`{}` follows the string", rest.trim_ascii()));
    }
    let mut bytes = Vec::new();
    while let Some((byte, rest)) = character(inside) {
        bytes.push(byte);
        inside = rest;
    }
    Ok(bytes)
}

/// Without the quotes, if it has any.
pub fn unquoted(text: &str) -> &str {
    let is_quoted = text.starts_with(['"', '^']);
    delimited(text).filter(|(_, rest)| is_quoted && rest.is_empty()).map_or(text, |(inside, _)| inside)
}
