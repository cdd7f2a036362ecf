//! Which offsets within an object a pointer can have. This is what tells the fields of an array of structs apart.

use cranelift_entity::SecondaryMap;
use takt_semantics::operators::{Binary, Width, bits, signed};
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Operation, Value};

use crate::analysis::{Fact, Facts, Flow};

/// The numbers `remainder + n * step`. A step of zero makes it one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    step: i64,
    remainder: i64,
}

/// No object is this large, so nothing is lost by giving up on larger numbers.
const LIMIT: i64 = 1 << 20;

impl Stride {
    pub const ANY: Self = Self { step: 1, remainder: 0 };

    fn new(step: i64, remainder: i64) -> Self {
        match step.abs() {
            _ if step.abs() > LIMIT || remainder.abs() > LIMIT => Self::ANY,
            0 => Self { step: 0, remainder },
            step => Self { step, remainder: remainder.rem_euclid(step) },
        }
    }

    pub fn exactly(number: i64) -> Self {
        Self::new(0, number.clamp(-2 * LIMIT, 2 * LIMIT))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(gcd(gcd(self.step, other.step), self.remainder - other.remainder), self.remainder)
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(gcd(self.step, other.step), self.remainder + other.remainder)
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.times(Self::exactly(-1)))
    }

    fn times(self, other: Self) -> Self {
        let crossed = gcd(self.step * other.remainder, self.remainder * other.step);
        Self::new(gcd(self.step * other.step, crossed), self.remainder * other.remainder)
    }

    /// What is left of it after it may have wrapped around in this many bytes.
    fn wrapped(self, width: Width) -> Self {
        Self::new(gcd(self.step, 1 << bits(width.min(2))), self.remainder)
    }

    /// Whether one of the numbers is from `low` to `high`.
    pub fn meets(self, low: i64, high: i64) -> bool {
        match self.step {
            0 => (low..=high).contains(&self.remainder),
            step => low + (self.remainder - low).rem_euclid(step) <= high,
        }
    }
}

fn gcd(left: i64, right: i64) -> i64 {
    if right == 0 { left.abs() } else { gcd(right, left % right) }
}

/// The strides of a function's integers. A byte is taken as unsigned, and a wider value as signed.
pub struct Strides(SecondaryMap<Value, Option<Stride>>);

impl Strides {
    pub fn of(function: &Function) -> Self {
        let flow = Flow::of(function);
        let facts = Facts::of(function, &flow);
        let mut strides = Self(SecondaryMap::new());
        function.parameters().iter().for_each(|&parameter| strides.0[parameter] = Some(Stride::ANY));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in &flow.order {
                let block = &function.blocks[id];
                for instruction in &block.instructions {
                    let stride = match instruction.operation {
                        Operation::Compute { result, expression } => {
                            strides.evaluate(function, &facts, id, expression, function.widths[result])
                        }
                        _ => Stride::ANY,
                    };
                    instruction.operation.results().iter().for_each(|&result| changed |= strides.raise(result, stride));
                }
                for edge in block.terminator.edges() {
                    for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                        changed |= strides.raise(parameter, strides.get(argument));
                    }
                }
            }
        }
        strides
    }

    pub fn get(&self, operand: Operand) -> Stride {
        match operand {
            Operand::Value(value) => self.0[value].unwrap_or(Stride::ANY),
            Operand::Constant(bits, 1) => Stride::exactly(bits.cast_signed()),
            Operand::Constant(bits, width) => Stride::exactly(signed(bits, width)),
            Operand::Address { .. } | Operand::Undefined(_) => Stride::ANY,
        }
    }

    fn raise(&mut self, value: Value, stride: Stride) -> bool {
        let joined = Some(self.0[value].map_or(stride, |old| old.join(stride)));
        std::mem::replace(&mut self.0[value], joined) != joined
    }

    fn evaluate(
        &self,
        function: &Function,
        facts: &Facts<'_>,
        block: BlockId,
        expression: Expression,
        width: Width,
    ) -> Stride {
        let range = |operand: Operand| facts.at(block, operand).interval(function.width(operand) > 1);
        let products = |(a, b): (i128, i128), (c, d): (i128, i128)| {
            let corners = [a * c, a * d, b * c, b * d];
            corners
                .into_iter()
                .fold((corners[0], corners[0]), |(low, high), corner| (low.min(corner), high.max(corner)))
        };
        // The stride and the range of the result, if it did not wrap.
        let (stride, (low, high)) = match expression {
            Expression::Resize(source) | Expression::SignExtend(source) => {
                let own = function.width(source);
                let is_signed = matches!(expression, Expression::SignExtend(_));
                if is_signed != (own > 1) && own < width && !facts.at(block, source).is_non_negative() {
                    return self.get(source).wrapped(own);
                }
                (self.get(source), range(source))
            }
            Expression::Select(_, then, otherwise) => return self.get(then).join(self.get(otherwise)),
            Expression::Binary(Binary::Add, left, right) => {
                let ((a, b), (c, d)) = (range(left), range(right));
                (self.get(left).plus(self.get(right)), (a + c, b + d))
            }
            Expression::Binary(Binary::Subtract, left, right) => {
                let ((a, b), (c, d)) = (range(left), range(right));
                (self.get(left).minus(self.get(right)), (a - d, b - c))
            }
            Expression::Binary(Binary::Multiply, left, right) => {
                (self.get(left).times(self.get(right)), products(range(left), range(right)))
            }
            Expression::Binary(Binary::ShiftLeft, left, Operand::Constant(count @ ..16, _)) => {
                (self.get(left).times(Stride::exactly(1 << count)), products(range(left), (1 << count, 1 << count)))
            }
            Expression::Binary(Binary::And, _, Operand::Constant(mask, _)) => {
                return Stride::new(1 << mask.trailing_zeros().min(8), 0);
            }
            Expression::Binary(..) | Expression::Offset(..) | Expression::Test(_) => return Stride::ANY,
        };
        let (least, most) = Fact::any(width).interval(width > 1);
        if least <= low && high <= most { stride } else { stride.wrapped(width) }
    }
}

#[cfg(test)]
mod tests {
    use super::Stride;

    #[test]
    fn fields_of_an_array_of_structs_do_not_meet() {
        let element = Stride::ANY.times(Stride::exactly(10));
        let distance = element.plus(Stride::exactly(3)).minus(element);
        assert!(!distance.meets(-1, 2));
        assert!(distance.meets(-7, -7) && distance.meets(13, 13));
        assert!(distance.wrapped(1).meets(-1, 2));
    }

    #[test]
    fn a_join_holds_both() {
        let both = Stride::exactly(-4).join(Stride::exactly(8));
        assert_eq!([-4, 2, 8, 20].map(|number| both.meets(number, number)), [true, false, true, true]);
    }
}
