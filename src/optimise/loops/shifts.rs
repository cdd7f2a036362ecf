//! Replaces a shift by a loop's counter with a value that is shifted a little in each iteration.

use rustc_hash::FxHashMap;
use takt_semantics::operators::{Binary, bits, mask};
use takt_semantics::rtl::{Expression, Function, Operand, Operation, Program, Value};

use super::Loops;
use super::evolution::Evolution;
use crate::analysis::{Definitions, Facts, demanded_bits};
use crate::optimise::context::each_function;
use crate::optimise::edit::{append, pass_argument, rewrite_block};
use crate::options::Options;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, _| {
        function.operations().any(|operation| variable_shift(operation).is_some()) && reduce(function)
    });
}

/// `result = operand operator count`.
#[derive(Clone, Copy)]
struct Shift {
    result: Value,
    operator: Binary,
    operand: Operand,
    count: Operand,
}

fn variable_shift(operation: &Operation) -> Option<Shift> {
    let Operation::Compute { result, expression: Expression::Binary(operator, operand, count @ Operand::Value(_)) } =
        *operation
    else {
        return None;
    };
    operator.is_shift().then_some(Shift { result, operator, operand, count })
}

/// An operator and its constant count.
type Move = (Binary, u64);

fn reduce(function: &mut Function) -> bool {
    let Some(loops) = Loops::prepare(function) else { return false };
    let (definitions, facts, demanded) =
        (Definitions::of(function), Facts::of(function, &loops.flow), demanded_bits(function));
    let mut chosen = Vec::new();
    for (block, id) in loops.flow.order.iter().filter_map(|&block| Some((block, loops.flow.loop_of(block)?))) {
        for shift in
            function.blocks[block].instructions.iter().filter_map(|instruction| variable_shift(&instruction.operation))
        {
            let evolution = Evolution::of(function, &loops, id, &definitions);
            chosen.extend(moves(shift, &evolution, &facts, demanded[shift.result]).map(|moves| (id, shift, moves)));
        }
    }
    let mut carried: FxHashMap<Value, Value> = FxHashMap::default();
    for (id, shift, [first, each]) in chosen {
        let value = function.widths.push(function.widths[shift.result]);
        function.blocks[loops.header(id)].parameters.push(value);
        for (block, operand, (operator, count)) in
            [(loops.preheader(id), shift.operand, first), (loops.latch(id), value.into(), each)]
        {
            let argument = append(function, block, |emitter| emitter.with_constant(operator, operand, count));
            pass_argument(function, block, loops.header(id), argument);
        }
        carried.insert(shift.result, value);
    }
    for &block in &loops.flow.order {
        rewrite_block(function, block, |emitter, operation| {
            let found = variable_shift(operation).and_then(|shift| carried.get_key_value(&shift.result));
            found.map(|(&result, &value)| emitter.copy(result, value.into())).is_some()
        });
    }
    true
}

/// What makes the value for the first iteration from the shift's operand, and each later one from the one before.
fn moves(
    Shift { operator, operand, count, .. }: Shift,
    evolution: &Evolution,
    facts: &Facts,
    demanded: u64,
) -> Option<[Move; 2]> {
    let width = evolution.definitions.width(operand);
    let total = u64::from(bits(width));
    let step =
        evolution.step_without_wrap(count, facts).filter(|_| evolution.loops.is_invariant(operand, evolution.id))?;
    let first = evolution
        .first_range(count, facts)
        .as_constant()
        .filter(|&first| first < total && step.unsigned_abs() < total)?;
    let kept = mask(width) >> first;
    match operator {
        _ if step >= 0 => Some([(operator, first), (operator, step.unsigned_abs())]),
        // A falling count brings back bits, so none may have been lost, or they must come round again.
        Binary::ShiftLeft if operand.as_constant()? <= kept => {
            Some([(operator, first), (Binary::ShiftRightUnsigned, step.unsigned_abs())])
        }
        Binary::ShiftRightUnsigned | Binary::ShiftRightSigned if demanded <= kept => {
            Some([(Binary::RotateLeft, (total - first) % total), (Binary::RotateLeft, step.unsigned_abs())])
        }
        _ => None,
    }
}
