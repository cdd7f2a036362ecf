//! Copies a function for the calls that pass it only constant data, so that its other calls do not hold that in RAM.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use takt_semantics::data::FunctionId;
use takt_semantics::rtl::{Base, BlockId, Expression, Memory, Operand, Operation, Program, Value};

use super::can_move;
use crate::analysis::CallGraph;
use crate::optimise::cost::function_size;
use crate::optimise::frames::duplicate;

/// Each round reaches one call deeper.
const ROUNDS: usize = 4;
const LARGEST_COPY: u32 = 150;

type CallSite = (FunctionId, BlockId, usize);
/// Parameters that are given only constant data.
type Constant = FxHashSet<(FunctionId, Value)>;

/// Returns about how many bytes of code it has added.
pub fn separate(program: &mut Program) -> u64 {
    let (mut constant, mut added) = (Constant::default(), 0);
    for _ in 0..ROUNDS {
        for (callee, groups) in call_sites(program, &constant) {
            let size = function_size(&program.functions[callee]);
            if groups.len() > 1 && size > LARGEST_COPY {
                continue;
            }
            for (index, (is_constant, sites)) in groups.into_iter().enumerate() {
                let version = if index == 0 { callee } else { duplicate(program, callee) };
                added += if index == 0 { 0 } else { 2 * u64::from(size) };
                let parameters = program.functions[version].parameters().iter().zip(is_constant);
                constant.extend(
                    parameters.filter(|&(_, is_constant)| is_constant).map(|(&parameter, _)| (version, parameter)),
                );
                for (caller, block, position) in sites {
                    let operation = &mut program.functions[caller].blocks[block].instructions[position].operation;
                    if let Operation::Call { callee, .. } = operation {
                        *callee = Operand::function(version);
                    }
                }
            }
        }
    }
    added
}

/// The direct calls of each function that can be copied, by which of their arguments point to constant data.
fn call_sites(program: &Program, constant: &Constant) -> BTreeMap<FunctionId, BTreeMap<Vec<bool>, Vec<CallSite>>> {
    let calls = CallGraph::of(program);
    let mut sites: BTreeMap<FunctionId, BTreeMap<Vec<bool>, Vec<CallSite>>> = BTreeMap::new();
    for (caller, function) in program.functions.iter() {
        // This is only a guess, so one way into a block is enough.
        let mut derived: FxHashSet<Value> =
            function.parameters().iter().copied().filter(|&value| constant.contains(&(caller, value))).collect();
        for (block, code) in function.blocks.iter() {
            let is_constant = |derived: &FxHashSet<Value>, operand: Operand| match operand {
                Operand::Address { base: Base::Global(id), .. } => can_move(&program.globals[id]),
                _ => operand.as_value().is_some_and(|value| derived.contains(&value)),
            };
            for (position, instruction) in code.instructions.iter().enumerate() {
                match instruction.operation {
                    Operation::Compute {
                        result,
                        expression: Expression::Offset(from, _) | Expression::Select(_, from, _),
                    }
                    | Operation::Load { result, source: Memory { pointer: from, .. }, .. }
                        if function.widths[result] == 2 && is_constant(&derived, from) =>
                    {
                        _ = derived.insert(result)
                    }
                    Operation::Call { callee, ref arguments, .. }
                        if let Some(callee) = callee
                            .as_function()
                            .filter(|&id| !calls.is_recursive(id) && !calls.is_address_taken(id)) =>
                    {
                        let kinds = arguments.iter().map(|&argument| is_constant(&derived, argument)).collect();
                        sites.entry(callee).or_default().entry(kinds).or_default().push((caller, block, position));
                    }
                    _ => {}
                }
            }
            for edge in code.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    if is_constant(&derived, argument) {
                        derived.insert(parameter);
                    }
                }
            }
        }
    }
    sites
}
