//! Does once, where paths meet, what each of them ends by doing.

use std::mem::discriminant;

use cranelift_entity::SecondaryMap;
use takt_semantics::marks::Mark;
use takt_semantics::rtl::{
    Block, BlockId, Edge, Expression, Function, Instruction, Operand, Operation, Program, Terminator, Value,
};

use crate::analysis::Flow;
use crate::optimise::context::{each_function, repeat};
use crate::optimise::edit::{funnel, pass_argument, rename_results};
use crate::optimise::simplify::{is_removable, use_counts};
use crate::options::Options;

/// Each round can merge a further subset of the paths that are left.
const ROUNDS: usize = 4;
/// Bounds the comparisons at a join with very many paths.
const MAX_GROUPS: usize = 32;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| {
        // For speed, only stores that all paths make are merged, which costs neither a jump nor a copy.
        let is_eager = !context.wants_speed();
        let joined = (is_eager
            || function.blocks.values().any(|block| matches!(block.terminator, Terminator::Switch { .. })))
            && join_returns(function);
        repeat(ROUNDS, function, context, |function, _| merge(function, is_eager)) || joined
    });
}

/// Leads all returns to one block.
fn join_returns(function: &mut Function) -> bool {
    let returns: Vec<BlockId> = function
        .blocks
        .ids()
        .filter(|&block| matches!(function.blocks[block].terminator, Terminator::Return(_)))
        .collect();
    let [.., _, last] = returns[..] else { return false };
    let parameters: Vec<Value> = function.results.iter().map(|&width| function.widths.push(width)).collect();
    let terminator = Terminator::Return(parameters.iter().copied().map(Operand::Value).collect());
    let exit = function.blocks.push(Block {
        parameters,
        instructions: Vec::new(),
        terminator,
        place: function.blocks[last].place,
    });
    for block in returns {
        let terminator = &mut function.blocks[block].terminator;
        *terminator = Terminator::Goto(Edge {
            arguments: terminator.operands().into_iter().copied().collect(),
            ..Edge::to(exit)
        });
    }
    true
}

fn merge(function: &mut Function, is_eager: bool) -> bool {
    let (flow, uses) = (Flow::of(function), use_counts(function));
    let mut changed = false;
    for &join in flow.order.iter().filter(|&&join| flow.predecessors(join).len() > 1) {
        let mut groups: Vec<Vec<Tail>> = Vec::new();
        let is_same_way = |from: BlockId| flow.dominates(join, from) == flow.closes_cycle(join);
        for tail in flow
            .distinct_predecessors(join)
            .filter(|&from| is_same_way(from))
            .filter_map(|from| Tail::of(function, from, &uses))
        {
            match groups.iter_mut().take(MAX_GROUPS).find(|group| group[0].matches(&tail, function)) {
                Some(group) => group.push(tail),
                None => groups.push(vec![tail]),
            }
        }
        let is_free = |group: &[Tail]| {
            group.len() == flow.predecessors(join).len()
                && matches!(group[0].instruction.operation, Operation::Store { .. })
        };
        for group in groups.into_iter().filter(|group| group.len() > 1 && (is_eager || is_free(group))) {
            merge_group(function, group, join, is_eager, &uses);
            changed = true;
        }
    }
    changed
}

/// The last instruction of a block that ends in a jump.
struct Tail {
    block: BlockId,
    index: usize,
    instruction: Instruction,
    /// Those that follow it, if it must stay before them.
    marks: Vec<Mark>,
    /// For each argument of the jump, which of the instruction's results it is, if any.
    passed: Vec<Option<usize>>,
}

impl Tail {
    /// `None` unless the jump is all that uses the results.
    fn of(function: &Function, block: BlockId, uses: &SecondaryMap<Value, u32>) -> Option<Self> {
        let code = &function.blocks[block];
        let Terminator::Goto(edge) = &code.terminator else { return None };
        let index =
            code.instructions.iter().rposition(|instruction| !matches!(instruction.operation, Operation::Mark(_)))?;
        let operation = &code.instructions[index].operation;
        let results = operation.results();
        let passed: Vec<Option<usize>> = edge
            .arguments
            .iter()
            .map(|&argument| results.iter().position(|&result| argument == result.into()))
            .collect();
        let is_private =
            results.iter().map(|&result| uses[result] as usize).sum::<usize>() == passed.iter().flatten().count();
        let later = code.instructions[index..].iter().filter_map(|instruction| match instruction.operation {
            Operation::Mark(mark) => Some(mark),
            _ => None,
        });
        let marks =
            if moves_past_marks(operation) { Vec::new() } else { later.chain(edge.marks.iter().copied()).collect() };
        is_private.then(|| Self { block, index, instruction: code.instructions[index].clone(), marks, passed })
    }

