//! Ways to make a program smaller at one token. Most give text that is not C, which the front end refuses quickly.

use std::ops::Range;

use super::tokens::{Token, is_word, items, opens, token, tree_end, trees};

/// The programs that result from editing at a position, the boldest first.
pub type Edit = fn(&[Token], usize) -> Vec<Vec<Token>>;

pub const EDITS: [Edit; 7] =
    [choose_arm, unwrap_statement, drop_parameter, replace_operand, drop_trees, replace_word, expand_typedef];

pub fn replaced(tokens: &[Token], range: Range<usize>, replacement: &[Token]) -> Vec<Token> {
    [&tokens[..range.start], replacement, &tokens[range.end..]].concat()
}

fn is_at(tokens: &[Token], position: usize, text: &[u8]) -> bool {
    tokens.get(position).is_some_and(|token| &**token == text)
}

fn is_control(token: &[u8]) -> bool {
    matches!(token, b"if" | b"for" | b"while" | b"do" | b"switch")
}

/// Keeps one arm of an `#if` that has no other inside it.
fn choose_arm(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let is_directive = |at: usize, start: &[u8]| tokens[at].starts_with(start);
    if !is_directive(position, b"#if") {
        return Vec::new();
    }
    let Some(end) = (position..tokens.len()).find(|&at| is_directive(at, b"#endif")) else { return Vec::new() };
    let bounds: Vec<usize> =
        (position..=end).filter(|&at| at == position || at == end || is_directive(at, b"#el")).collect();
    bounds.windows(2).map(|arm| replaced(tokens, position..end + 1, &tokens[arm[0] + 1..arm[1]])).collect()
}

/// Writes out a type whose definition is only words.
fn expand_typedef(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let length = tokens[position..].iter().take_while(|token| is_word(token)).count();
    let [keyword, meaning @ .., name] = &tokens[position..position + length] else { return Vec::new() };
    if &**keyword != b"typedef" || !is_at(tokens, position + length, b";") {
        return Vec::new();
    }
    let rest = replaced(tokens, position..position + length + 1, &[]);
    vec![
        rest.iter()
            .flat_map(|token| if token == name { meaning } else { std::slice::from_ref(token) })
            .cloned()
            .collect(),
    ]
}

/// Keeps only what is inside a block, or inside one of a statement's blocks.
fn unwrap_statement(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let is_bare_block =
        is_at(tokens, position, b"{") && position > 0 && matches!(&*tokens[position - 1], b";" | b"{" | b"}" | b":");
    let statement =
        (is_control(&tokens[position]) || is_bare_block).then(|| items(tokens, position).into_iter().next());
    let Some(statement) = statement.flatten() else { return Vec::new() };
    let parts = trees(tokens, position).take_while(|tree| tree.end <= statement.end);
    let blocks = parts.filter(|tree| is_at(tokens, tree.start, b"{"));
    blocks.map(|block| replaced(tokens, statement.clone(), &tokens[block.start + 1..block.end - 1])).collect()
}

/// Drops one parameter of a function, at its first mention, with its argument in every call.
fn drop_parameter(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let name = &tokens[position];
    if !is_word(name) || is_control(name) || !is_at(tokens, position + 1, b"(") || tokens[..position].contains(name) {
        return Vec::new();
    }
    let without = |index: usize| {
        let mut edited = tokens.to_vec();
        for call in (position..tokens.len()).rev().filter(|&at| tokens[at] == *name && is_at(tokens, at + 1, b"(")) {
            let arguments = items(&edited, call + 2);
            if let Some(argument) = arguments.get(index) {
                let has_no_comma = index > 0 && index + 1 == arguments.len();
                edited.drain(argument.start - usize::from(has_no_comma)..argument.end);
            }
        }
        edited
    };
    (0..items(tokens, position + 2).len()).rev().map(without).collect()
}

/// The end of a name or a bracketed group, with the calls, indices and members that follow it.
fn operand_end(tokens: &[Token], start: usize) -> Option<usize> {
    let mut end = tree_end(tokens, start).filter(|_| opens(&tokens[start]) || is_word(&tokens[start]))?;
    loop {
        end = match tokens.get(end).map(|token| &**token) {
            Some(b"(" | b"[") => tree_end(tokens, end)?,
            Some(b"." | b"->") => tree_end(tokens, end + 1)?,
            _ => return Some(end),
        };
    }
}

/// Replaces an operand by a constant, or by one of its own operands.
fn replace_operand(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let end = operand_end(tokens, position).filter(|&end| end > position + 1 && !is_control(&tokens[position]));
    let Some(end) = end else { return Vec::new() };
    let (first, last) = (&tokens[position], &tokens[end - 1]);
    let constants = ["0", "1"].map(|constant| match &**first {
        b"{" | b"[" => vec![first.clone(), token(constant), last.clone()],
        b"(" if position > 0 && is_word(&tokens[position - 1]) => vec![token("("), token(constant), token(")")],
        _ => vec![token(constant)],
    });
    let groups =
        trees(tokens, position).take_while(|tree| tree.end <= end).filter(|tree| is_at(tokens, tree.start, b"("));
    let inner = groups.flat_map(|group| {
        let operands =
            trees(tokens, group.start + 1).filter_map(|tree| Some(tree.start..operand_end(tokens, tree.start)?));
        operands.take(6).chain(std::iter::once(group.start + 1..group.end - 1)).map(|range| tokens[range].to_vec())
    });
    constants.into_iter().chain(inner).map(|replacement| replaced(tokens, position..end, &replacement)).collect()
}

/// Drops an operator and its operand, a cast, a qualifier, a label, an initialiser or an `else`.
fn drop_trees(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let within_statement = trees(tokens, position).take_while(|tree| !is_at(tokens, tree.start, b";"));
    let mut ends: Vec<usize> = within_statement.take(4).map(|tree| tree.end).collect();
    ends.reverse();
    ends.into_iter().map(|end| replaced(tokens, position..end, &[])).collect()
}

/// Replaces a name or a number in an expression by a small number.
fn replace_word(tokens: &[Token], position: usize) -> Vec<Vec<Token>> {
    let follows_operator = position > 0 && !matches!(&*tokens[position - 1], b";" | b"{" | b"}" | b"." | b"->");
    if !is_word(&tokens[position]) || !follows_operator {
        return Vec::new();
    }
    ["0", "1"].map(|constant| replaced(tokens, position..position + 1, &[token(constant)])).into()
}
