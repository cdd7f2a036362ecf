//! C text as a list of tokens, and back. It knows no more grammar than brackets, so any text can be shrunk.

use std::ops::Range;
use std::rc::Rc;

use crate::frontend::token_length;

/// A whole directive is one token.
pub type Token = Rc<[u8]>;

pub fn token(text: &str) -> Token {
    text.as_bytes().into()
}

/// Comments are dropped.
pub fn split(mut text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let after =
            |end: &[u8]| text.windows(end.len()).position(|found| found == end).map_or(text.len(), |at| at + end.len());
        let (length, is_kept) = match text {
            [] => return tokens,
            [b'/', b'/', ..] => (after(b"\n"), false),
            [b'/', b'*', ..] => (after(b"*/"), false),
            [b'#', ..] => {
                let mut lines = text.split_inclusive(|&byte| byte == b'\n');
                let last = lines.position(|line| !line.trim_ascii_end().ends_with(b"\\")).unwrap_or(usize::MAX - 1);
                (text.split_inclusive(|&byte| byte == b'\n').take(last + 1).map(<[u8]>::len).sum(), true)
            }
            _ => (token_length(text), true),
        };
        tokens.extend(is_kept.then(|| text[..length].trim_ascii_end().into()));
        text = &text[length..];
    }
}

pub fn is_word(token: &[u8]) -> bool {
    token[0].is_ascii_alphanumeric() || token[0] == b'_'
}

pub fn opens(token: &[u8]) -> bool {
    matches!(token, b"(" | b"[" | b"{")
}

pub fn closes(token: &[u8]) -> bool {
    matches!(token, b")" | b"]" | b"}")
}

/// The end of the token at `start`, or of the brackets that it opens. `None` at a closing bracket or the end.
pub fn tree_end(tokens: &[Token], start: usize) -> Option<usize> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(start) {
        depth += i32::from(opens(token)) - i32::from(closes(token));
        if depth <= 0 {
            return (depth == 0).then_some(index + 1);
        }
    }
    None
}

/// The tokens and bracketed groups from `start` up to the bracket that encloses them.
pub fn trees(tokens: &[Token], start: usize) -> impl Iterator<Item = Range<usize>> {
    let tree = |start: usize| Some(start..tree_end(tokens, start)?);
    std::iter::successors(tree(start), move |previous| tree(previous.end))
}

/// The declarations or statements from `start` on, or if there are none, the items of a list with their commas.
pub fn items(tokens: &[Token], start: usize) -> Vec<Range<usize>> {
    let trees: Vec<Range<usize>> = trees(tokens, start).collect();
    let is_list = start > 0 && !trees.iter().any(|tree| ends_statement(tokens, tree));
    let (mut items, mut first) = (Vec::new(), start);
    for (index, tree) in trees.iter().enumerate() {
        let is_end = if is_list { &*tokens[tree.start] == b"," } else { ends_statement(tokens, tree) };
        if is_end || index + 1 == trees.len() {
            items.push(first..tree.end);
            first = tree.end;
        }
    }
    items
}

fn ends_statement(tokens: &[Token], tree: &Range<usize>) -> bool {
    let before = |distance: usize| tree.start.checked_sub(distance).map_or(&b";"[..], |index| &tokens[index]);
    let next = tokens.get(tree.end).map_or(&b""[..], |token| token);
    match &*tokens[tree.start] {
        b";" => next != b"else",
        [b'#', ..] => true,
        b"{" => {
            let is_block = matches!(before(1), b")" | b";" | b"{" | b"}" | b":" | b"else");
            let is_data = matches!(next, b";" | b"," | b")") || (next == b"}" && !has_semicolon(&tokens[tree.clone()]));
            is_block && !is_data && next != b"else"
        }
        _ => false,
    }
}

fn has_semicolon(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| &**token == b";")
}

/// With a statement on each line.
pub fn join(tokens: &[Token]) -> Vec<u8> {
    // For each open bracket, whether it holds statements.
    let mut open: Vec<bool> = Vec::new();
    let (mut text, mut starts_line) = (Vec::new(), true);
    for (index, token) in tokens.iter().enumerate() {
        let ends_block = closes(token) && open.pop() == Some(true);
        let is_directive = token[0] == b'#';
        if index > 0 && (starts_line || ends_block || is_directive) {
            text.push(b'\n');
            let depth = if is_directive { 0 } else { open.iter().filter(|&&is_block| is_block).count() };
            text.extend(b"    ".repeat(depth));
        } else if index > 0 && wants_space(&tokens[index - 1], token) {
            text.push(b' ');
        }
        text.extend_from_slice(token);
        if opens(token) {
            let end = tree_end(tokens, index).filter(|_| &**token == b"{");
            open.push(end.is_some_and(|end| has_semicolon(&tokens[index..end])));
        }
        let goes_on = tokens.get(index + 1).is_some_and(|next| matches!(&**next, b";" | b"else" | b")"));
        starts_line = match &**token {
            b";" | b"{" => open.last() != Some(&false),
            b"}" => open.last() != Some(&false) && !goes_on && (ends_block || &*tokens[index - 1] == b"{"),
            _ => is_directive,
        };
    }
    text.push(b'\n');
    text
}

fn wants_space(left: &[u8], right: &[u8]) -> bool {
    let is_keyword = matches!(left, b"if" | b"for" | b"while" | b"switch" | b"return" | b"case");
    match (left, right) {
        (b"(" | b"[" | b"->" | b"~", _) | (_, b")" | b"]" | b"," | b";" | b"[" | b"->") => false,
        (_, b"(") => is_keyword || !is_word(left),
        // A number would swallow the dot.
        (b".", other) | (other, b".") => other[0].is_ascii_digit() || other[0] == b'.',
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "#define A 1 \\\n + 2\nint t[] = { 1, 2 };\nint f(int a) {\n    if (a) {\n        return t[a];\n    } else g(\"; }\");\n}\n";

    #[test]
    fn tidy_text_survives_and_comments_do_not() {
        assert_eq!(String::from_utf8(join(&split(format!("/* a */ // b\n{TEXT}").as_bytes()))).unwrap(), TEXT);
    }

    #[test]
    fn items_are_declarations_statements_or_elements() {
        let tokens = split(TEXT.as_bytes());
        let starts = std::iter::once(0).chain((0..tokens.len()).filter(|&at| &*tokens[at] == b"{").map(|at| at + 1));
        assert_eq!(starts.map(|start| items(&tokens, start).len()).collect::<Vec<usize>>(), [3, 2, 1, 1]);
    }
}
