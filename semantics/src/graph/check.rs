//! The rules of well-formedness that ERTL and LTL share.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Block, BlockId, BranchKind, Call, Convention, Edge, FrameStatement, Function, Overflow};
use super::{Program, Terminator};
use crate::asm::{Names, check_instruction, check_marks};
use crate::chip::Chip;
use crate::isa::{Base, Constant, Effect, Instruction, Physical, RegisterName, RegisterSet};
use crate::table::BLOCKS_WORTH_SHARING;
use crate::trace::Malformed;

/// The index of a jump table is one byte.
const MAX_TABLE_ENTRIES: usize = 256;

pub(super) fn check<R: RegisterName, F: FrameStatement<R>>(
    program: &Program<R, F>,
    chip: &Chip,
) -> Result<(), Malformed> {
    let checker = Checker { program };
    checker.whole(chip).map_err(|reason| Malformed { function: "start-up".into(), reason })?;
    let blocks: usize = program.functions.values().map(|function| function.blocks.bound()).sum();
    program.functions.check_each(blocks >= BLOCKS_WORTH_SHARING, |id, function| {
        let rules = checker.function(function, id == program.entry).and_then(|()| F::check(function));
        rules.map_err(|reason| Malformed { function: function.name.clone(), reason })
    })
}

fn require(holds: bool, reason: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

fn flatten(values: &[Vec<Physical>]) -> RegisterSet {
    values.iter().flatten().copied().collect()
}

struct Checker<'a, R, F> {
    program: &'a Program<R, F>,
}

impl<R: RegisterName, F> Checker<'_, R, F> {
    fn whole(&self, chip: &Chip) -> Result<(), String> {
        let program = self.program;
        require(program.family == chip.family, "the program is for another family")?;
        require(program.functions.contains(program.entry), "the entry function does not exist")?;
        let all_exist = program.address_taken.iter().all(|&id| program.functions.contains(id));
        require(all_exist, "a function whose address is taken does not exist")?;
        program.setup.iter().try_for_each(|instruction| self.instruction(instruction, Physical::COUNT, false))
    }

    fn function(&self, function: &Function<R, F>, is_entry: bool) -> Result<(), String> {
        self.convention(&function.convention)?;
        require(function.blocks.contains(function.entry), "its entry block does not exist")?;
        let in_block = |id: BlockId| move |reason: String| format!("{id}: {reason}");
        for (id, block) in function.blocks.iter() {
            self.block(function, block, is_entry).map_err(in_block(id))?;
        }
        for (id, block) in function.blocks.iter() {
            let shape = match &block.terminator {
                Terminator::Branch { kind: BranchKind::Balanced { join }, .. } => balanced(function, id, *join),
                Terminator::Branch { kind: BranchKind::Counted, taken, .. } => counted(function, id, taken),
                _ => Ok(()),
            };
            shape.map_err(in_block(id))?;
        }
        Ok(())
    }

    fn convention(&self, convention: &Convention) -> Result<(), String> {
        for values in [&convention.parameters, &convention.results] {
            let distinct = flatten(values).count() as usize == values.iter().map(Vec::len).sum::<usize>();
            require(distinct, "its convention puts two bytes in one register")?;
        }
        require((flatten(&convention.results) & convention.preserved).is_empty(), "it preserves a result's register")?;
        match convention.overflow {
            Some(Overflow::Static(_)) => require(!convention.reentrant, "it is reentrant, but its overflow is static"),
            Some(Overflow::CallerFrame(_)) | None => Ok(()),
        }
    }

    fn block(&self, function: &Function<R, F>, block: &Block<R, F>, is_entry: bool) -> Result<(), String> {
        let marks = &self.program.marks;
        for statement in &block.statements {
            match &statement.action {
                Action::Execute(instruction, _) => self.instruction(instruction, function.register_bound, false)?,
                Action::Call(call) => self.call(call)?,
                Action::Mark(mark) => check_marks(&[*mark], marks)?,
                Action::Frame(_) => {}
            }
        }
        for edge in block.terminator.edges() {
            require(function.blocks.contains(edge.target), "an edge leads to a block that does not exist")?;
            require(edge.target != function.entry, "an edge leads to the entry")?;
            check_marks(&edge.marks, marks)?;
        }
        match &block.terminator {
            Terminator::Branch { test, .. } => {
                self.instruction(&test.with_target(Constant::number(0)), function.register_bound, true)
            }
            Terminator::Table { entries, .. } => {
                require((1..=MAX_TABLE_ENTRIES).contains(&entries.len()), "a table needs 1 to 256 entries")
            }
            Terminator::Return => require(!is_entry, "the entry function returns"),
            Terminator::Goto(_) | Terminator::Stop => Ok(()),
        }
    }

    fn instruction<S: RegisterName>(
        &self,
        instruction: &Instruction<S>,
        bound: usize,
        tests: bool,
    ) -> Result<(), String> {
        let program = self.program;
        let exists = |base: Base| match base {
            Base::Zero => true,
            Base::Global(id) => program.globals.contains(id),
            Base::Function(id) => program.functions.contains(id),
            Base::Anchor(_) => false,
        };
        let rules = || {
            check_instruction(instruction, program.family, exists)?;
            let mut registers = instruction.operands.iter().flat_map(|operand| operand.registers());
            require(registers.all(|name| name.index() < bound.max(Physical::COUNT)), "a register is past the bound")?;
            match instruction.opcode.definition().effect {
                Effect::Branch | Effect::Skip => require(tests, "a statement transfers control"),
                Effect::Jump | Effect::Call | Effect::Return => Err("only assembly has this instruction".into()),
                Effect::None | Effect::Copy | Effect::Load | Effect::Store | Effect::Other => {
                    require(!tests, "a test must branch or skip")
                }
            }
        };
        rules().map_err(|reason| {
            let names = Names { globals: &program.globals, functions: &program.function_names() };
            format!("`{}`: {reason}", instruction.display(|constant| names.constant(constant)))
        })
    }

    fn call(&self, call: &Call) -> Result<(), String> {
        let Some(id) = call.callee else {
            let pointer = self.program.family.instruction_set().call_pointer;
            let is_read = pointer.into_iter().all(|register| call.arguments.contains(register));
            return require(is_read, "an indirect call does not list its pointer");
        };
        require(id != self.program.entry, "the entry function is called")?;
        let callee = self.program.functions.get(id).ok_or("a callee does not exist")?;
        if call.arguments != flatten(&callee.convention.parameters) {
            return Err(format!("a call's arguments are not where `{}` has its parameters", callee.name));
        }
        if !(call.results - flatten(&callee.convention.results)).is_empty() {
            return Err(format!("a call's results are not where `{}` leaves them", callee.name));
        }
        Ok(())
    }
}

