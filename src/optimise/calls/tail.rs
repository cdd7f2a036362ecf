//! Turns a function's call of itself, when it returns straight afterwards, into a jump to its start.

use takt_semantics::data::FunctionId;
use takt_semantics::rtl::{Block, BlockId, Edge, Function, Operand, Operation, Program, Terminator, Value};

use crate::optimise::context::each_function;
use crate::options::Options;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |id, function, _| make_loop(id, function));
}

fn make_loop(id: FunctionId, function: &mut Function) -> bool {
    let tails: Vec<BlockId> = function.blocks.ids().filter(|&block| ends_in_own_call(id, function, block)).collect();
    // Each activation must have memory of its own.
    let has_memory = function.slots.ids().next().is_some()
        || function.operations().any(|operation| matches!(operation, Operation::Allocate { .. }));
    if tails.is_empty() || has_memory {
        return false;
    }
    let start = function.entry;
    for block in tails {
        let code = &mut function.blocks[block];
        if let Some(Operation::Call { arguments, .. }) = code.instructions.pop().map(|call| call.operation) {
            code.terminator = Terminator::Goto(Edge { arguments, ..Edge::to(start) });
        }
    }
    let old = &function.blocks[start].parameters;
    let parameters: Vec<Value> =
        old.iter().map(|&parameter| function.widths.push(function.widths[parameter])).collect();
    let terminator = Terminator::Goto(Edge {
        arguments: parameters.iter().copied().map(Operand::Value).collect(),
        ..Edge::to(start)
    });
    function.entry =
        function.blocks.push(Block { parameters, instructions: Vec::new(), terminator, place: function.place });
    true
}

/// No mark may lie between the call and the return: the loop would pass it once, not once for each call.
fn ends_in_own_call(id: FunctionId, function: &Function, block: BlockId) -> bool {
    let code = &function.blocks[block];
    let Some(Operation::Call { results, callee, .. }) = code.instructions.last().map(|last| &last.operation) else {
        return false;
    };
    let returned: Vec<Operand> = match &code.terminator {
        Terminator::Return(values) => values.clone(),
        Terminator::Goto(edge)
            if let Block { parameters, instructions, terminator: Terminator::Return(values), .. } =
                &function.blocks[edge.target]
                && instructions.is_empty()
                && edge.marks.is_empty() =>
        {
            let index = |value: Operand| parameters.iter().position(|&parameter| value == parameter.into());
            values.iter().map(|&value| index(value).map_or(value, |index| edge.arguments[index])).collect()
        }
        _ => return false,
    };
    callee.as_function() == Some(id) && results.iter().map(|&result| Operand::Value(result)).eq(returned)
}
