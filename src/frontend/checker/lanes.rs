//! GNU C's complex numbers and vectors. Each is a struct of like lanes, and an operator is spelled out lane by lane.

use super::Checker;
use crate::frontend::arithmetic::Operator;
use crate::frontend::lexer::Token;
use crate::frontend::names;
use crate::frontend::report::Checked;
use crate::frontend::sources::Span;
use crate::frontend::target::Integer;
use crate::frontend::tree::{Content, Expression, ExpressionKind, Item};
use crate::frontend::types::{Lanes, Length, Type};

/// Assignments to temporaries, which must run before the lanes that read them.
type Setup = Vec<Expression>;

impl Checker<'_> {
    /// An expression that gives the same value however often it is evaluated.
    fn repeatable(&mut self, value: Expression, setup: &mut Setup) -> Expression {
        if value.constant().is_some() {
            return value;
        }
        let (temporary, saving) = self.save(value);
        let copy = self.read_variable(temporary, saving.span);
        setup.push(saving);
        copy
    }

    /// The bytes at `offset` in a value or an lvalue, seen as `ty`.
    fn view(&mut self, whole: Expression, offset: u32, ty: Type) -> Expression {
        let (ty, span) = (ty.qualified(whole.ty.qualifiers), whole.span);
        self.make(ExpressionKind::Member { record: whole.into(), offset, bits: None }, ty, span)
    }

    /// The lanes of a value, each repeatable and of type `shape.element`. A plain number is the real part of a complex
    /// one, and every lane of a vector.
    fn split(&mut self, value: Expression, shape: Lanes, setup: &mut Setup) -> Vec<Expression> {
        let (span, count) = (value.span, shape.count as usize);
        let own: Vec<Expression> = match (self.types.lanes(value.ty), constant_lanes(&value)) {
            (None, _) if shape.is_complex => vec![value, self.constant(0, Type::INT, span)],
            (None, _) => vec![value],
            (Some(_), Some(constants)) if constants.len() == count => constants,
            (Some(Lanes { element, .. }), _) => {
                let is_static = matches!(&value.kind, ExpressionKind::Read(lvalue) if matches!(lvalue.kind, ExpressionKind::Symbol(_)));
                let held = if is_static && self.context.is_static { value } else { self.repeatable(value, setup) };
                let whole = if let ExpressionKind::Read(lvalue) = held.kind { *lvalue } else { held };
                let size = self.types.size(element).unwrap_or(0);
                let lanes = (0..shape.count).map(|index| {
                    let lane = self.view(whole.clone(), index * size, element);
                    self.read(lane)
                });
                lanes.collect()
            }
        };
        let lanes = own.into_iter().map(|lane| {
            let lane = self.convert(lane, shape.element);
            self.repeatable(lane, setup)
        });
        lanes.collect::<Vec<_>>().into_iter().cycle().take(count).collect()
    }

    fn join(&mut self, lanes: Vec<Expression>, shape: Lanes, setup: Setup, span: Span) -> Expression {
        let (ty, size) = (self.types.with_lanes(shape), self.types.size(shape.element).unwrap_or(0));
        let item = |(index, lane): (u32, Expression)| Item {
            offset: index * size,
            content: Content::Value(self.convert(lane, shape.element), None),
        };
        let items = (0..).zip(lanes).map(item).collect();
        let literal = self.compound_literal(items, ty, span);
        let value = self.read(literal);
        self.after_setup(setup, value)
    }

    fn after_setup(&mut self, setup: Setup, value: Expression) -> Expression {
        setup.into_iter().rev().fold(value, |value, first| self.sequence(first, value))
    }

    /// A literal with the suffix `i`.
    pub fn imaginary(&mut self, value: Expression) -> Expression {
        let (shape, span) = (Lanes::complex(value.ty), value.span);
        let zero = self.constant(0, value.ty, span);
        self.join(vec![zero, value], shape, Vec::new(), span)
    }

    /// `__real__ operand` or `__imag__ operand`
    pub fn complex_part(&mut self, operand: Expression, is_imaginary: bool) -> Checked<Expression> {
        match (self.types.complex_element(operand.ty), constant_lanes(&operand)) {
            (Some(_), Some(mut constants)) if constants.len() == 2 => Ok(constants.swap_remove(is_imaginary.into())),
            (Some(element), _) => {
                Ok(self.view(operand, u32::from(is_imaginary) * self.types.size(element).unwrap_or(0), element))
            }
            _ if !self.types.is_arithmetic(operand.ty) => {
                Err(self.type_error(operand.span, "expected a number, not", operand.ty))
            }
            _ if is_imaginary => {
                let zero = self.constant(0, operand.ty.unqualified(), operand.span);
                self.after([operand], zero)
            }
            _ => Ok(operand),
        }
    }

    /// A vector as the array that a subscript sees. Anything else is unchanged.
    pub(super) fn as_array(&mut self, operand: Expression) -> Expression {
        let Some(shape) = self.types.lanes(operand.ty).filter(|shape| !shape.is_complex) else { return operand };
        let array = self.types.array_of(shape.element, Length::Known(shape.count));
        self.view(operand, 0, array)
    }

    /// Between two numbers, of which at least one is complex.
    pub(super) fn convert_complex(&mut self, value: Expression, ty: Type) -> Expression {
        let (span, mut setup) = (value.span, Vec::new());
        let shape = self.types.lanes(ty).or(self.types.lanes(value.ty)).unwrap_or(Lanes::complex(ty));
        let mut lanes = self.split(value, shape, &mut setup);
        let result = if self.types.lanes(ty).is_some() {
            return self.join(lanes, shape, setup, span);
        } else if ty == Type::BOOL {
            let [real, imaginary] = [lanes.remove(0), lanes.remove(0)].map(|lane| self.zero_or_one(lane, Type::INT));
            self.integer_arithmetic(Operator::Or, real, imaginary, span)
        } else {
            lanes.swap_remove(0)
        };
        let result = self.convert(result, ty);
        self.after_setup(setup, result)
    }

    /// A cast between a vector and another vector or an integer of the same size, which keeps the bytes.
    pub(super) fn cast_vector(&mut self, value: Expression, ty: Type) -> Expression {
        let (span, own) = (value.span, value.ty);
        let holder = self.compound_literal(vec![Item { offset: 0, content: Content::Value(value, None) }], own, span);
        let view = self.view(holder, 0, ty);
        self.read(view)
    }

    pub(super) fn unary_on_lanes(&mut self, operator: Token, value: Expression, shape: Lanes) -> Checked<Expression> {
        let (span, mut setup) = (operator.span.to(value.span), Vec::new());
        self.spend(4 * shape.count, span)?;
        let lanes =
            self.split(value, shape, &mut setup).into_iter().enumerate().map(|(index, lane)| match operator.name {
                // On a complex number `~` gives the conjugate.
                names::TILDE if shape.is_complex && index == 0 => Ok(lane),
                names::TILDE if shape.is_complex => self.unary(Token { name: names::MINUS, ..operator }, lane),
                _ => self.unary(operator, lane),
            });
        let lanes = lanes.collect::<Checked<_>>()?;
        Ok(self.join(lanes, shape, setup, span))
    }

    /// The lanes in which two values, at least one of them with lanes, are combined.
    pub(super) fn common_lanes(&mut self, left: Type, right: Type, at: Span) -> Checked<Lanes> {
        let real = |ty: Type| self.types.complex_element(ty).or(self.types.is_arithmetic(ty).then_some(ty));
        let fits = |shape: Lanes, other: Type| match self.types.lanes(other) {
            Some(other) => {
                !other.is_complex
                    && other.count == shape.count
                    && self.types.have_same_representation(other.element, shape.element)
            }
            None => self.types.is_integer(other) || self.types.is_float(other) && self.types.is_float(shape.element),
        };
        match (real(left).zip(real(right)), self.types.lanes(left), self.types.lanes(right)) {
            (Some((left, right)), ..) => Ok(Lanes::complex(self.usual_type(left, right))),
            (_, Some(shape), _) if !shape.is_complex && fits(shape, right) => Ok(shape),
            (_, _, Some(shape)) if !shape.is_complex && fits(shape, left) => Ok(shape),
            _ => Err(self.invalid_operands(left, right, at)),
        }
    }

    pub(super) fn binary_on_lanes(
        &mut self,
        operator: Operator,
        left: Expression,
        right: Expression,
        at: Span,
    ) -> Checked<Expression> {
        let (span, types, mut setup) = (left.span.to(right.span), (left.ty, right.ty), Vec::new());
        let mut shape = self.common_lanes(left.ty, right.ty, at)?;
        self.spend(10 * shape.count, at)?;
        let (left, right) = (self.split(left, shape, &mut setup), self.split(right, shape, &mut setup));
        // A real operand scales both parts, so that an infinite part does not meet a zero.
        let pairs: Vec<(usize, usize)> = match operator {
            _ if !shape.is_complex => (0..left.len()).map(|index| (index, index)).collect(),
            Operator::Add | Operator::Subtract | Operator::Equal | Operator::NotEqual => vec![(0, 0), (1, 1)],
            Operator::Multiply | Operator::Divide if self.types.is_arithmetic(types.1) => vec![(0, 0), (1, 0)],
            Operator::Multiply if self.types.is_arithmetic(types.0) => vec![(0, 0), (0, 1)],
            Operator::Multiply | Operator::Divide => {
                let lanes = self.complex_product(operator, &left, &right, &mut setup, at)?;
                return Ok(self.join(lanes, shape, setup, span));
            }
            _ => return Err(self.invalid_operands(types.0, types.1, at)),
        };
        let results = pairs
            .into_iter()
            .map(|(first, second)| self.binary(operator, left[first].clone(), right[second].clone(), at));
        let mut lanes: Vec<Expression> = results.collect::<Checked<_>>()?;
        if operator.is_comparison() && shape.is_complex {
            let both = if operator == Operator::Equal { Operator::And } else { Operator::Or };
            let result = self.integer_arithmetic(both, lanes.remove(0), lanes.remove(0), at);
            return Ok(self.after_setup(setup, result));
        } else if operator.is_comparison() {
            // A lane that holds is all ones.
            let size = self.types.size(shape.element);
            shape.element = Integer::BY_SIZE
                .map(Type::integer)
                .into_iter()
                .find(|&ty| self.types.size(ty) == size)
                .unwrap_or(Type::INT);
            let zero = self.constant(0, Type::INT, at);
            lanes = lanes
                .into_iter()
                .map(|lane| self.integer_arithmetic(Operator::Subtract, zero.clone(), lane, at))
                .collect();
        }
        Ok(self.join(lanes, shape, setup, span))
    }

    /// The schoolbook product or quotient.
    fn complex_product(
        &mut self,
        operator: Operator,
        left: &[Expression],
        right: &[Expression],
        setup: &mut Setup,
        at: Span,
    ) -> Checked<Vec<Expression>> {
        let mut combine = |first: [&Expression; 2], operator: Operator, second: [&Expression; 2]| {
            let [first, second] =
                [first, second].map(|[one, other]| self.binary(Operator::Multiply, one.clone(), other.clone(), at));
            self.binary(operator, first?, second?, at)
        };
        let (a, b, c, d) = (&left[0], &left[1], &right[0], &right[1]);
        if operator == Operator::Multiply {
            return Ok(vec![combine([a, c], Operator::Subtract, [b, d])?, combine([a, d], Operator::Add, [b, c])?]);
        }
        let parts = [combine([a, c], Operator::Add, [b, d])?, combine([b, c], Operator::Subtract, [a, d])?];
        let norm = combine([c, c], Operator::Add, [d, d])?;
        let norm = self.repeatable(norm, setup);
        parts.into_iter().map(|part| self.binary(Operator::Divide, part, norm.clone(), at)).collect()
    }
}

/// The values of a literal whose items are constants of one type, in order.
fn constant_lanes(value: &Expression) -> Option<Vec<Expression>> {
    let ExpressionKind::Read(lvalue) = &value.kind else { return None };
    let ExpressionKind::CompoundLiteral(_, items) = &lvalue.kind else { return None };
    let lanes = items.iter().map(|item| match &item.content {
        Content::Value(lane, None) if lane.constant().is_some() => Some(lane.clone()),
        _ => None,
    });
    lanes.collect::<Option<_>>().filter(|_| items.is_sorted_by(|one, next| one.offset < next.offset))
}
