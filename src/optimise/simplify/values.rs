//! One sweep in reverse postorder that propagates constants and copies, applies the rules and numbers values.
//! Branches are decided on the way, so what an untaken edge would have passed never blocks a constant.

use cranelift_entity::SecondaryMap;
use takt_semantics::operators::{Width, mask};
use takt_semantics::rtl::{Arm, Block, BlockId, Expression, Function, Instruction, Operand, Operation, Terminator};

use super::builder::{Builder, defined};
use super::conditions::Outcome;
use super::{constants, use_counts};
use crate::analysis::Flow;
use crate::optimise::context::{Context, Signature};
use crate::optimise::edit::{Emitter, Extension, Substitution};

/// Returns whether anything changed.
pub fn simplify(function: &mut Function, flow: &Flow, context: &Context) -> bool {
    let uses = use_counts(function);
    let builder = Builder::new(Emitter::new(&mut function.widths, function.place), context, flow, uses);
    let mut sweep = Sweep { builder, context, substitution: Substitution::default(), changed: false };
    // For each block that is entered: the argument that all edges so far agree on, for each parameter.
    let mut entered: SecondaryMap<BlockId, Option<Vec<Option<Operand>>>> = SecondaryMap::new();
    entered[function.entry] = Some(Vec::new());
    // In an irreducible graph a block may be entered only from further on, so there none is skipped.
    let may_skip = flow.is_reducible();
    let mut unreached = Vec::new();
    for &id in &flow.order {
        let block = &mut function.blocks[id];
        let agreed = entered[id].take();
        if agreed.is_none() && may_skip {
            unreached.push(id);
            continue;
        }
        if !flow.closes_cycle(id) {
            for (&parameter, argument) in block.parameters.iter().zip(agreed.unwrap_or_default()) {
                argument.into_iter().for_each(|argument| sweep.substitution.replace(parameter, argument));
            }
        }
        sweep.block(id, block);
        for edge in block.terminator.edges() {
            let agreed = entered[edge.target].get_or_insert_with(|| edge.arguments.iter().copied().map(Some).collect());
            agreed
                .iter_mut()
                .zip(&edge.arguments)
                .for_each(|(agreed, argument)| _ = agreed.take_if(|known| known != argument));
        }
    }
    unreached.into_iter().for_each(|id| _ = function.blocks.remove(id));
    sweep.changed
}

struct Sweep<'a> {
    builder: Builder<'a>,
    context: &'a Context<'a>,
    substitution: Substitution,
    changed: bool,
}

