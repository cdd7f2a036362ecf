//! Where control goes after each statement of a function, worked out once so that a jump takes constant time.

use cranelift_entity::SecondaryMap;

use super::{Function, LocalId, Statement, StatementKind, TargetId};

/// A position in `Control::points`.
pub type Index = u32;

/// Stands for running off the end of the function.
pub const END: Index = Index::MAX;

pub struct Point<'a> {
    pub statement: &'a Statement,
    /// What follows: for an `If`, its `then` arm; for a `Loop`, its body; for `Break` and `Continue`, where they go.
    pub next: Index,
    /// The other arm of an `If`.
    pub otherwise: Index,
}

pub struct Control<'a> {
    pub function: &'a Function,
    pub points: Vec<Point<'a>>,
    pub start: Index,
    pub targets: SecondaryMap<TargetId, Index>,
    /// The locals that are objects, and each one's position among them.
    pub objects: Vec<LocalId>,
    pub ranks: SecondaryMap<LocalId, Option<u32>>,
}

/// Where `Break` and `Continue` go.
#[derive(Clone, Copy)]
struct Exits {
    after: Index,
    step: Index,
}

impl<'a> Control<'a> {
    pub fn new(function: &'a Function) -> Self {
        let in_memory = function.locals_in_memory();
        let objects: Vec<LocalId> = function.locals.keys().filter(|&id| in_memory[id]).collect();
        let ranks = objects.iter().copied().zip((0..).map(Some)).collect();
        let mut control =
            Self { function, points: Vec::new(), start: END, targets: SecondaryMap::new(), objects, ranks };
        control.start = control.link(&function.body, END, Exits { after: END, step: END });
        control
    }

    /// Adds statements that are followed by `next`, and gives the first.
    fn link(&mut self, statements: &'a [Statement], mut next: Index, exits: Exits) -> Index {
        for statement in statements.iter().rev() {
            let index = self.points.len();
            self.points.push(Point { statement, next, otherwise: END });
            match &statement.kind {
                StatementKind::If { then, otherwise, .. } => {
                    self.points[index].next = self.link(then, next, exits);
                    self.points[index].otherwise = self.link(otherwise, next, exits);
                }
                StatementKind::Loop { body, step } => {
                    let step = self.link(step, index as Index, Exits { after: next, step: END });
                    self.points[index].next = self.link(body, step, Exits { after: next, step });
                }
                StatementKind::Break => self.points[index].next = exits.after,
                StatementKind::Continue => self.points[index].next = exits.step,
                StatementKind::Target(target) => self.targets[*target] = index as Index,
                _ => {}
            }
            next = index as Index;
        }
        next
    }
}
