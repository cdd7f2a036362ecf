//! Faults in Clight.

use takt_semantics::clight::{ChildMut, ExpressionKind, LvalueKind, Program, Statement, StatementKind};

use crate::random::Random;
use crate::rtl::{any_comparison, any_operator, corrupt_initial_value};
use crate::{Corrupt, Kind};

impl Corrupt for Program {
    fn corrupt(&mut self, kind: Kind, random: &mut Random) -> Option<()> {
        let function = random.pick(self.functions.values_mut())?;
        let other_local = random.pick(function.locals.keys());
        let body = descend(&mut function.body, random);
        let is_label = |statement: &Statement| matches!(statement.kind, StatementKind::Cost(_));
        let child = match kind {
            Kind::Object => return corrupt_initial_value(&mut self.globals, random),
            Kind::Label => return random.remove(body, is_label),
            Kind::Dropped => return random.remove(body, |statement| !is_label(statement)),
            Kind::Order => return random.swap_neighbours(body),
            Kind::Operand | Kind::Opcode | Kind::Condition | Kind::Offset => {
                let mut child = random.pick(body).and_then(|statement| random.pick(statement.kind.children_mut()))?;
                for _ in 0..random.below(4) {
                    child = random.pick(child.children())?;
                }
                child
            }
        };
        match child {
            ChildMut::Expression(expression) => match (kind, &mut expression.kind) {
                (Kind::Operand, ExpressionKind::Binary(_, left, right)) => std::mem::swap(left, right),
                (Kind::Opcode, ExpressionKind::Binary(operator, ..)) => *operator = any_operator(random),
                (Kind::Condition, ExpressionKind::Compare(comparison, ..)) => *comparison = any_comparison(random),
                (Kind::Offset, ExpressionKind::Constant(bits)) => *bits ^= u64::from(random.bit()),
                _ => return None,
            },
            ChildMut::Lvalue(lvalue) => match (kind, &mut lvalue.kind) {
                (Kind::Operand, LvalueKind::Local(local)) => *local = other_local?,
                (Kind::Offset, LvalueKind::Part(_, offset)) => *offset ^= 1,
                _ => return None,
            },
        }
        Some(())
    }
}

/// `body`, or a list of statements at some depth within it.
fn descend<'a>(body: &'a mut Vec<Statement>, random: &mut Random) -> &'a mut Vec<Statement> {
    let nests = |&index: &usize| body[index].kind.bodies().into_iter().flatten().next().is_some();
    let Some(index) = random.pick((0..body.len()).filter(nests)).filter(|_| random.below(3) != 0) else { return body };
    descend(random.pick(body[index].kind.bodies_mut().into_iter().flatten()).unwrap(), random)
}
