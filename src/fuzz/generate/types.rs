//! The types of generated programs. A pointer's type also says what may be done with it.

use std::fmt;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

impl Integer {
    pub const BYTE: Self = Self { bits: 8, signed: false };
    pub const INT: Self = Self { bits: 16, signed: true };
    pub const WORD: Self = Self { bits: 16, signed: false };
    pub const LONG: Self = Self { bits: 32, signed: true };

    pub fn promoted(self) -> Self {
        if self.bits < 16 { Self::INT } else { self }
    }

    /// By the usual arithmetic conversions.
    pub fn common(self, other: Self) -> Self {
        std::cmp::max_by_key(self.promoted(), other.promoted(), |integer| (integer.bits, !integer.signed))
    }

    pub fn unsigned(self) -> Self {
        Self { signed: false, ..self }
    }

    pub fn doubled(self) -> Self {
        Self { bits: self.bits * 2, ..self }.at_most(64)
    }

    pub fn at_most(self, bits: u32) -> Self {
        Self { bits: self.bits.min(bits), ..self }
    }

    /// The number that the low bits mean.
    pub fn wrap(self, bits: i128) -> i128 {
        let spare = 128 - self.bits;
        if self.signed { bits << spare >> spare } else { ((bits as u128) << spare >> spare) as i128 }
    }

    pub fn least(self) -> i128 {
        if self.signed { -1 << (self.bits - 1) } else { 0 }
    }

    pub fn greatest(self) -> i128 {
        self.wrap(self.least() - 1)
    }

    /// A constant of the promoted type.
    pub fn literal(self, number: i128) -> String {
        let (number, promoted) = (self.wrap(number), self.promoted());
        let length = "L".repeat(promoted.bits as usize / 32);
        match number {
            _ if !promoted.signed && number > 999 => format!("{number:#x}U{length}"),
            _ if !promoted.signed => format!("{number}U{length}"),
            _ if number == promoted.least() => format!("({}{length} - 1)", number + 1),
            ..0 => format!("({number}{length})"),
            _ => format!("{number}{length}"),
        }
    }

    /// The declaration of the short name that it prints as.
    pub fn definition(self) -> String {
        let name = ["char", "int", "long", "long long"][self.bits.ilog2() as usize - 3];
        format!("typedef {} {name} {self};", if self.signed { "signed" } else { "unsigned" })
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 'i' } else { 'u' }, self.bits)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    Integer(Integer),
    Bool,
    /// A bit-field: its declared type and its width.
    Field(Integer, u32),
    Float,
    Array(Rc<Type>, u32),
    Record(Rc<Record>),
    Pointer(Rc<Pointer>),
}

/// Member `n` is named `mn`. A union's members have one size and no invalid values, so any of them may be read.
#[derive(PartialEq, Eq)]
pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub members: Vec<Type>,
}

/// Never null.
#[derive(Clone, PartialEq, Eq)]
pub struct Pointer {
    /// Not an array.
    pub target: Type,
    /// At least so many elements start where it points.
    pub extent: u32,
    pub is_const: bool,
    /// The keyword of a memory space, or nothing.
    pub space: &'static str,
    /// It points only to static objects, so it may be stored anywhere.
    pub is_lasting: bool,
}

impl Type {
    pub fn array(element: Type, length: u32) -> Self {
        Self::Array(Rc::new(element), length)
    }

    /// The type of its value in an expression, if that is an integer.
    pub fn as_integer(&self) -> Option<Integer> {
        match *self {
            Self::Integer(integer) | Self::Field(integer, 16) => Some(integer),
            Self::Field(..) => Some(Integer::INT),
            Self::Bool => Some(Integer::BYTE),
            Self::Float | Self::Array(..) | Self::Record(_) | Self::Pointer(_) => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        self.as_integer().is_some()
    }

    /// The element and the length of an array whose bytes may be anything.
    pub fn as_integer_array(&self) -> Option<(Integer, u32)> {
        if let Self::Array(element, length) = self
            && let Self::Integer(integer) = **element
        {
            return Some((integer, *length));
        }
        None
    }

    /// Whether it is wanted, or an element, a member or a target of it is, at any depth.
    pub fn leads_to(&self, is_wanted: &dyn Fn(&Type) -> bool) -> bool {
        is_wanted(self)
            || match self {
                Self::Array(element, _) => element.leads_to(is_wanted),
                Self::Record(record) => record.members.iter().any(|member| member.leads_to(is_wanted)),
                Self::Pointer(pointer) => pointer.target.leads_to(is_wanted),
                Self::Integer(_) | Self::Bool | Self::Field(..) | Self::Float => false,
            }
    }

    /// No less than its size on either family.
    pub fn bytes(&self) -> u32 {
        match self {
            Self::Integer(integer) | Self::Field(integer, _) => integer.bits / 8,
            Self::Bool => 1,
            Self::Float => 4,
            Self::Array(element, length) => element.bytes() * length,
            Self::Record(record) => record.members.iter().map(Type::bytes).sum(),
            Self::Pointer(_) => 3,
        }
    }

    /// A declaration with no storage class. Qualifiers come first in `declarator`.
    pub fn declare(&self, declarator: &str) -> String {
        let text = match self {
            Self::Integer(integer) => format!("{integer} {declarator}"),
            Self::Bool => format!("_Bool {declarator}"),
            Self::Field(integer, bits) => format!("{integer} {declarator} : {bits}"),
            Self::Float => format!("float {declarator}"),
            Self::Array(element, length) => element.declare(&format!("{declarator}[{length}]")),
            Self::Record(record) => format!("{} {declarator}", record.name),
            Self::Pointer(pointer) => {
                let qualifiers = qualifiers(pointer.is_const, false, pointer.space);
                pointer.target.declare(&format!("{qualifiers}*{declarator}"))
            }
        };
        text.trim_end().into()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declare(""))
    }
}

/// Each is followed by a space.
pub fn qualifiers(is_const: bool, is_volatile: bool, space: &str) -> String {
    let words = [(is_const, "const"), (is_volatile, "volatile"), (!space.is_empty(), space)];
    words.iter().filter(|(is_there, _)| *is_there).map(|(_, word)| format!("{word} ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_have_the_promoted_type() {
        let literals = [
            Integer::BYTE.literal(-1),
            Integer::INT.literal(0x8000),
            Integer::WORD.literal(-2),
            Integer::LONG.literal(-5),
            Integer::LONG.doubled().unsigned().literal(7),
        ];
        assert_eq!(literals, ["255", "(-32767 - 1)", "0xfffeU", "(-5L)", "7ULL"]);
    }
}
