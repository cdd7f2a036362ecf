//! Integer operators on 1 to 8 bytes. Clight, RTL and constant folding share this one meaning.
//! A value is held zero-extended in a `u64`.

/// A size in bytes, from 1 to 8.
pub type Width = u8;

#[inline]
pub fn bits(width: Width) -> u32 {
    u32::from(width) * 8
}

/// All ones in `width` bytes.
#[inline]
pub fn mask(width: Width) -> u64 {
    u64::MAX >> (64 - bits(width))
}

/// The value read as two's complement.
#[inline]
pub fn signed(value: u64, width: Width) -> i64 {
    let spare = 64 - bits(width);
    (value << spare).cast_signed() >> spare
}

/// Arithmetic wraps. Both operands have the result's width, except that a shift count has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    DivideUnsigned,
    DivideSigned,
    RemainderUnsigned,
    RemainderSigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightUnsigned,
    ShiftRightSigned,
    /// Only the optimiser makes this, and only with a constant count.
    RotateLeft,
}

impl Binary {
    /// `None` is undefined behaviour: a zero divisor, or a count that is not below the width in bits.
    #[inline]
    pub fn apply(self, left: u64, right: u64, width: Width) -> Option<u64> {
        if self.is_division() && right == 0 || self.is_shift() && right >= bits(width).into() {
            return None;
        }
        let result = match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::DivideUnsigned => left / right,
            Self::DivideSigned => signed(left, width).wrapping_div(signed(right, width)).cast_unsigned(),
            Self::RemainderUnsigned => left % right,
            Self::RemainderSigned => signed(left, width).wrapping_rem(signed(right, width)).cast_unsigned(),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left << right,
            Self::ShiftRightUnsigned => left >> right,
            Self::ShiftRightSigned => (signed(left, width) >> right).cast_unsigned(),
            Self::RotateLeft => left << right | left.unbounded_shr(bits(width) - right as u32),
        };
        Some(result & mask(width))
    }

    #[inline]
    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRightUnsigned | Self::ShiftRightSigned | Self::RotateLeft)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::DivideUnsigned | Self::DivideSigned | Self::RemainderUnsigned | Self::RemainderSigned)
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Multiply | Self::And | Self::Or | Self::Xor)
    }
}

/// The other orders are these with the operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    LessUnsigned,
    LessSigned,
    AtLeastUnsigned,
    AtLeastSigned,
}

impl Comparison {
    pub fn holds(self, left: u64, right: u64, width: Width) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::LessUnsigned => left < right,
            Self::LessSigned => signed(left, width) < signed(right, width),
            Self::AtLeastUnsigned => left >= right,
            Self::AtLeastSigned => signed(left, width) >= signed(right, width),
        }
    }

    #[inline]
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::LessUnsigned => Self::AtLeastUnsigned,
            Self::LessSigned => Self::AtLeastSigned,
            Self::AtLeastUnsigned => Self::LessUnsigned,
            Self::AtLeastSigned => Self::LessSigned,
        }
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::LessSigned | Self::AtLeastSigned)
    }
}
