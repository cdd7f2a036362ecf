//! C's binary operators, and their exact results on constants.

use num_bigint::BigInt;
use num_traits::{ToPrimitive, Zero};
use takt_semantics::operators::{self, Width};

use super::names::{self, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    NotEqual,
    And,
    Xor,
    Or,
    LogicalAnd,
    LogicalOr,
}

impl Operator {
    /// The operator that a token spells, and how tightly it binds.
    pub fn infix(name: Name) -> Option<(Self, u8)> {
        Some(match name {
            names::STAR => (Self::Multiply, 10),
            names::SLASH => (Self::Divide, 10),
            names::PERCENT => (Self::Remainder, 10),
            names::PLUS => (Self::Add, 9),
            names::MINUS => (Self::Subtract, 9),
            names::SHIFT_LEFT => (Self::ShiftLeft, 8),
            names::SHIFT_RIGHT => (Self::ShiftRight, 8),
            names::LESS => (Self::Less, 7),
            names::GREATER => (Self::Greater, 7),
            names::AT_MOST => (Self::AtMost, 7),
            names::AT_LEAST => (Self::AtLeast, 7),
            names::EQUAL => (Self::Equal, 6),
            names::NOT_EQUAL => (Self::NotEqual, 6),
            names::AMPERSAND => (Self::And, 5),
            names::CARET => (Self::Xor, 4),
            names::BAR => (Self::Or, 3),
            names::AND => (Self::LogicalAnd, 2),
            names::OR => (Self::LogicalOr, 1),
            _ => return None,
        })
    }

    /// The operator of a compound assignment.
    pub fn compound(name: Name) -> Option<Self> {
        Some(match name {
            names::STAR_ASSIGN => Self::Multiply,
            names::SLASH_ASSIGN => Self::Divide,
            names::PERCENT_ASSIGN => Self::Remainder,
            names::PLUS_ASSIGN => Self::Add,
            names::MINUS_ASSIGN => Self::Subtract,
            names::SHIFT_LEFT_ASSIGN => Self::ShiftLeft,
            names::SHIFT_RIGHT_ASSIGN => Self::ShiftRight,
            names::AMPERSAND_ASSIGN => Self::And,
            names::CARET_ASSIGN => Self::Xor,
            names::BAR_ASSIGN => Self::Or,
            _ => return None,
        })
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Less | Self::Greater | Self::AtMost | Self::AtLeast | Self::Equal | Self::NotEqual)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::LogicalAnd | Self::LogicalOr)
    }

    /// The truth of a comparison, or `None` for another operator.
    pub fn compare<T: PartialOrd>(self, left: &T, right: &T) -> Option<bool> {
        Some(match self {
            Self::Less => left < right,
            Self::Greater => left > right,
            Self::AtMost => left <= right,
            Self::AtLeast => left >= right,
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            _ => return None,
        })
    }

    /// The result over all the integers. `None` for a zero divisor, or a shift count outside 0 to 255.
    pub fn exact(self, left: &BigInt, right: &BigInt) -> Option<BigInt> {
        Some(match self {
            Self::Divide | Self::Remainder if right.is_zero() => return None,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::ShiftLeft => left << right.to_u8()?,
            Self::ShiftRight => left >> right.to_u8()?,
            Self::And => left & right,
            Self::Xor => left ^ right,
            Self::Or => left | right,
            Self::LogicalAnd => (!left.is_zero() && !right.is_zero()).into(),
            Self::LogicalOr => (!left.is_zero() || !right.is_zero()).into(),
            _ => self.compare(left, right)?.into(),
        })
    }
}

/// How an integer type holds its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub width: Width,
    pub signed: bool,
}

impl Format {
    /// The number that these zero-extended bits stand for.
    pub fn value(self, bits: u64) -> i128 {
        if self.signed { operators::signed(bits, self.width).into() } else { bits.into() }
    }

    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & operators::mask(self.width)
    }

    pub fn wrap_exact(self, value: &BigInt) -> u64 {
        (value & BigInt::from(operators::mask(self.width))).iter_u64_digits().next().unwrap_or(0)
    }

    pub fn holds(self, value: i128) -> bool {
        self.value(self.wrap(value)) == value
    }

    pub fn minimum(self) -> i128 {
        if self.signed { -self.maximum() - 1 } else { 0 }
    }

    pub fn maximum(self) -> i128 {
        (operators::mask(self.width) >> u8::from(self.signed)).into()
    }
}
