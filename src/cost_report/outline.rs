//! What a report needs to know of the source's shape: its loops, its calls, and what follows each label.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use takt_semantics::clight::{ExpressionKind, Program, Statement, StatementKind, TargetId};
use takt_semantics::data::FunctionId;
use takt_semantics::marks::Label;
use takt_semantics::source::Place;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(u32);
entity_impl!(CallId, "call");

/// Where control goes before it makes a choice or passes a label.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Onward {
    Call(CallId),
    Target(FunctionId, TargetId),
    Return,
    #[default]
    Nowhere,
}

pub struct Call {
    pub place: Place,
    pub caller: FunctionId,
    /// `None` through a pointer.
    pub callee: Option<FunctionId>,
    pub onward: Onward,
    pub rank: Rank,
}

/// Rises through the labels and calls of a function, in the order of its statements.
pub type Rank = i64;

#[derive(Clone, Copy, Default)]
pub struct LabelOutline {
    pub rank: Rank,
    /// The first label of the innermost loop that it is in.
    pub head: Option<Label>,
    /// For the first label of a loop, the rank of the last thing in the loop.
    pub loop_end: Rank,
    /// A better name than its kind, for a label of a loop's own test or step.
    pub name: Option<&'static str>,
    onward: Onward,
}

#[derive(Default)]
pub struct Outline {
    pub calls: PrimaryMap<CallId, Call>,
    pub labels: SecondaryMap<Label, LabelOutline>,
    after_target: FxHashMap<(FunctionId, TargetId), Onward>,
    /// The statements are visited last first, so this falls.
    rank: Rank,
}

/// What surrounds a statement.
#[derive(Clone, Copy)]
struct Scope {
    function: FunctionId,
    head: Option<Label>,
    /// Where a `continue` goes.
    step: Onward,
}

impl Outline {
    pub fn new(program: &Program) -> Self {
        let mut outline = Self::default();
        for (id, function) in program.functions.iter().rev() {
            outline.link(&function.body, Onward::Return, Scope { function: id, head: None, step: Onward::Nowhere });
        }
        outline
    }

    pub fn after_label(&self, label: Label) -> Onward {
        self.labels[label].onward
    }

    /// Follows gotos. It ends, since every cycle has a label.
    pub fn resolve(&self, mut onward: Onward) -> Onward {
        while let Onward::Target(function, target) = onward {
            onward = self.after_target[&(function, target)];
        }
        onward
    }

    pub fn is_in_loop(&self, label: Label, head: Label) -> bool {
        (self.labels[head].rank..=self.labels[head].loop_end).contains(&self.labels[label].rank)
    }

    /// Where control goes from the start of `statements`, given where it goes after them.
    fn link(&mut self, statements: &[Statement], after: Onward, scope: Scope) -> Onward {
        statements.iter().rev().fold(after, |onward, statement| match &statement.kind {
            StatementKind::Cost(label) => self.add_label(*label, onward, scope),
            StatementKind::Call { callee, .. } => {
                let callee = if let ExpressionKind::Function(id) = callee.kind { Some(id) } else { None };
                let (place, rank) = (statement.place, self.next_rank());
                Onward::Call(self.calls.push(Call { place, caller: scope.function, callee, onward, rank }))
            }
            StatementKind::If { then, otherwise, .. } => {
                self.link(otherwise, onward, scope);
                self.link(then, onward, scope)
            }
            StatementKind::Loop { body, step } => self.link_loop(body, step, scope),
            StatementKind::Switch { arms, .. } => {
                for (label, target) in arms.iter().rev().filter_map(|arm| Some((arm.label?, arm.target))) {
                    self.add_label(label, Onward::Target(scope.function, target), scope);
                }
                Onward::Nowhere
            }
            StatementKind::Target(target) => {
                self.after_target.insert((scope.function, *target), onward);
                onward
            }
            StatementKind::Goto(target) => Onward::Target(scope.function, *target),
            StatementKind::Continue => scope.step,
            StatementKind::Return(_) => Onward::Return,
            StatementKind::Break | StatementKind::Exit(_) => Onward::Nowhere,
            _ => onward,
        })
    }

    fn link_loop(&mut self, body: &[Statement], step: &[Statement], scope: Scope) -> Onward {
        let (head, loop_end) = (body.first().and_then(as_label), self.next_rank());
        let scope = Scope { head, step: Onward::Nowhere, ..scope };
        let to_step = self.link(step, Onward::Nowhere, scope);
        self.link(body, to_step, Scope { step: to_step, ..scope });
        if let Some(head) = head {
            self.labels[head].loop_end = loop_end;
        }
        let first_of_step = step.first().and_then(as_label);
        let names = match (find_test(body), find_test(step)) {
            (_, Some([stay, leave])) => vec![(first_of_step, "loop test"), (stay, "loop again"), (leave, "loop exit")],
            (Some([stay, leave]), None) => {
                vec![(head, "loop test"), (stay, "loop body"), (leave, "loop exit"), (first_of_step, "loop step")]
            }
            (None, None) => vec![(first_of_step, "loop step")],
        };
        for (label, name) in names.into_iter().filter_map(|(label, name)| Some((label?, name))) {
            self.labels[label].name = Some(name);
        }
        Onward::Nowhere
    }

    fn add_label(&mut self, label: Label, onward: Onward, scope: Scope) -> Onward {
        self.labels[label] =
            LabelOutline { rank: self.next_rank(), head: scope.head, onward, ..LabelOutline::default() };
        Onward::Nowhere
    }

    fn next_rank(&mut self) -> Rank {
        self.rank -= 1;
        self.rank
    }
}

fn as_label(statement: &Statement) -> Option<Label> {
    if let StatementKind::Cost(label) = statement.kind { Some(label) } else { None }
}

/// The labels on the way into a loop and out of it, where the statements have its condition.
fn find_test(statements: &[Statement]) -> Option<[Option<Label>; 2]> {
    statements.iter().find_map(|statement| match statement.kind.bodies().map(|arms| arms.map(Vec::as_slice))? {
        [[stay], [leave, last]] if last.kind == StatementKind::Break => Some([stay, leave].map(as_label)),
        _ => None,
    })
}
