//! Moves an operation on a join's parameter into the paths that lead there, if it then vanishes from all but one.
//! So `x ^ (c ? 27 : 0)` becomes `c ? x ^ 27 : x`.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::Globals;
use takt_semantics::operators::{Binary, Width, mask};
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Operation, Program, Value};

use crate::analysis::{Flow, homes};
use crate::optimise::context::{each_function, repeat};
use crate::optimise::edit::{append, split_edge};
use crate::optimise::loops::invariants::is_always_defined;
use crate::optimise::simplify::{constants, use_counts};
use crate::options::Options;

/// Each round takes one more operation of a chain.
const ROUNDS: usize = 3;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| {
        repeat(ROUNDS, function, context, |function, context| {
            let (flow, uses, homes) = (Flow::of(function), use_counts(function), homes(function));
            let joins =
                flow.order.iter().filter(|&&block| flow.predecessors(block).len() > 1 && !flow.closes_cycle(block));
            let moves: Vec<Move> =
                joins.filter_map(|&join| find(function, &flow, join, &uses, &homes, context.globals)).collect();
            moves.iter().for_each(|found| carry_out(function, found));
            !moves.is_empty()
        })
    });
}

struct Move {
    join: BlockId,
    /// Of the instruction in the join.
    index: usize,
    result: Value,
    /// The index of an earlier instruction that it needs, and the block to which that goes.
    raised: Option<(usize, BlockId)>,
    /// Each edge into the join, and the expression on it.
    edges: Vec<(BlockId, usize, Expression)>,
}

fn find(
    function: &Function,
    flow: &Flow,
    join: BlockId,
    uses: &SecondaryMap<Value, u32>,
    homes: &SecondaryMap<Value, Option<BlockId>>,
    globals: &Globals,
) -> Option<Move> {
    let code = &function.blocks[join];
    code.instructions.iter().enumerate().filter(|_| !code.parameters.is_empty()).find_map(|(index, instruction)| {
        let Operation::Compute { result, expression } = instruction.operation else { return None };
        if matches!(expression, Expression::Select(..)) {
            return None;
        }
        let width = function.widths[result];
        let is_local = |operand: &&Operand| operand.as_value().is_some_and(|value| homes[value] == Some(join));
        // The other operand may be computed in the join too, if it can be computed before the paths part.
        let early = |operand: &Operand| {
            code.instructions[..index].iter().position(|earlier| match earlier.operation {
                Operation::Compute { result, expression } if *operand == result.into() => {
                    !expression.operands().iter().any(is_local)
                        && is_always_defined(expression, function.widths[result])
                }
                _ => false,
            })
        };
        let raised = expression.operands().into_iter().find_map(early).zip(flow.dominator(join));
        let mut local = expression.operands().into_iter().filter(is_local).filter(|operand| early(operand).is_none());
        let parameter = local.next()?.as_value().filter(|&value| uses[value] == 1 && local.next().is_none())?;
        let position = code.parameters.iter().position(|&other| other == parameter)?;
        // A wider parameter would cost more copies than a free extension.
        if width > function.widths[parameter] || !is_always_defined(expression, width) {
            return None;
        }
        let mut edges = Vec::new();
        for from in flow.distinct_predecessors(join) {
            for (edge, way) in
                function.blocks[from].terminator.edges().into_iter().enumerate().filter(|(_, way)| way.target == join)
            {
                let mut on_edge = expression;
                on_edge
                    .operands_mut()
                    .into_iter()
                    .filter(|operand| **operand == parameter.into())
                    .for_each(|operand| *operand = way.arguments[position]);
                edges.push((from, edge, on_edge));
            }
        }
        (edges.iter().filter(|&&(.., on_edge)| !vanishes(on_edge, width, globals)).count() <= 1).then_some(Move {
            join,
            index,
            result,
            raised,
            edges,
        })
    })
}

fn vanishes(expression: Expression, width: Width, globals: &Globals) -> bool {
    let is_trivial = |operator: Binary, operand: Operand| match (operator, operand.as_constant()) {
        (Binary::Add | Binary::Or | Binary::Xor | Binary::And | Binary::Multiply, Some(0))
        | (Binary::Multiply, Some(1)) => true,
        (Binary::And, constant) => constant == Some(mask(width)),
        _ => false,
    };
    match expression {
        _ if constants::evaluate(expression, width, globals).is_some() => true,
        Expression::Binary(Binary::Subtract, _, right) | Expression::Offset(_, right) => right.as_constant() == Some(0),
        Expression::Binary(operator, left, right) => is_trivial(operator, left) || is_trivial(operator, right),
        _ => false,
    }
}

fn carry_out(function: &mut Function, &Move { join, index, result, raised, ref edges }: &Move) {
    function.blocks[join].instructions.remove(index);
    function.blocks[join].parameters.push(result);
    if let Some((index, above)) = raised {
        let instruction = function.blocks[join].instructions.remove(index);
        function.blocks[above].instructions.push(instruction);
    }
    for &(from, edge, expression) in edges {
        let (block, width) = (split_edge(function, from, edge), function.widths[result]);
        let argument = append(function, block, |emitter| emitter.compute(expression, width));
        function.blocks[block].terminator.edges_mut()[0].arguments.push(argument);
    }
}
