//! Integer and floating expressions that have no side effect. Each can be an operand as it stands.

use std::fmt;

use super::profile::Feature::{self, Basics};
use super::types::{Integer, Type};
use super::{Choice, Generator};

#[derive(Clone)]
pub struct Number {
    pub text: String,
    pub of: Integer,
}

impl Number {
    pub fn new(of: Integer, text: String) -> Option<Self> {
        Some(Self { text, of })
    }

    pub fn cast(&self, to: Integer) -> Self {
        Self { text: format!("({to}){}", self.text), of: to }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

const FLOATS: [&str; 12] = [
    "0.0f",
    "(-0.0f)",
    "1.0f",
    "(-1.0f)",
    "0.5f",
    "0.1f",
    "3.0f",
    "255.0f",
    "16777216.0f",
    "1e-20f",
    "3e38f",
    "(-7.25f)",
];

const CLAMP: &str = "static i32 clamp(float x) { return x > -1e9f && x < 1e9f ? (i32)x : 0; }";

type Make = fn(&mut Generator, u32) -> Option<Number>;

const FORMS: [Choice<Make>; 14] = [
    (40, Basics, Generator::binary),
    (8, Basics, |this, _| Some(this.leaf(0))),
    (8, Basics, |this, depth| Some(this.integer(depth).cast(this.integer_type()))),
    (4, Basics, Generator::unary),
    (5, Basics, |this, depth| Number::new(Integer::INT, this.condition(depth))),
    (4, Basics, Generator::conditional),
    (8, Basics, Generator::pure_call),
    (6, Feature::Arrays, |this, depth| Some(this.leaf(depth + 1))),
    (14, Feature::Idioms, Generator::idiom),
    (2, Feature::Unions, Generator::byte_of_object),
    (2, Feature::Extensions, Generator::statement_expression),
    (10, Feature::Floats, |this, depth| {
        this.helpers.insert(CLAMP);
        Number::new(Integer::LONG, format!("clamp({})", this.float(depth)))
    }),
    (8, Feature::Builtins, Generator::builtin),
    (3, Feature::Strings, Generator::string_query),
];

impl Generator {
    pub(super) fn integer_type(&self) -> Integer {
        self.random.pick(&self.profile.integers)
    }

    pub(super) fn integer(&mut self, depth: u32) -> Number {
        if self.is_constant {
            return self.constant(self.integer_type());
        }
        let made = depth.checked_sub(1).and_then(|depth| self.choose(&FORMS)(self, depth));
        let number = made.unwrap_or_else(|| self.leaf(depth));
        self.body.spend(number.of.bits / 8);
        number
    }

    fn leaf(&mut self, depth: u32) -> Number {
        let place = self.readable(depth, &Type::is_integer);
        let number = place.and_then(|place| Number::new(place.of.as_integer()?, place.text));
        number.unwrap_or_else(|| self.constant(self.integer_type()))
    }

    /// Something that may be written more than once in an expression.
    pub(super) fn repeatable(&mut self, depth: u32) -> Number {
        let may_read_volatile = std::mem::take(&mut self.may_read_volatile);
        let is_repeatable = std::mem::replace(&mut self.body.is_repeatable, true);
        let number = self.integer(depth.min(1));
        (self.may_read_volatile, self.body.is_repeatable) = (may_read_volatile, is_repeatable);
        number
    }

    /// Mostly the values at which carries, signs and special cases change.
    pub(super) fn edge_value(&self, of: Integer) -> i128 {
        let random = &self.random;
        let power = 1_i128 << random.below(of.bits);
        let byte = || i128::from(random.pick(&[0, 0, 0xFF, 0xFF, 0x80, 0x7F, 1, random.below(256)]));
        of.wrap(match random.below(12) {
            0..3 => random.below(12).into(),
            3 => -i128::from(random.below(5)),
            4 => power,
            5 => random.pick(&[power - 1, power - 1, power + 1, -power, !power]),
            6 => random.pick(&[of.least(), of.least() + 1, of.greatest(), of.greatest() - 1]),
            7 => random.pick(&[10, 60, 63, 64, 100, 127, 128, 255, 256, 257, 1000, 10000]),
            8 => (0..8).fold(0, |bytes, _| bytes << 8 | byte()),
            9 => random.below(256).into(),
            _ => random.bits().into(),
        })
    }

    pub(super) fn constant(&self, of: Integer) -> Number {
        Number { text: of.literal(self.edge_value(of)), of: of.promoted() }
    }

    /// Something to combine with a value of type `left`.
    fn partner(&mut self, left: Integer, depth: u32) -> Number {
        match self.random.below(10) {
            0..3 => self.constant(left),
            3 => self.constant(self.integer_type()),
            _ => self.integer(depth),
        }
    }

    /// A right operand with which `operator` is defined, whatever the left one's value.
    pub(super) fn right_operand(&mut self, operator: &str, left: Integer, depth: u32) -> Number {
        match operator {
            "<<" | ">>" => {
                let bits = self.random.pick(&[8, left.bits, left.bits, left.promoted().bits]);
                let text = match self.random.below(10) {
                    0..2 => format!("({} & {})", self.integer(depth), bits - 1),
                    2..4 => (self.random.below(bits / 8) * 8 + self.random.pick(&[0, 0, 1, 4, 7])).to_string(),
                    4 => self.index(bits, depth),
                    _ => self.random.below(bits).to_string(),
                };
                Number { text: if text.contains(' ') { format!("({text})") } else { text }, of: Integer::INT }
            }
            "/" | "%" if self.random.percent(60) => {
                let of = self.random.pick(&[left, left, self.integer_type()]);
                let divisor = Some(self.edge_value(of)).filter(|divisor| !matches!(divisor, -1 | 0)).unwrap_or(10);
                Number { text: of.literal(divisor), of: of.promoted() }
            }
            "/" | "%" => {
                self.body.spend(left.bits * 2);
                let divisor = self.integer(depth);
                let text = match self.random.below(3) {
                    0 => format!("(({divisor} & {}) + 1)", self.random.pick(&[7, 127, 255])),
                    _ if !divisor.of.signed => format!("({divisor} | 1)"),
                    _ => format!("(({divisor} | 2) & ~1)"),
                };
                Number { text, of: divisor.of.promoted() }
            }
            _ => self.partner(left, depth),
        }
    }

    pub(super) fn combine(&mut self, left: &Number, operator: &str, depth: u32) -> Number {
        let right = self.right_operand(operator, left.of, depth);
        let of = if matches!(operator, "<<" | ">>") { left.of.promoted() } else { left.of.common(right.of) };
        Number { text: format!("({left} {operator} {right})"), of }
    }

    fn binary(&mut self, depth: u32) -> Option<Number> {
        let left = if self.random.percent(8) { self.constant(self.integer_type()) } else { self.integer(depth) };
        Some(self.combine(&left, self.random.pick(&self.profile.operators), depth))
    }

    fn unary(&mut self, depth: u32) -> Option<Number> {
        let operand = self.integer(depth);
        Number::new(operand.of.promoted(), format!("({}{operand})", self.random.pick(&["-", "~"])))
    }

    fn conditional(&mut self, depth: u32) -> Option<Number> {
        let (condition, of) = (self.condition(depth), self.integer_type());
        let (yes, no) = (self.partner(of, depth), self.partner(of, depth));
        Number::new(yes.of.common(no.of), format!("({condition} ? {yes} : {no})"))
    }

    fn byte_of_object(&mut self, depth: u32) -> Option<Number> {
        let is_plain = |of: &Type| matches!(of, Type::Integer(_)) || of.as_integer_array().is_some();
        let place = self.place(depth, &is_plain, &|place| place.is_addressable && !place.is_volatile)?;
        let index = self.index(place.of.bytes(), depth);
        Number::new(Integer::BYTE, format!("((const {} u8 *)&{})[{index}]", place.space, place.text))
    }

    fn statement_expression(&mut self, depth: u32) -> Option<Number> {
        let (name, of, value) = (self.name("t"), self.integer_type(), self.integer(depth));
        let result = self.combine(&Number { text: name.clone(), of }, self.random.pick(&self.profile.operators), depth);
        Number::new(result.of, format!("({{ {of} {name} = {value}; {result}; }})"))
    }

    /// An `int` that is 0 or 1, in parentheses.
    pub(super) fn condition(&mut self, depth: u32) -> String {
        let comparison = self.random.pick(&COMPARISONS);
        match self.random.below(16) {
            0..3 if depth > 0 => {
                let operator = self.random.pick(&["&&", "||"]);
                format!("({} {operator} {})", self.condition(depth - 1), self.condition(depth - 1))
            }
            3 => format!("({}{})", self.random.pick(&["!", "!!"]), self.integer(depth)),
            4 | 5 => {
                let tested = self.integer(depth);
                let bit = tested.of.unsigned().literal(1 << self.random.below(tested.of.bits));
                format!("(({tested} & {bit}) {} 0)", self.random.pick(&["==", "!="]))
            }
            6 => format!("({} {comparison} 0)", self.integer(depth)),
            7 => self.range_test(depth),
            8 | 9 if self.has(Feature::Floats) => format!("({} {comparison} {})", self.float(depth), self.float(depth)),
            10 if let Some(test) = self.pointer_test(depth) => test,
            _ => {
                let left = self.integer(depth);
                format!("({left} {comparison} {})", self.partner(left.of, depth))
            }
        }
    }

    fn range_test(&mut self, depth: u32) -> String {
        let tested = self.repeatable(depth);
        let mut ends = [self.edge_value(tested.of), self.edge_value(tested.of)];
        ends.sort_unstable();
        let [low, high] = ends.map(|end| tested.of.literal(end));
        match self.random.below(3) {
            0 => format!("({tested} >= {low} && {tested} <= {high})"),
            1 => format!("({tested} < {low} || {tested} > {high})"),
            _ => format!("({tested} == {low} || {tested} == {high})"),
        }
    }

    pub(super) fn float(&mut self, depth: u32) -> String {
        self.body.spend(40);
        match self.random.below(8) {
            _ if self.is_constant => self.random.pick(&FLOATS).into(),
            0..3 if depth > 0 => {
                let (left, right) = (self.float(depth - 1), self.float(depth - 1));
                match self.random.pick(&["+", "-", "*", "/"]) {
                    "/" => format!("({left} / {})", self.random.pick(&FLOATS[2..])),
                    operator => format!("({left} {operator} {right})"),
                }
            }
            3 if depth > 0 => format!("(-{})", self.float(depth - 1)),
            4 | 5 => {
                // avr-gcc rounds a 64-bit integer twice.
                let number = self.integer(depth.saturating_sub(1));
                format!("(float){}", if number.of.bits == 64 { number.cast(Integer::LONG) } else { number })
            }
            _ => match self.readable(depth, &|of| *of == Type::Float) {
                Some(place) if self.random.percent(80) => place.text,
                _ => self.random.pick(&FLOATS).into(),
            },
        }
    }
}
