//! How values change from one iteration of a loop to the next.

use smallvec::SmallVec;
use takt_semantics::data::Globals;
use takt_semantics::operators::{Binary, mask, signed};
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Value};

use super::Loops;
use crate::analysis::{Definitions, Fact, Facts, LoopId, transfer};
use crate::optimise::edit::Emitter;
use crate::optimise::simplify::constants;

/// Bounds the walks through definitions, which may share operands.
const MAX_DEPTH: u32 = 7;

/// A parameter of the loop's header.
#[derive(Clone, Copy)]
pub struct Carried {
    pub value: Value,
    pub first: Operand,
    pub next: Operand,
}

pub struct Evolution<'a> {
    pub loops: &'a Loops,
    pub id: LoopId,
    pub definitions: &'a Definitions,
    pub carried: Vec<Carried>,
}

impl<'a> Evolution<'a> {
    pub fn of(function: &Function, loops: &'a Loops, id: LoopId, definitions: &'a Definitions) -> Self {
        let header = loops.header(id);
        let arguments = |from: BlockId| {
            let edges = function.blocks[from].terminator.edges();
            edges.into_iter().filter(move |edge| edge.target == header).flat_map(|edge| edge.arguments.iter().copied())
        };
        let values = function.blocks[header]
            .parameters
            .iter()
            .zip(arguments(loops.preheader(id)).zip(arguments(loops.latch(id))));
        Self {
            loops,
            id,
            definitions,
            carried: values.map(|(&value, (first, next))| Carried { value, first, next }).collect(),
        }
    }

    fn carried(&self, operand: Operand) -> Option<Carried> {
        self.carried.iter().copied().find(|carried| operand == carried.value.into())
    }

    /// The constant by which the operand grows each iteration, wrapping at its width.
    pub fn step(&self, operand: Operand, facts: &Facts) -> Option<i64> {
        self.step_within(operand, facts, MAX_DEPTH)
    }

    /// The constant by which the operand grows as an unsigned number.
    pub fn step_without_wrap(&self, operand: Operand, facts: &Facts) -> Option<i64> {
        self.step(operand, facts).filter(|&step| self.never_wraps(operand, step, false, facts))
    }

    /// Two successive values differ by the step, or by the step and a whole wrap. A short range rules that out.
    fn never_wraps(&self, operand: Operand, step: i64, is_signed: bool, facts: &Facts) -> bool {
        let range = self.range(operand, facts);
        let (least, most) = range.interval(is_signed);
        most - least + i128::from(step).abs() <= i128::from(mask(range.width))
    }

    fn step_within(&self, operand: Operand, facts: &Facts, depth: u32) -> Option<i64> {
        if self.loops.is_invariant(operand, self.id) {
            return Some(0);
        }
        if let Some(Carried { next, .. }) = self.carried(operand) {
            return match self.definitions.expression(next)? {
                Expression::Binary(Binary::Add, from, Operand::Constant(step, width))
                | Expression::Offset(from, Operand::Constant(step, width)) => {
                    (from == operand).then(|| signed(step, width))
                }
                _ => None,
            };
        }
        let width = self.definitions.width(operand);
        let of = |operand: Operand| self.step_within(operand, facts, depth.checked_sub(1)?);
        let step = match self.definitions.expression(operand)? {
            Expression::Binary(Binary::Add, left, right) | Expression::Offset(left, right) => {
                of(left)?.wrapping_add(of(right)?)
            }
            Expression::Binary(Binary::Subtract, left, right) => of(left)?.wrapping_sub(of(right)?),
            Expression::Binary(Binary::Multiply, left, Operand::Constant(factor, _)) => {
                of(left)?.wrapping_mul(factor.cast_signed())
            }
            Expression::Binary(Binary::ShiftLeft, left, Operand::Constant(count, _)) => {
                of(left)?.checked_shl(count.try_into().ok()?)?
            }
            Expression::Resize(source) if self.definitions.width(source) >= width => of(source)?,
            Expression::Resize(source) => of(source).filter(|&step| self.never_wraps(source, step, false, facts))?,
            Expression::SignExtend(source) => of(source).filter(|&step| self.never_wraps(source, step, true, facts))?,
            _ => return None,
        };
        Some(signed(step.cast_unsigned(), width))
    }

