//! Removes block parameters that always equal another operand.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Operation, Value};

use crate::analysis::Flow;
use crate::optimise::edit::{Substitution, retain_by};

/// How many other parameters one is compared with.
const MAX_RIVALS: usize = 16;

/// For each block with parameters, the arguments of each edge into it. The first edge is a forward one.
type Incoming<'a> = SecondaryMap<BlockId, Vec<&'a [Operand]>>;

/// For each parameter, the one operand that flows to it, which is itself if there are several.
/// `Some(None)` while nothing is known to flow there.
type Sources = SecondaryMap<Value, Option<Option<Operand>>>;

/// Returns whether any was removed.
pub fn remove_redundant(function: &mut Function, flow: &Flow) -> bool {
    let joins: Vec<BlockId> =
        flow.order[1..].iter().copied().filter(|&block| !function.blocks[block].parameters.is_empty()).collect();
    let mut incoming = Incoming::new();
    for edge in flow.order.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
        if !edge.arguments.is_empty() {
            incoming[edge.target].push(&edge.arguments);
        }
    }
    let mut sources = find_sources(function, &joins, &incoming);
    find_twins(function, &joins, &incoming, &mut sources);
    let mut substitution = Substitution::default();
    let mut changed = false;
    for &block in &joins {
        let replacement = |parameter: Value| sources[parameter].flatten().filter(|&source| source != parameter.into());
        let parameters = &mut function.blocks[block].parameters;
        let keep: SmallVec<[bool; 8]> = parameters.iter().map(|&parameter| replacement(parameter).is_none()).collect();
        if !keep.contains(&false) {
            continue;
        }
        changed = true;
        for &parameter in parameters.iter() {
            replacement(parameter).into_iter().for_each(|operand| substitution.replace(parameter, operand));
        }
        retain_by(parameters, &keep);
        for from in flow.distinct_predecessors(block) {
            let edges = function.blocks[from].terminator.edges_mut();
            edges
                .into_iter()
                .filter(|edge| edge.target == block)
                .for_each(|edge| retain_by(&mut edge.arguments, &keep));
        }
    }
    substitution.apply(function);
    changed
}

/// Each parameter is first assumed to have one source, so that values which merely circle through nested loops are
/// found too.
fn find_sources(function: &Function, joins: &[BlockId], incoming: &Incoming) -> Sources {
    let mut sources = Sources::new();
    joins.iter().flat_map(|&block| &function.blocks[block].parameters).for_each(|&value| sources[value] = Some(None));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in joins {
            for (index, &parameter) in function.blocks[block].parameters.iter().enumerate() {
                let itself = Operand::Value(parameter);
                if sources[parameter] == Some(Some(itself)) {
                    continue;
                }
                let resolve =
                    |operand: Operand| operand.as_value().and_then(|value| sources[value]).unwrap_or(Some(operand));
                let others =
                    incoming[block].iter().map(|arguments| arguments[index]).filter(|&argument| argument != itself);
                let mut flowing = others.filter_map(resolve);
                let first = flowing.next();
                // A back edge may still carry what the parameter was thought to be in the sweep before.
                let agree = flowing.all(|operand| Some(operand) == first || sources[parameter] == Some(Some(operand)));
                let source = Some(if agree { first } else { Some(itself) });
                changed |= std::mem::replace(&mut sources[parameter], source) != source;
            }
        }
    }
    sources
}

/// Two parameters of a block are equal if every edge passes them the same operand, or changes both alike.
fn find_twins(function: &Function, joins: &[BlockId], incoming: &Incoming, sources: &mut Sources) {
    let is_needed = |sources: &Sources, value: Value| sources[value] == Some(Some(value.into()));
    let mut steps: FxHashMap<Operand, (Value, Operand)> = FxHashMap::default();
    for operation in function.operations().take_while(|_| !joins.is_empty()) {
        if let Operation::Compute { result, expression } = *operation
            && let Expression::Binary(Binary::Add, Operand::Value(from), step @ Operand::Constant(..))
            | Expression::Offset(Operand::Value(from), step @ Operand::Constant(..)) = expression
            && is_needed(sources, from)
        {
            steps.insert(result.into(), (from, step));
        }
    }
    for &block in joins.iter().filter(|&&block| function.blocks[block].parameters.len() > 1) {
        let parameters = &function.blocks[block].parameters;
        // Twins have the same argument on the first edge.
        let mut by_first: FxHashMap<Operand, SmallVec<[usize; 2]>> = FxHashMap::default();
        for (index, &parameter) in parameters.iter().enumerate() {
            if !is_needed(sources, parameter) {
                continue;
            }
            let is_twin = |&other: &usize| {
                let is_either = |operand: Operand| operand == parameter.into() || operand == parameters[other].into();
                incoming[block].iter().map(|arguments| (arguments[index], arguments[other])).all(|(left, right)| {
                    let stepped = steps.get(&left).zip(steps.get(&right));
                    left == right
                        || is_either(left) && is_either(right)
                        || stepped.is_some_and(|(left, right)| {
                            is_either(left.0.into()) && is_either(right.0.into()) && left.1 == right.1
                        })
                })
            };
            let rivals = by_first.entry(incoming[block][0][index]).or_default();
            match rivals.iter().rev().take(MAX_RIVALS).copied().find(is_twin) {
                Some(twin) => sources[parameter] = Some(Some(parameters[twin].into())),
                None => rivals.push(index),
            }
        }
    }
}
