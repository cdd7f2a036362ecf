//! How Clight and RTL print their operators. A suffix says whether one is unsigned or signed.

use std::fmt;

use crate::operators::{Binary, Comparison};

impl Binary {
    /// As C writes it. C has no rotation.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::DivideUnsigned | Self::DivideSigned => "/",
            Self::RemainderUnsigned | Self::RemainderSigned => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRightUnsigned | Self::ShiftRightSigned => ">>",
            Self::RotateLeft => "<<<",
        }
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self {
            Self::DivideUnsigned | Self::RemainderUnsigned | Self::ShiftRightUnsigned => "u",
            Self::DivideSigned | Self::RemainderSigned | Self::ShiftRightSigned => "s",
            _ => "",
        };
        write!(f, "{}{suffix}", self.symbol())
    }
}

impl Comparison {
    /// As C writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::LessUnsigned | Self::LessSigned => "<",
            Self::AtLeastUnsigned | Self::AtLeastSigned => ">=",
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match (self.is_equality(), self.is_signed()) {
            (true, _) => "",
            (false, false) => "u",
            (false, true) => "s",
        };
        write!(f, "{}{suffix}", self.symbol())
    }
}