    /// What an operand with a step would be in any iteration, even one whose path does not compute it.
    fn range(&self, operand: Operand, facts: &Facts) -> Fact {
        match self.definitions.expression(operand) {
            _ if self.loops.is_invariant(operand, self.id) => facts.at(self.loops.preheader(self.id), operand),
            Some(expression) => {
                transfer(expression, self.definitions.width(operand), |operand| self.range(operand, facts))
            }
            None => facts.always(operand),
        }
    }

    /// What holds of an operand with a step in the first iteration.
    pub fn first_range(&self, operand: Operand, facts: &Facts) -> Fact {
        match self.definitions.expression(operand) {
            Some(expression) if !self.loops.is_invariant(operand, self.id) => {
                transfer(expression, self.definitions.width(operand), |operand| self.first_range(operand, facts))
            }
            _ => {
                facts.at(self.loops.preheader(self.id), self.carried(operand).map_or(operand, |carried| carried.first))
            }
        }
    }

    /// Computes, before the loop, what an operand with a step is in the first iteration.
    pub fn emit_first(&self, emitter: &mut Emitter, operand: Operand) -> Operand {
        match self.definitions.expression(operand) {
            Some(mut expression) if !self.loops.is_invariant(operand, self.id) => {
                expression.each_operand_mut(|inner| *inner = self.emit_first(emitter, *inner));
                emitter.compute(expression, self.definitions.width(operand))
            }
            _ => self.carried(operand).map_or(operand, |carried| carried.first),
        }
    }

    /// In which iteration, counting from 1 up to `limit`, the loop is left at `exit` if it gets that far.
    /// `exit` must run in every iteration. The count is found by running the part of the loop that constants decide.
    pub fn constant_trips(&self, function: &Function, exit: BlockId, limit: u32, globals: &Globals) -> Option<u32> {
        let terminator = &function.blocks[exit].terminator;
        let mut needed: SmallVec<[Carried; 2]> = SmallVec::new();
        terminator
            .operands()
            .into_iter()
            .try_for_each(|&operand| self.collect_carried(operand, &mut needed, MAX_DEPTH))?;
        let mut state: SmallVec<[(Operand, Operand); 2]> =
            needed.iter().map(|carried| (carried.value.into(), carried.first)).collect();
        for trip in 1..=limit {
            let known = |operand: Operand| self.evaluate(operand, &state, globals).unwrap_or(operand);
            if !self.loops.flow.is_in_loop(constants::taken_edge(terminator, known, globals)?.target, self.id) {
                return Some(trip);
            }
            let next = |carried: &Carried| Some((carried.value.into(), self.evaluate(carried.next, &state, globals)?));
            state = needed.iter().map(next).collect::<Option<_>>()?;
        }
        None
    }

    /// Adds the parameters on which the operand depends. `None` if it depends on anything but them and constants.
    fn collect_carried(&self, operand: Operand, needed: &mut SmallVec<[Carried; 2]>, depth: u32) -> Option<()> {
        match self.carried(operand) {
            _ if operand.as_value().is_none() => Some(()),
            Some(carried) if needed.iter().any(|known| known.value == carried.value) => Some(()),
            Some(carried) => {
                needed.push(carried);
                self.collect_carried(carried.next, needed, MAX_DEPTH).filter(|()| carried.first.as_value().is_none())
            }
            None => {
                let (expression, depth) = (self.definitions.expression(operand)?, depth.checked_sub(1)?);
                expression.operands().into_iter().try_for_each(|&inner| self.collect_carried(inner, needed, depth))
            }
        }
    }

    fn evaluate(&self, operand: Operand, state: &[(Operand, Operand)], globals: &Globals) -> Option<Operand> {
        let Some(mut expression) = self.definitions.expression(operand) else {
            return Some(
                state.iter().find(|&&(parameter, _)| parameter == operand).map_or(operand, |&(_, value)| value),
            );
        };
        for inner in expression.operands_mut() {
            *inner = self.evaluate(*inner, state, globals)?;
        }
        constants::evaluate(expression, self.definitions.width(operand), globals)
    }
}
