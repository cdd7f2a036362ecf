//! When two types may declare the same thing, and what they say together.

use super::{Kind, Length, Signature, Type, Types};
use crate::frontend::literals::Precision;

impl Types {
    pub fn are_compatible(&mut self, left: Type, right: Type) -> bool {
        self.composite(left, right).is_some()
    }

    /// `None` if the types are not compatible.
    pub fn composite(&mut self, left: Type, right: Type) -> Option<Type> {
        if left == right {
            return Some(left);
        } else if left.qualifiers != right.qualifiers {
            return None;
        }
        let plain = match (self.kind(left), self.kind(right)) {
            (Kind::Invalid, _) | (_, Kind::Invalid) => Type::INVALID,
            (Kind::Enum(_), Kind::Integer(_)) | (Kind::Integer(_), Kind::Enum(_)) => {
                (self.integer(left) == self.integer(right)).then_some(left)?
            }
            (Kind::Pointer(left), Kind::Pointer(right)) => {
                let pointee = self.composite(left, right)?;
                self.pointer_to(pointee)
            }
            (Kind::Array(left, left_length), Kind::Array(right, right_length)) => {
                let length = match (left_length, right_length) {
                    (Length::Known(left), Length::Known(right)) if left != right => return None,
                    (Length::Unknown, length) | (_, length @ Length::Known(_)) | (length, _) => length,
                };
                let element = self.composite(left, right)?;
                self.array_of(element, length)
            }
            _ => {
                let signature = self.composite_signature(&*self.signature(left)?, &*self.signature(right)?)?;
                self.function(signature)
            }
        };
        Some(plain.qualified(left.qualifiers))
    }

    fn composite_signature(&mut self, left: &Signature, right: &Signature) -> Option<Signature> {
        let result = self.composite(left.result, right.result)?;
        let is_silent = |signature: &Signature| !signature.has_prototype && signature.parameters.is_empty();
        if is_silent(left) || is_silent(right) {
            return Some(Signature { result, ..if is_silent(left) { right } else { left }.clone() });
        } else if left.parameters.len() != right.parameters.len() || left.is_variadic != right.is_variadic {
            return None;
        }
        let pairs = left.parameters.iter().zip(&right.parameters);
        let parameters = pairs.map(|(&left, &right)| self.composite(left, right)).collect::<Option<_>>()?;
        let has_prototype = left.has_prototype || right.has_prototype;
        Some(Signature { result, parameters, is_variadic: left.is_variadic, has_prototype })
    }

    /// The type in which a value is passed where no prototype says.
    pub fn promoted_argument(&self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Float(precision) => Type::float(precision.max(Precision::Double)),
            _ => self.integer(ty).map_or(ty.unqualified(), |integer| Type::integer(integer.promoted())),
        }
    }

    /// Whether two files that give one name these types agree on its bytes. Signs and pointees do not count.
    pub fn have_same_representation(&self, left: Type, right: Type) -> bool {
        let same_size = self.size(left).zip(self.size(right)).is_none_or(|(left, right)| left == right);
        let same_kind = match (self.kind(left), self.kind(right)) {
            (Kind::Array(left, _), Kind::Array(right, _)) => self.have_same_representation(left, right),
            (Kind::Pointer(_), Kind::Pointer(_)) => self.space(left) == self.space(right),
            (Kind::Function(left), Kind::Function(right)) => {
                let (left, right) = (&self.signatures[left], &self.signatures[right]);
                let mut pairs = left.parameters.iter().zip(&right.parameters);
                let same_parameters = left.parameters.len() == right.parameters.len()
                    && left.is_variadic == right.is_variadic
                    && pairs.all(|(&left, &right)| self.have_same_representation(left, right));
                self.have_same_representation(left.result, right.result) && (same_parameters || !left.has_prototype)
            }
            (Kind::Void, _) | (_, Kind::Void) => left.id == right.id,
            (Kind::Float(_), Kind::Float(_)) | (Kind::Record(_), Kind::Record(_)) => true,
            _ => self.is_integer(left) && self.is_integer(right),
        };
        same_size && same_kind
    }
}
