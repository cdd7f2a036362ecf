//! Shows two chains of additions equal by arithmetic. The solver takes long over their carries.
//!
//! Each step becomes a sum of whole multiples of *atoms*. An atom is an unknown, the result of an operator that is not
//! linear, or another sum divided by a power of two and rounded down. A byte of `x` is `x - 256 ⌊x / 256⌋` and its carry
//! is `⌊x / 256⌋`, so the quotients cancel where the two are put together again. Equal sums have equal values.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Operator;
use super::proof::{Question, Step};

/// No step multiplies by more than 2¹⁷, so below this nothing overflows.
const LARGEST: i64 = 1 << 32;
/// The atom that is 1.
const UNIT: usize = 0;

/// The factor of each atom. None is zero.
type Sum = BTreeMap<usize, i64>;

/// The low `bits` bits of a sum that lies in `least..=most`.
#[derive(Clone)]
struct Value {
    sum: Sum,
    least: i64,
    most: i64,
    bits: u32,
}

#[derive(PartialEq, Eq, Hash)]
enum Atom {
    /// By its step.
    Unknown(usize),
    Result(Operator, [Sum; 3]),
    /// The sum, shifted right by so many bits.
    Quotient(Sum, u32),
}

struct Atoms {
    numbers: FxHashMap<Atom, usize>,
    /// By number: the atom lies between 0 and this. Nothing is said of a quotient.
    limits: Vec<Option<i64>>,
}

/// `true` only if the two steps are equal for all inputs.
pub(super) fn are_equal((steps, roots): &Question) -> bool {
    let mut atoms = Atoms::new();
    let values = atoms.values(steps);
    let [left, right] = roots.map(|root| Some(atoms.exact(values.get(root)?).sum));
    left.is_some() && left == right
}

impl Value {
    fn number(number: i64) -> Self {
        Self {
            sum: (number != 0).then_some((UNIT, number)).into_iter().collect(),
            least: number,
            most: number,
            bits: 16,
        }
    }

    /// Of the two sums, as a word.
    fn plus(mut self, factor: i64, other: &Self) -> Self {
        other.sum.iter().for_each(|(&atom, times)| *self.sum.entry(atom).or_default() += factor * times);
        self.sum.retain(|_, times| *times != 0);
        let ends = [factor * other.least, factor * other.most];
        Self {
            sum: self.sum,
            least: self.least + ends[0].min(ends[1]),
            most: self.most + ends[0].max(ends[1]),
            bits: 16,
        }
    }

    fn shifted_left(&self, count: u32) -> Self {
        Self { bits: (self.bits + count).min(16), ..Self::number(0).plus(1 << count, self) }
    }

    /// Whether it is a multiple of a power of two that exceeds `other`. Both are exact.
    fn is_above(&self, other: &Self) -> bool {
        self.sum.values().all(|&times| times & ones(other.most) == 0)
    }
}

/// The bits of all numbers from 0 to `most`.
fn ones(most: i64) -> i64 {
    (most + 1).cast_unsigned().next_power_of_two().cast_signed() - 1
}

impl Atoms {
    fn new() -> Self {
        Self { numbers: FxHashMap::default(), limits: vec![Some(1)] }
    }