impl Sweep<'_> {
    fn block(&mut self, id: BlockId, block: &mut Block) {
        self.builder.block = id;
        self.builder.emitter.instructions.reserve(block.instructions.len());
        for Instruction { place, mut operation } in std::mem::take(&mut block.instructions) {
            self.builder.emitter.place = place;
            operation.each_operand_mut(|operand| *operand = self.substitution.resolve(*operand));
            self.operation(operation);
        }
        self.builder.emitter.place = block.place;
        for operand in block.terminator.operands_mut() {
            *operand = self.substitution.resolve(*operand);
        }
        self.terminator(&mut block.terminator);
        for argument in block.terminator.edges_mut().into_iter().flat_map(|edge| &mut edge.arguments) {
            *argument = self.substitution.resolve(*argument);
        }
        block.instructions = std::mem::take(&mut self.builder.emitter.instructions);
    }

    fn operation(&mut self, mut operation: Operation) {
        let replacement = match &mut operation {
            Operation::Compute { result, expression } => match self.builder.define(*result, *expression) {
                None => return,
                replacement => replacement,
            },
            Operation::Load { result, source, volatile } => {
                self.builder.simplify_memory(source);
                constants::load(*source, self.builder.emitter.widths[*result], self.context.globals)
                    .filter(|_| !*volatile)
            }
            Operation::Store { value: Operand::Undefined(_), volatile: false, .. }
            | Operation::Copy { size: 0, .. }
            | Operation::Fill { size: 0, .. } => return,
            Operation::Store { target, .. } | Operation::Update { target, .. } | Operation::Fill { target, .. } => {
                self.builder.simplify_memory(target);
                None
            }
            Operation::Copy { target, source, .. } => {
                self.builder.simplify_memory(target);
                self.builder.simplify_memory(source);
                if target == source {
                    return;
                }
                None
            }
            Operation::Call { callee, .. } if let Some(callee) = callee.as_function() => {
                return fit_call(&mut self.builder.emitter, operation, &self.context.signatures[callee]);
            }
            _ => None,
        };
        match replacement {
            Some(operand) => {
                self.substitution.replace(operation.results()[0], operand);
                self.changed = true;
            }
            None => self.builder.emitter.push(operation),
        }
    }

    fn terminator(&mut self, terminator: &mut Terminator) {
        let taken = match terminator {
            Terminator::Branch { condition, then, otherwise } => match self.builder.simplify_condition(*condition) {
                Outcome::Known(outcome) => {
                    if outcome {
                        then
                    } else {
                        otherwise
                    }
                }
                Outcome::Depends(simpler) => {
                    self.changed |= std::mem::replace(condition, simpler) != simpler;
                    return;
                }
            },
            Terminator::Switch { value, arms } => {
                let Some(known) = defined(*value).as_constant() else { return self.switch(value, arms) };
                let index = arms.partition_point(|arm| arm.first <= known) - 1;
                &mut arms[index].edge
            }
            Terminator::Goto(_) | Terminator::Return(_) | Terminator::Exit(_) => return,
        };
        *terminator = Terminator::Goto(taken.clone());
        self.changed = true;
    }

    fn switch(&mut self, value: &mut Operand, arms: &mut Vec<Arm>) {
        let (source, extension) = match self.builder.expression(*value) {
            Some(Expression::Resize(source)) => (source, Extension::Zero),
            Some(Expression::SignExtend(source)) => (source, Extension::Sign),
            _ => return,
        };
        let (wide, narrow) = (self.builder.width(*value), self.builder.width(source));
        if narrow < wide {
            narrow_switch(arms, wide, narrow, extension);
            *value = source;
            self.changed = true;
        }
    }
}

/// Makes the arms of a switch on an extended value those of a switch on its source. Either extension keeps the
/// unsigned order, so each arm stays one range.
pub fn narrow_switch(arms: &mut Vec<Arm>, wide: Width, narrow: Width, extension: Extension) {
    let low_half = if extension == Extension::Sign { mask(narrow) >> 1 } else { mask(narrow) };
    let high_half = if extension == Extension::Sign { mask(wide) - low_half } else { u64::MAX };
    for arm in arms.iter_mut().filter(|arm| arm.first > low_half) {
        arm.first = if arm.first > high_half { arm.first & mask(narrow) } else { low_half + 1 };
    }
    arms.retain(|arm| arm.first <= mask(narrow));
    // Of arms that now start together, only the last has any value.
    arms.reverse();
    arms.dedup_by_key(|arm| arm.first);
    arms.reverse();
}

/// Emits a direct call. One that was made through a pointer of the wrong type is undefined behaviour if it runs, but
/// must be well formed all the same.
fn fit_call(emitter: &mut Emitter, mut call: Operation, signature: &Signature) {
    let mut lost = Vec::new();
    if let Operation::Call { results, arguments, .. } = &mut call {
        if !arguments.iter().map(|&argument| emitter.width(argument)).eq(signature.parameters.iter().copied()) {
            let fit = |(index, &width): (usize, &Width)| {
                arguments.get(index).map_or(Operand::Undefined(width), |&argument| emitter.resize(argument, width))
            };
            *arguments = signature.parameters.iter().enumerate().map(fit).collect();
        }
        if !results.iter().map(|&result| emitter.widths[result]).eq(signature.results.iter().copied()) {
            let actual: Vec<_> = signature.results.iter().map(|&width| emitter.widths.push(width)).collect();
            let source = |index: usize| actual.get(index).map_or(Operand::Constant(0, 1), |&value| value.into());
            lost = results.iter().enumerate().map(|(index, &result)| (result, source(index))).collect();
            *results = actual;
        }
    }
    emitter.push(call);
    lost.into_iter().for_each(|(result, source)| emitter.copy(result, source));
}
