//! What a report needs to know of the source's shape: its loops, and which calls follow each label.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::clight::{ExpressionKind, Program, Statement, StatementKind, TargetId, for_each_statement};
use takt_semantics::data::FunctionId;
use takt_semantics::marks::Label;
use takt_semantics::source::Place;

/// Where control goes before it makes a choice or passes a label.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Onward {
    /// To the call with this index.
    Call(usize),
    Target(FunctionId, TargetId),
    Return(FunctionId),
    Nowhere,
}

struct Call {
    place: Place,
    caller: FunctionId,
    /// `None` through a pointer.
    callee: Option<FunctionId>,
    onward: Onward,
}

#[derive(Default)]
pub struct Outline {
    /// For the label at the head of each loop, the labels within the loop.
    pub loops: FxHashMap<Label, RangeInclusive<Label>>,
    pub loop_places: FxHashSet<Place>,
    /// Better names than their kinds for the labels of a loop's own test and step.
    pub loop_parts: FxHashMap<Label, &'static str>,
    calls: Vec<Call>,
    calls_by_place: FxHashMap<Place, Vec<usize>>,
    calls_by_callee: FxHashMap<FunctionId, Vec<usize>>,
    after_label: FxHashMap<Label, Onward>,
    after_target: FxHashMap<(FunctionId, TargetId), Onward>,
}

impl Outline {
    pub fn new(program: &Program) -> Self {
        let mut outline = Self::default();
        for (id, function) in program.functions.iter() {
            outline.link(id, &function.body, Onward::Return(id), Onward::Nowhere);
        }
        outline
    }

    /// Where control goes from the start of `statements`, given where it goes after them and after a `continue`.
    fn link(&mut self, function: FunctionId, statements: &[Statement], after: Onward, step: Onward) -> Onward {
        statements.iter().rev().fold(after, |onward, statement| match &statement.kind {
            StatementKind::Cost(label) => {
                self.after_label.insert(*label, onward);
                Onward::Nowhere
            }
            StatementKind::Call { callee, .. } => {
                let callee = if let ExpressionKind::Function(id) = callee.kind { Some(id) } else { None };
                let index = self.calls.len();
                self.calls.push(Call { place: statement.place, caller: function, callee, onward });
                self.calls_by_place.entry(statement.place).or_default().push(index);
                if let Some(callee) = callee {
                    self.calls_by_callee.entry(callee).or_default().push(index);
                }
                Onward::Call(index)
            }
            StatementKind::If { then, otherwise, .. } => {
                self.link(function, then, onward, step);
                self.link(function, otherwise, onward, step);
                Onward::Nowhere
            }
            StatementKind::Loop { body, step } => {
                self.note_loop(statement, body, step);
                let step = self.link(function, step, Onward::Nowhere, Onward::Nowhere);
                self.link(function, body, step, step);
                Onward::Nowhere
            }
            StatementKind::Switch { arms, .. } => {
                let arms = arms.iter().filter_map(|arm| Some((arm.label?, Onward::Target(function, arm.target))));
                self.after_label.extend(arms);
                Onward::Nowhere
            }
            StatementKind::Target(target) => {
                self.after_target.insert((function, *target), onward);
                onward
            }
            StatementKind::Goto(target) => Onward::Target(function, *target),
            StatementKind::Continue => step,
            StatementKind::Return(_) => Onward::Return(function),
            StatementKind::Break | StatementKind::Exit(_) => Onward::Nowhere,
            _ => onward,
        })
    }

    fn note_loop(&mut self, whole: &Statement, body: &[Statement], step: &[Statement]) {
        let mut labels = Vec::new();
        for_each_statement(std::slice::from_ref(whole), &mut |statement| match &statement.kind {
            StatementKind::Cost(label) => labels.push(*label),
            StatementKind::Switch { arms, .. } => labels.extend(arms.iter().filter_map(|arm| arm.label)),
            _ => {}
        });
        if let (Some(&head), Some(&last)) = (labels.first(), labels.iter().max()) {
            self.loops.insert(head, head..=last);
        }
        self.loop_places.insert(whole.place);
        let first_label = |statements: &[Statement]| statements.first().and_then(as_label);
        if let Some((head, (stay, leave))) = first_label(body).zip(find_test(body)) {
            self.loop_parts.extend([(head, "loop test"), (stay, "loop body"), (leave, "loop exit")]);
        }
        let is_step = find_test(step).is_none();
        self.loop_parts.extend(first_label(step).map(|label| (label, if is_step { "loop step" } else { "loop test" })));
        if let Some((stay, leave)) = find_test(step) {
            self.loop_parts.extend([(stay, "loop again"), (leave, "loop exit")]);
        }
    }

    pub fn caller_at(&self, place: Place) -> Option<FunctionId> {
        Some(self.calls[*self.calls_by_place.get(&place)?.first()?].caller)
    }

    /// The place of the call of `callee` that follows a label with no other label of the caller between them.
    pub fn call_after_label(&self, label: Label, callee: FunctionId, host: Option<FunctionId>) -> Option<Place> {
        self.search(self.after_label.get(&label).copied().into_iter().collect(), callee, host)
    }

    /// The same, for what follows the call at `place`.
    pub fn call_after_call(&self, place: Place, callee: FunctionId, host: Option<FunctionId>) -> Option<Place> {
        let calls = self.calls_by_place.get(&place)?;
        self.search(calls.iter().map(|&index| self.calls[index].onward).collect(), callee, host)
    }

    /// A return leads to every caller. The one that holds the machine code, `host`, is tried first.
    fn search(&self, mut pending: Vec<Onward>, callee: FunctionId, host: Option<FunctionId>) -> Option<Place> {
        let mut seen = FxHashSet::default();
        while let Some(onward) = pending.pop() {
            match onward {
                _ if !seen.insert(onward) => {}
                Onward::Call(index) if self.calls[index].callee.is_none_or(|id| id == callee) => {
                    return Some(self.calls[index].place);
                }
                Onward::Call(index) => pending.push(self.calls[index].onward),
                Onward::Target(function, target) => pending.extend(self.after_target.get(&(function, target))),
                Onward::Return(function) => {
                    let calls = self.calls_by_callee.get(&function).into_iter().flatten();
                    let mut calls: Vec<&Call> = calls.map(|&index| &self.calls[index]).collect();
                    calls.sort_by_key(|call| Some(call.caller) == host);
                    pending.extend(calls.iter().map(|call| call.onward));
                }
                Onward::Nowhere => {}
            }
        }
        None
    }
}

fn as_label(statement: &Statement) -> Option<Label> {
    if let StatementKind::Cost(label) = statement.kind { Some(label) } else { None }
}

/// The labels on the way into a loop and out of it, where the statements have its condition.
fn find_test(statements: &[Statement]) -> Option<(Label, Label)> {
    statements.iter().find_map(|statement| match statement.kind.bodies().map(|arms| arms.map(Vec::as_slice))? {
        [[stay], [leave, last]] if last.kind == StatementKind::Break => as_label(stay).zip(as_label(leave)),
        _ => None,
    })
}
