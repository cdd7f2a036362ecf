//! Turns `mov t, a; mov a, x` into `xch a, x` where x dies. The two registers then have each other's parts, so they
//! swap names until both are dead, or until a second exchange swaps them back.

use takt_semantics::chip::Family;
use takt_semantics::graph::Action;
use takt_semantics::isa::mcs51::Opcode::{Mov, Xch};
use takt_semantics::isa::{Instruction, Operand, Physical, RegisterSet};
use takt_semantics::ltl::{Function, Statement};

use super::{Rule, execute, plain};
use crate::backend::liveness::{Live, Liveness};
use crate::mcs51::registers::{accumulator, is_allocatable, named};

/// The most statements in which names are swapped.
const REACH: usize = 32;

pub fn function(function: &mut Function) {
    // Callers rely on the registers that the function does not write, even those that it has no more use for.
    let instructions =
        function.blocks.values().flat_map(|block| &block.statements).filter_map(|statement| match &statement.action {
            Action::Execute(instruction, _) => Some(instruction),
            _ => None,
        });
    let accesses = instructions.flat_map(Instruction::accesses);
    let written: RegisterSet = accesses.filter(|(_, role)| role.writes()).map(|(name, _)| name).collect();
    let (liveness, mut live) = (Liveness::of(function, Family::Mcs51), Live::new(function.register_bound));
    for id in function.blocks.ids().collect::<Vec<_>>() {
        liveness.before_terminator(function, id, &mut live);
        block(&mut function.blocks[id].statements, &live, written);
    }
}

fn block(statements: &mut Vec<Statement>, live: &Live<Physical>, written: RegisterSet) {
    let mut index = 0;
    while index < statements.len() {
        if let Some((kept, fetched)) = exchange(&statements[index..], live)
            && written.contains(fetched)
            && let Some((length, swaps_back)) = extent(&statements[index + 2..], kept, fetched, live)
        {
            Rule::Exchange.fire();
            let other = |name: Physical| {
                if name == kept {
                    fetched
                } else if name == fetched {
                    kept
                } else {
                    name
                }
            };
            for statement in &mut statements[index + 2..][..length] {
                if let Action::Execute(instruction, _) = &mut statement.action {
                    *instruction = instruction.map(other, |constant| constant);
                }
            }
            for start in swaps_back.then_some(index + 2 + length).into_iter().chain([index]) {
                statements.remove(start + 1);
                statements[start].action = execute(Xch, [accumulator(), named(fetched)]);
            }
        }
        index += 1;
    }
}

/// If the statements begin by keeping A in one register and fetching another for the last time: those two.
fn exchange(statements: &[Statement], live: &Live<Physical>) -> Option<(Physical, Physical)> {
    let ([first, second], rest) = statements.split_first_chunk()?;
    let ((Mov, Operand::Register(kept), source), (Mov, target, Operand::Register(fetched))) =
        (plain(first)?, plain(second)?)
    else {
        return None;
    };
    let are_values = kept != fetched && is_allocatable(kept) && is_allocatable(fetched);
    (source == accumulator() && target == source && are_values && is_dead(rest, fetched, live))
        .then_some((kept, fetched))
}

/// How many statements need the names swapped, and whether an exchange follows that swaps them back.
fn extent(statements: &[Statement], kept: Physical, fetched: Physical, live: &Live<Physical>) -> Option<(usize, bool)> {
    let is_either = |name: Physical| name == kept || name == fetched;
    let is_same_kind = (kept.0 < Physical::BANK) == (fetched.0 < Physical::BANK);
    for length in 0..=statements.len().min(REACH) {
        let rest = &statements[length..];
        if is_dead(rest, kept, live) && is_dead(rest, fetched, live) {
            return Some((length, false));
        }
        if exchange(rest, live) == Some((fetched, kept)) {
            return Some((length, true));
        }
        // Pointers and bits need particular registers, and only a move from A costs the same for either kind.
        let can_swap = match &rest.first()?.action {
            Action::Execute(instruction, _) if instruction.accesses().iter().any(|&(name, _)| is_either(name)) => {
                let is_plain = |operand: &Operand<_, _>| {
                    matches!(operand, Operand::Register(_)) || !operand.registers().any(is_either)
                };
                instruction.operands.iter().all(is_plain)
                    && (is_same_kind || instruction.operands[..2].contains(&accumulator()))
            }
            Action::Execute(..) | Action::Mark(_) => true,
            Action::Call(_) | Action::Frame(_) => false,
        };
        if !can_swap {
            break;
        }
    }
    None
}

/// Whether the register is surely not needed at the start of the statements, after which `live` holds.
fn is_dead(statements: &[Statement], register: Physical, live: &Live<Physical>) -> bool {
    for statement in statements.iter().take(2 * REACH) {
        match &statement.action {
            Action::Execute(instruction, _) => {
                let accesses = instruction.accesses();
                let mut roles = accesses.iter().filter(|&&(name, _)| name == register).peekable();
                if roles.peek().is_some() {
                    return roles.all(|(_, role)| !role.reads());
                }
            }
            Action::Call(call) if call.arguments.contains(register) => return false,
            Action::Call(_) | Action::Mark(_) | Action::Frame(_) => {}
        }
    }
    statements.len() <= 2 * REACH && !live.contains(register)
}
