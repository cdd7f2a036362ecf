//! Shows that labelling only adds labels: without them, its output is its input.
//!
//! The labelled program is the reference that every other stage is held against, so a run alone could not tell its
//! faults from the source's own.

use crate::clight::{Program, Statement, StatementKind};
use crate::trace::Malformed;

pub fn check_labelling(before: &Program, after: &Program) -> Result<(), Malformed> {
    let mut erased = Program { marks: before.marks.clone(), ..after.clone() };
    erased.functions.values_mut().for_each(|function| erase(&mut function.body));
    if erased == *before {
        return Ok(());
    }
    let changed = before.functions.iter().find(|&(id, function)| erased.functions.get(id) != Some(function));
    let function = changed.map_or_else(String::new, |(_, function)| function.name.clone());
    Err(Malformed { function, reason: "it changed more than the labels".into() })
}

fn erase(statements: &mut Vec<Statement>) {
    statements.retain(|statement| !matches!(statement.kind, StatementKind::Cost(_)));
    for statement in statements {
        if let StatementKind::Switch { arms, .. } = &mut statement.kind {
            arms.iter_mut().for_each(|arm| arm.label = None);
        }
        statement.kind.bodies_mut().into_iter().flatten().for_each(erase);
    }
}
