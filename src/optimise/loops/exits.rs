//! Makes what follows a loop use a counter's new value in place of its old one, so that the two need one register.
//!
//! The simplifier would undo this, so it comes after the last pass that calls it.

use takt_semantics::operators::{Binary, signed};
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Operation, Program, Value};

use super::Loops;
use super::evolution::Evolution;
use crate::analysis::{Definitions, Flow};
use crate::optimise::context::each_function;
use crate::optimise::edit::{Emitter, exits, memories_mut, split_edge};
use crate::optimise::simplify;
use crate::options::Options;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| {
        let Some(loops) = Loops::prepare(function) else { return false };
        let definitions = Definitions::of(function);
        let mut steps = Vec::new();
        for id in loops.flow.loops.keys() {
            for carried in Evolution::of(function, &loops, id, &definitions).carried {
                if let Some(
                    expression @ (Expression::Binary(Binary::Add, from, Operand::Constant(bits, width))
                    | Expression::Offset(from, Operand::Constant(bits, width))),
                ) = definitions.expression(carried.next)
                    && from == carried.value.into()
                    && let Some(home) = definitions.home(carried.next)
                {
                    let step = Step {
                        old: carried.value,
                        new: carried.next,
                        distance: signed(bits, width),
                        is_pointer: matches!(expression, Expression::Offset(..)),
                    };
                    let leaving = exits(function, &loops.flow, id).into_iter();
                    steps
                        .extend(leaving.filter(|&(from, _)| loops.flow.dominates(home, from)).map(|exit| (exit, step)));
                }
            }
        }
        steps.sort_by_key(|&(exit, _)| exit);
        let groups = steps.chunk_by(|left, right| left.0 == right.0);
        let landings: Vec<_> = groups.map(|group| (split_edge(function, group[0].0.0, group[0].0.1), group)).collect();
        let flow = Flow::of(function);
        for (landing, group) in landings {
            let blocks: Vec<BlockId> = flow.order[flow.position(landing)..]
                .iter()
                .copied()
                .filter(|&block| flow.dominates(landing, block))
                .collect();
            group.iter().for_each(|(_, step)| step.apply(function, &blocks));
        }
        simplify::shape(function, context.marks);
        false
    });
}

/// `new = old + distance`.
#[derive(Clone, Copy)]
struct Step {
    old: Value,
    new: Operand,
    distance: i64,
    is_pointer: bool,
}

impl Step {
    /// The first of the blocks dominates the others.
    fn apply(self, function: &mut Function, blocks: &[BlockId]) {
        let mut emitter = Emitter::new(&mut function.widths, function.blocks[blocks[0]].place);
        let back = match self.is_pointer {
            true => emitter.offset(self.new, -self.distance),
            false => emitter.with_constant(Binary::Add, self.new, self.distance.wrapping_neg().cast_unsigned()),
        };
        let instructions = emitter.instructions;
        for &block in blocks {
            let code = &mut function.blocks[block];
            code.instructions.iter_mut().for_each(|instruction| self.absorb(&mut instruction.operation));
            code.each_operand_mut(|operand| *operand = if *operand == self.old.into() { back } else { *operand });
        }
        function.blocks[blocks[0]].instructions.splice(0..0, instructions);
    }

    /// Takes the step out of a constant that the operation adds to the old value anyway.
    fn absorb(self, operation: &mut Operation) {
        if let Operation::Compute { expression, .. } = operation
            && let Expression::Binary(Binary::Add, from, Operand::Constant(bits, width))
            | Expression::Offset(from, Operand::Constant(bits, width)) = expression
            && *from == self.old.into()
        {
            let rest = Operand::constant(bits.wrapping_sub(self.distance.cast_unsigned()), *width);
            *expression = match (&expression, self.is_pointer) {
                (Expression::Offset(..), true) => Expression::Offset(self.new, rest),
                (Expression::Binary(..), false) => Expression::Binary(Binary::Add, self.new, rest),
                _ => *expression,
            };
        }
        for memory in memories_mut(operation).filter(|memory| self.is_pointer && memory.pointer == self.old.into()) {
            if let Ok(offset @ 0..) = i16::try_from(i64::from(memory.offset) - self.distance) {
                (memory.pointer, memory.offset) = (self.new, offset);
            }
        }
    }
}