fn has_mark<R, F>(block: &Block<R, F>) -> bool {
    block.statements.iter().any(|statement| matches!(statement.action, Action::Mark(_)))
}

/// Every way from the branch in `start` reaches `join`, through no mark, call or loop.
fn balanced<R, F>(function: &Function<R, F>, start: BlockId, join: BlockId) -> Result<(), String> {
    // A depth-first search. A block maps to whether the search has left it.
    let mut left: FxHashMap<BlockId, bool> = FxHashMap::default();
    let mut pending = vec![(start, false)];
    while let Some((id, leaving)) = pending.pop() {
        if leaving || left.contains_key(&id) {
            require(leaving || left[&id], "a balanced conditional holds a loop")?;
            left.insert(id, true);
            continue;
        }
        left.insert(id, false);
        pending.push((id, true));
        let block = &function.blocks[id];
        if id != start {
            let calls = block.statements.iter().any(|statement| matches!(statement.action, Action::Call(_)));
            require(!calls && !has_mark(block), "a balanced conditional holds a mark or a call")?;
        }
        let goes_on = matches!(
            block.terminator,
            Terminator::Goto(_) | Terminator::Branch { kind: BranchKind::Balanced { .. }, .. }
        );
        require(goes_on, "a way through a balanced conditional misses its join")?;
        for edge in block.terminator.edges() {
            require(edge.marks.is_empty(), "a balanced conditional holds a mark or a call")?;
            if edge.target != join {
                pending.push((edge.target, false));
            }
        }
    }
    Ok(())
}

/// `taken` leads back to `end` through no mark, and the loop has no other exit.
fn counted<R, F>(function: &Function<R, F>, end: BlockId, taken: &Edge) -> Result<(), String> {
    let mut seen = FxHashSet::default();
    let mut pending = vec![taken];
    while let Some(edge) = pending.pop() {
        let block = &function.blocks[edge.target];
        require(edge.marks.is_empty() && !has_mark(block), "a counted loop holds a mark")?;
        if seen.insert(edge.target) && edge.target != end {
            let stays = matches!(
                block.terminator,
                Terminator::Goto(_)
                    | Terminator::Branch { kind: BranchKind::Balanced { .. } | BranchKind::Counted, .. }
            );
            require(stays, "a counted loop has another exit")?;
            pending.extend(block.terminator.edges());
        }
    }
    require(seen.contains(&end), "a counted branch closes no loop")
}
