//! The output of `-E`.

use takt_semantics::source::Place;

use crate::frontend::lexer::{self, Token, TokenKind};
use crate::frontend::limits;
use crate::frontend::report::{Checked, Report};

/// Appends a translation unit as text that tokenises the same way, with GCC's line markers.
pub fn print(tokens: &[Token], report: &mut Report, text: &mut Vec<u8>) -> Checked<()> {
    /// A longer run of empty lines becomes a marker.
    const LONGEST_GAP: u32 = 8;
    let mut line = Place::default();
    let mut previous: &[u8] = &[];
    for token in tokens.iter().filter(|token| token.kind != TokenKind::End) {
        let (place, spelling) = (report.place(token.span), report.names.bytes(token.name));
        let is_same_file = line.is_known() && place.file == line.file;
        if !is_same_file || token.starts_line && place.line > line.line {
            if is_same_file && place.line - line.line <= LONGEST_GAP {
                text.extend((line.line..place.line).map(|_| b'\n'));
            } else {
                let start = if line.is_known() { "\n" } else { "" };
                text.extend(format!("{start}# {} {:?}\n", place.line, report.sources.name(place.file)).bytes());
            }
            text.extend((1..place.column.min(80)).map(|_| b' '));
            line = place;
        } else if token.follows_space || would_join(previous, spelling) {
            text.push(b' ');
        }
        text.extend(spelling);
        previous = spelling;
        if text.len() > limits::STATIC_BYTES {
            return Err(report.over_limit(token.span, "the size of the output", limits::STATIC_BYTES));
        }
    }
    text.push(b'\n');
    Ok(())
}

fn would_join(left: &[u8], right: &[u8]) -> bool {
    let joined = [left, right].concat();
    matches!((left, right), (b"/", [b'/', ..]) | (b".", b".")) || lexer::scan(&joined).1 > left.len()
}