    /// Whether one instruction can stand for both, with at most one operand, or a call's arguments, passed to it.
    fn matches(&self, other: &Self, function: &Function) -> bool {
        let (own, theirs) = (&self.instruction.operation, &other.instruction.operation);
        let widths = |operation: &Operation| -> Vec<u8> {
            let operands = operation.operands().into_iter().map(|&operand| function.width(operand));
            operands.chain(operation.results().iter().map(|&result| function.widths[result])).collect()
        };
        if discriminant(own) != discriminant(theirs)
            || self.marks != other.marks
            || self.passed != other.passed
            || widths(own) != widths(theirs)
        {
            return false;
        }
        let pairs = own.operands().into_iter().zip(theirs.operands()).enumerate();
        let differing: Vec<(usize, bool)> = pairs
            .filter(|(_, (one, other))| one != other)
            .map(|(index, (one, other))| (index, one.as_value().and(other.as_value()).is_some()))
            .collect();
        let may_differ = match own {
            Operation::Call { .. } | Operation::Store { .. } => {
                differing.iter().all(|&(index, are_values)| index > 0 || are_values)
            }
            Operation::Compute { expression: Expression::Resize(_), .. } => differing.is_empty(),
            _ => differing.len() <= 1 && differing.iter().all(|&(_, are_values)| are_values),
        };
        // What is left to compare is the operator, the space, the offset and the like.
        let mut renamed = theirs.clone();
        renamed.operands_mut().into_iter().zip(own.operands()).for_each(|(operand, own)| *operand = *own);
        let mut results = own.results().iter();
        rename_results(&mut renamed, |result| *result = results.next().copied().unwrap_or(*result));
        may_differ && renamed == *own
    }
}

fn moves_past_marks(operation: &Operation) -> bool {
    is_removable(operation)
        || matches!(
            operation,
            Operation::Store { volatile: false, .. } | Operation::Copy { .. } | Operation::Fill { .. }
        )
}

/// Moves the tails to a new block before `join`, and goes on with the instructions before them while all match.
fn merge_group(
    function: &mut Function,
    mut group: Vec<Tail>,
    mut join: BlockId,
    goes_on: bool,
    uses: &SecondaryMap<Value, u32>,
) {
    loop {
        let blocks: Vec<BlockId> = group.iter().map(|tail| tail.block).collect();
        join = funnel(function, &blocks, join);
        move_tails(function, &group, join);
        let Some(earlier) = blocks.iter().map(|&block| Tail::of(function, block, uses)).collect::<Option<Vec<Tail>>>()
        else {
            return;
        };
        if !goes_on || !earlier.iter().all(|tail| earlier[0].matches(tail, function)) {
            return;
        }
        group = earlier;
    }
}

/// `shared` is empty, and passes its parameters on.
fn move_tails(function: &mut Function, group: &[Tail], shared: BlockId) {
    let mut instruction = group[0].instruction.clone();
    rename_results(&mut instruction.operation, |result| *result = function.widths.push(function.widths[*result]));
    for (index, operand) in instruction.operation.operands_mut().into_iter().enumerate() {
        let of = |tail: &Tail| *tail.instruction.operation.operands()[index];
        if group.iter().any(|tail| of(tail) != *operand) {
            let parameter = function.widths.push(function.width(*operand));
            function.blocks[shared].parameters.push(parameter);
            group.iter().for_each(|tail| pass_argument(function, tail.block, shared, of(tail)));
            *operand = parameter.into();
        }
    }
    let keeps_marks = moves_past_marks(&instruction.operation);
    for tail in group {
        let code = &mut function.blocks[tail.block];
        code.instructions.drain(tail.index..if keeps_marks { tail.index + 1 } else { code.instructions.len() });
        for edge in code.terminator.edges_mut() {
            edge.marks.retain(|_| keeps_marks);
            for (argument, result) in edge.arguments.iter_mut().zip(&tail.passed) {
                *argument = result.map_or(*argument, |index| {
                    Operand::Undefined(function.widths[instruction.operation.results()[index]])
                });
            }
        }
    }
    let code = &mut function.blocks[shared];
    for edge in code.terminator.edges_mut() {
        edge.marks.clone_from(&group[0].marks);
        for (argument, result) in edge.arguments.iter_mut().zip(&group[0].passed) {
            *argument = result.map_or(*argument, |index| instruction.operation.results()[index].into());
        }
    }
    code.instructions.push(instruction);
}
