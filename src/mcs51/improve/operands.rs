//! Reads a directly addressed object where it is needed, and a shifted-out bit from the carry.

use rustc_hash::FxHashMap;
use takt_semantics::ertl::{Block, Statement};
use takt_semantics::graph::{Action, Terminator};
use takt_semantics::isa::mcs51::{A, CARRY, Opcode};
use takt_semantics::isa::{Constant, Instruction, Operand, Register, Role, Watch};

use super::{Rule, copies_of_accumulator, is_virtual, parts, plain, writes};
use crate::backend::liveness::Live;
use crate::backend::select::Test;
use crate::mcs51::registers::{DIRECT_END, accumulator};

pub fn fold(block: &mut Block, live: &mut Live<Register>) {
    branch_on_carry(block);
    // Registers that die in this block, with the address of the byte that each was loaded from and still equals.
    let mut loaded: FxHashMap<Register, Constant> = FxHashMap::default();
    let mut in_accumulator = None;
    for statement in &mut block.statements {
        match &mut statement.action {
            Action::Execute(instruction, Watch::NONE) => substitute(instruction, &loaded),
            Action::Mark(_) => continue,
            Action::Execute(..) | Action::Call(_) | Action::Frame(_) => {
                loaded.clear();
                in_accumulator = None;
                continue;
            }
        }
        let Action::Execute(instruction, _) = statement.action else { continue };
        for (operand, _) in instruction.roles().filter(|(_, role)| role.writes()) {
            match operand {
                Operand::Address(address) | Operand::AddressBit(address, _) => {
                    loaded.retain(|_, source| *source != address)
                }
                Operand::Indirect(_) => loaded.clear(),
                _ => operand.registers().for_each(|register| _ = loaded.remove(&register)),
            }
            in_accumulator.take_if(|_| operand.is_memory() || operand.registers().any(|register| register == A.into()));
        }
        match parts(&instruction) {
            (Opcode::Mov, target, Operand::Address(address)) if target == accumulator() => {
                in_accumulator =
                    Some(address).filter(|address| address.as_number().is_some_and(|number| number < DIRECT_END));
            }
            (Opcode::Mov, Operand::Register(target), source)
                if source == accumulator() && is_virtual(target) && !live.contains(target) =>
            {
                loaded.extend(in_accumulator.map(|address| (target, address)));
            }
            _ => {}
        }
    }
    if let Terminator::Branch { test, watch: Watch::NONE, .. } = &mut block.terminator {
        substitute(test, &loaded);
    }
}

/// A copy between virtual registers stays, as it is likely to be free.
fn substitute(instruction: &mut Instruction<Register>, loaded: &FxHashMap<Register, Constant>) {
    if let Some((Operand::Register(source), Role::Read)) = instruction.roles().nth(1)
        && let Some(&address) = loaded.get(&source)
        && !instruction.as_copy().is_some_and(|(target, _)| is_virtual(target))
    {
        let mut direct = *instruction;
        direct.operands[1] = Operand::Address(address);
        if direct.form().is_some() {
            *instruction = Rule::DirectOperand.gives(direct);
        }
    }
}

/// A branch on the bit that the latest shift has moved into the carry.
fn branch_on_carry(block: &mut Block) {
    let Terminator::Branch { test, .. } = &mut block.terminator else { return };
    let (opcode @ (Opcode::Jb | Opcode::Jnb), Operand::RegisterBit(tested, bit), _) = parts(test) else { return };
    let sets_carry = |statement: &Statement| match &statement.action {
        Action::Execute(instruction, _) => instruction.opcode.definition().flags_written & CARRY != 0,
        Action::Call(_) | Action::Frame(_) => true,
        Action::Mark(_) => false,
    };
    let Some(index) = block.statements.iter().rposition(sets_carry).filter(|_| tested == A.into()) else { return };
    let shifts_it_out = match plain(&block.statements[index]) {
        Some((Opcode::Rrc, ..)) => bit == 0,
        Some((Opcode::Rlc, ..)) => bit == 7,
        Some((Opcode::Add, _, source)) => bit == 7 && source == accumulator(),
        _ => false,
    };
    let (before, after) = block.statements.split_at(index);
    let shifted = copies_of_accumulator(before);
    let is_same =
        |register: Register| shifted.contains(&register) && !after.iter().any(|later| writes(later, register));
    if shifts_it_out && copies_of_accumulator(&block.statements).into_iter().any(is_same) {
        Rule::BranchOnCarry.fire();
        *test = Instruction::new(if opcode == Opcode::Jb { Opcode::Jc } else { Opcode::Jnc }, [Test::TARGET]);
    }
}
