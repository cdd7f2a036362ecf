//! Emits the instructions of one function, and folds those whose results are already at hand.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use takt_semantics::data::Space;
use takt_semantics::operators::{Binary, Comparison, Width, mask, signed};
use takt_semantics::rtl::{Condition, Expression, Instruction, Memory, Operand, Operation, Value};
use takt_semantics::source::Place;

#[derive(Default)]
pub struct Builder {
    pub widths: PrimaryMap<Value, Width>,
    /// Of the current block.
    pub instructions: Vec<Instruction>,
    pub place: Place,
    definitions: SecondaryMap<Value, Option<Expression>>,
}

impl Builder {
    pub fn emit(&mut self, operation: Operation) {
        self.instructions.push(Instruction { place: self.place, operation });
    }

    /// Emits an operation that has one result.
    pub fn define(&mut self, width: Width, operation: impl FnOnce(Value) -> Operation) -> Operand {
        let result = self.widths.push(width);
        let operation = operation(result);
        if let Operation::Compute { expression, .. } = operation {
            self.definitions[result] = Some(expression);
        }
        self.emit(operation);
        result.into()
    }

    /// Emits an expression as it is.
    pub fn compute(&mut self, expression: Expression, width: Width) -> Operand {
        self.define(width, |result| Operation::Compute { result, expression })
    }

    pub fn width(&self, operand: Operand) -> Width {
        match operand {
            Operand::Value(value) => self.widths[value],
            Operand::Constant(_, width) | Operand::Address { width, .. } | Operand::Undefined(width) => width,
        }
    }

    fn definition(&self, operand: Operand) -> Option<Expression> {
        self.definitions[operand.as_value()?]
    }

    /// The operand of which this is the zero extension.
    fn zero_extended(&self, operand: Operand) -> Option<Operand> {
        let Expression::Resize(inner) = self.definition(operand)? else { return None };
        (self.width(inner) < self.width(operand)).then_some(inner)
    }

    pub fn resize(&mut self, operand: Operand, width: Width) -> Operand {
        let narrows = width < self.width(operand);
        match (operand, self.definition(operand)) {
            _ if width == self.width(operand) => operand,
            (Operand::Constant(bits, _), _) => Operand::constant(bits, width),
            (Operand::Address { base, offset, .. }, _) if narrows => Operand::Address { base, offset, width },
            (_, Some(Expression::Resize(inner))) if narrows || self.zero_extended(operand).is_some() => {
                self.resize(inner, width)
            }
            (_, Some(Expression::SignExtend(inner))) if narrows => self.resize_signed(inner, width),
            _ => self.compute(Expression::Resize(operand), width),
        }
    }

    /// Truncates or sign-extends.
    pub fn resize_signed(&mut self, operand: Operand, width: Width) -> Operand {
        match (operand, self.definition(operand)) {
            _ if width <= self.width(operand) || self.zero_extended(operand).is_some() => self.resize(operand, width),
            (Operand::Constant(bits, from), _) => Operand::constant(signed(bits, from).cast_unsigned(), width),
            (_, Some(Expression::Test(_))) => self.resize(operand, width),
            (_, Some(Expression::SignExtend(inner))) => self.resize_signed(inner, width),
            _ => self.compute(Expression::SignExtend(operand), width),
        }
    }

    pub fn binary(&mut self, operator: Binary, left: Operand, right: Operand) -> Operand {
        let width = self.width(left);
        let exponent = |bits: u64| Operand::Constant(bits.ilog2().into(), 1);
        match (operator, left.as_constant(), right.as_constant()) {
            (_, Some(left), Some(right)) if let Some(bits) = operator.apply(left, right, width) => {
                Operand::Constant(bits, width)
            }
            (_, Some(_), None) if operator.is_commutative() => self.binary(operator, right, left),
            (_, _, Some(bits)) if Some(bits) == identity(operator, width) => left,
            (Binary::Multiply | Binary::And, _, Some(0)) => right,
            (Binary::Multiply, _, Some(bits)) if bits.is_power_of_two() => {
                self.binary(Binary::ShiftLeft, left, exponent(bits))
            }
            (Binary::DivideUnsigned, _, Some(bits)) if bits.is_power_of_two() => {
                self.binary(Binary::ShiftRightUnsigned, left, exponent(bits))
            }
            (Binary::RemainderUnsigned, _, Some(bits)) if bits.is_power_of_two() => {
                self.binary(Binary::And, left, Operand::Constant(bits - 1, width))
            }
            _ => self.compute(Expression::Binary(operator, left, right), width),
        }
    }

