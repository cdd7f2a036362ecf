//! What one statement of ERTL or LTL does to a register.

use takt_semantics::graph::{Action, Statement};
use takt_semantics::isa::RegisterName;

/// Whether the statement may change the register. A call may change any.
pub fn writes<R: RegisterName, F>(statement: &Statement<R, F>, register: R) -> bool {
    match &statement.action {
        Action::Execute(instruction, _) => {
            instruction.accesses().iter().any(|&(name, role)| name == register && role.writes())
        }
        Action::Call(_) | Action::Frame(_) => true,
        Action::Mark(_) => false,
    }
}

/// Whether the statement may read or change the register.
pub fn touches<R: RegisterName, F>(statement: &Statement<R, F>, register: R) -> bool {
    match &statement.action {
        Action::Execute(instruction, _) => instruction.accesses().iter().any(|&(name, _)| name == register),
        Action::Call(_) | Action::Frame(_) => true,
        Action::Mark(_) => false,
    }
}