    /// Those of the steps, up to the first that is too large.
    fn values(&mut self, steps: &[Step]) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::new();
        for (position, &step) in steps.iter().enumerate() {
            let value = match step {
                Step::Number(number) => Value::number(number.into()),
                Step::Unknown(mask) | Step::Congruent(.., mask) => self.value(Atom::Unknown(position), mask.into()),
                Step::Apply(operator, arguments) => {
                    let number = if let Step::Number(number) = steps[arguments[1]] { Some(number) } else { None };
                    self.apply(operator, arguments.map(|argument| &values[argument]), number)
                }
            };
            if value.sum.values().chain([&value.least, &value.most]).any(|number| number.abs() > LARGEST) {
                break;
            }
            values.push(value);
        }
        values
    }

    fn sum(&mut self, atom: Atom, limit: Option<i64>) -> Sum {
        let number = *self.numbers.entry(atom).or_insert_with(|| {
            self.limits.push(limit);
            self.limits.len() - 1
        });
        Sum::from([(number, 1)])
    }

    fn value(&mut self, atom: Atom, most: i64) -> Value {
        Value { sum: self.sum(atom, Some(most)), least: 0, most, bits: 16 }
    }

    /// `number` is the second argument, if it is one.
    fn apply(&mut self, operator: Operator, arguments @ [first, second, _]: [&Value; 3], number: Option<u16>) -> Value {
        let is_one_run =
            |mask: u16| mask != 0 && mask.leading_zeros() + mask.count_ones() + mask.trailing_zeros() == 16;
        match (operator, number) {
            (Operator::Add, _) => return self.word(first).plus(1, &self.word(second)),
            (Operator::Subtract, _) => return self.word(first).plus(-1, &self.word(second)),
            (Operator::ShiftLeft, Some(count)) => return first.shifted_left(count.into()),
            (Operator::ShiftRight, Some(count)) => return self.shifted_right(first, count.into()),
            (Operator::And, Some(mask)) if is_one_run(mask) => {
                let field = self.shifted_right(first, mask.trailing_zeros());
                return Value { bits: field.bits.min(mask.count_ones()), ..field }.shifted_left(mask.trailing_zeros());
            }
            _ => {}
        }
        let exact @ [first, second, third] = &arguments.map(|argument| self.exact(argument));
        let most = match operator {
            Operator::Or | Operator::Xor if first.is_above(second) || second.is_above(first) => {
                return first.clone().plus(1, second);
            }
            Operator::Xor if number.is_some_and(|mask| ones(first.most.max(mask.into())) == mask.into()) => {
                return second.clone().plus(-1, first);
            }
            Operator::And | Operator::Or | Operator::Xor => ones(first.most.max(second.most)),
            Operator::Choose => second.most.max(third.most),
            Operator::IsZero => 1,
            _ => 0xFFFF,
        };
        self.value(Atom::Result(operator, exact.clone().map(|value| value.sum)), most)
    }

    /// The same value, as all 16 low bits of its sum.
    fn word(&mut self, value: &Value) -> Value {
        if value.bits == 16 { value.clone() } else { self.exact(value) }
    }

    /// The same value, as the whole of its sum.
    fn exact(&mut self, value: &Value) -> Value {
        // A borrow.
        if (value.bits, value.least, value.most) == (1, -1, 0) {
            return Value::number(0).plus(-1, value);
        }
        let excess = self.quotient(value, value.bits);
        let rest = value.clone().plus(-1 << value.bits, &excess);
        Value { least: rest.least.max(0), most: rest.most.min((1 << value.bits) - 1), ..rest }
    }

    fn shifted_right(&mut self, value: &Value, count: u32) -> Value {
        match value.bits.checked_sub(count) {
            Some(bits) => Value { bits, ..self.quotient(value, count) },
            None => Value::number(0),
        }
    }

    /// The whole sum, shifted right. What the divisor divides stays outside the new atom.
    fn quotient(&mut self, value: &Value, count: u32) -> Value {
        let (least, most) = (value.least >> count, value.most >> count);
        if least == most {
            return Value::number(least);
        }
        let part = |of: &dyn Fn(i64) -> i64| -> Sum {
            value.sum.iter().map(|(&atom, &times)| (atom, of(times))).filter(|&(_, times)| times != 0).collect()
        };
        let (whole, rest) = (part(&|times| times >> count), part(&|times| times & ((1 << count) - 1)));
        let limit: Option<i64> = rest.iter().map(|(&atom, times)| Some(times * self.limits[atom]?)).sum();
        let sum = match limit {
            Some(limit) if limit >> count == 0 => Sum::new(),
            _ => self.sum(Atom::Quotient(rest, count), None),
        };
        Value { sum: whole, least, most, bits: 16 }.plus(1, &Value { sum, ..Value::number(0) })
    }
}