    /// `distance` has two bytes.
    pub fn offset(&mut self, pointer: Operand, distance: Operand) -> Operand {
        let width = self.width(pointer);
        let (pointer, distance) = match distance.as_constant() {
            None => (pointer, distance),
            Some(bits) => match self.split(pointer, bits as i16) {
                (pointer, 0) => return pointer,
                (pointer, distance) => (pointer, Operand::Constant(distance.cast_unsigned().into(), 2)),
            },
        };
        let distance = self.resize(distance, width.min(2));
        self.compute(Expression::Offset(pointer, distance), width)
    }

    pub fn memory(&self, space: Space, pointer: Operand, offset: i16) -> Memory {
        let (pointer, offset) = self.split(pointer, offset);
        Memory { space, pointer, offset }
    }

    /// `pointer + distance` with all constant distances gathered, in the pointer itself if that is a constant.
    fn split(&self, pointer: Operand, distance: i16) -> (Operand, i16) {
        match (pointer, self.definition(pointer)) {
            (Operand::Constant(bits, width), _) => {
                (Operand::constant(bits & !0xFFFF | bits.wrapping_add_signed(distance.into()) & 0xFFFF, width), 0)
            }
            (Operand::Address { base, offset, width }, _) => {
                (Operand::Address { base, offset: offset.wrapping_add(distance), width }, 0)
            }
            (_, Some(Expression::Offset(inner, Operand::Constant(bits, width)))) => {
                (inner, distance.wrapping_add(signed(bits, width) as i16))
            }
            _ => (pointer, distance),
        }
    }

    /// A comparison that looks through extensions and earlier comparisons to what is tested against zero.
    pub fn condition(&self, comparison: Comparison, left: Operand, right: Operand) -> Condition {
        if !comparison.is_equality() || right.as_constant() != Some(0) {
            return Condition { comparison, left, right };
        }
        match (self.zero_extended(left), self.definition(left)) {
            (Some(inner), _) | (_, Some(Expression::SignExtend(inner))) => {
                self.condition(comparison, inner, Operand::Constant(0, self.width(inner)))
            }
            (_, Some(Expression::Test(inner))) if comparison == Comparison::NotEqual => inner,
            (_, Some(Expression::Test(inner))) => Condition { comparison: inner.comparison.negated(), ..inner },
            _ => Condition { comparison, left, right },
        }
    }

    /// The outcome of a comparison of constants.
    pub fn decide(&self, condition: Condition) -> Option<bool> {
        let Condition { comparison, left, right } = condition;
        Some(comparison.holds(left.as_constant()?, right.as_constant()?, self.width(left)))
    }

    /// 0 or 1, in one byte.
    pub fn test(&mut self, condition: Condition) -> Operand {
        match self.decide(condition) {
            Some(holds) => Operand::Constant(holds.into(), 1),
            None => self.compute(Expression::Test(condition), 1),
        }
    }
}

/// The right operand with which an operator gives its left one.
fn identity(operator: Binary, width: Width) -> Option<u64> {
    match operator {
        Binary::Multiply | Binary::DivideUnsigned | Binary::DivideSigned => Some(1),
        Binary::And => Some(mask(width)),
        Binary::RemainderUnsigned | Binary::RemainderSigned => None,
        Binary::Add
        | Binary::Subtract
        | Binary::Or
        | Binary::Xor
        | Binary::ShiftLeft
        | Binary::ShiftRightUnsigned
        | Binary::ShiftRightSigned
        | Binary::RotateLeft => Some(0),
    }
}
