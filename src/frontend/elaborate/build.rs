//! Short ways to make Clight expressions.

use takt_semantics::clight::{Expression, ExpressionKind, Lvalue, LvalueKind, Type};
use takt_semantics::operators::{self, Binary, Comparison, Width};

pub const BYTE: Type = unsigned(1);
pub const WORD: Type = unsigned(2);
pub const INT: Type = Type::Integer { width: 2, signed: true };

pub const fn unsigned(width: Width) -> Type {
    Type::Integer { width, signed: false }
}

pub fn constant(bits: u64, ty: Type) -> Expression {
    Expression { ty, kind: ExpressionKind::Constant(bits) }
}

pub fn as_constant(value: &Expression) -> Option<u64> {
    if let ExpressionKind::Constant(bits) = value.kind { Some(bits) } else { None }
}

pub fn read(lvalue: Lvalue) -> Expression {
    Expression { ty: lvalue.ty, kind: ExpressionKind::Read(lvalue) }
}

pub fn cast(value: Expression, ty: Type) -> Expression {
    match (as_constant(&value), value.ty, ty) {
        _ if value.ty == ty => value,
        (Some(bits), Type::Integer { width: from, signed }, Type::Integer { width, .. }) => {
            let extended = if signed { operators::signed(bits, from).cast_unsigned() } else { bits };
            constant(extended & operators::mask(width), ty)
        }
        _ => Expression { ty, kind: ExpressionKind::Cast(value.into()) },
    }
}

pub fn binary(operator: Binary, left: Expression, right: Expression) -> Expression {
    Expression { ty: left.ty, kind: ExpressionKind::Binary(operator, left.into(), right.into()) }
}

/// `value op bits`, for a mask or a shift count. It is folded where that is plain.
pub fn with_constant(operator: Binary, value: Expression, bits: u64) -> Expression {
    let (ty, width) = (value.ty, if let Type::Integer { width, .. } = value.ty { width } else { 8 });
    let bits = bits & operators::mask(width);
    let identity = if operator == Binary::And { operators::mask(width) } else { 0 };
    match as_constant(&value).and_then(|known| operator.apply(known, bits, width)) {
        Some(result) => constant(result, ty),
        None if bits == identity => value,
        None => binary(operator, value, constant(bits, if operator.is_shift() { BYTE } else { ty })),
    }
}

pub fn compare(comparison: Comparison, left: Expression, right: Expression, ty: Type) -> Expression {
    Expression { ty, kind: ExpressionKind::Compare(comparison, left.into(), right.into()) }
}

pub fn offset(pointer: Expression, bytes: Expression) -> Expression {
    Expression { ty: pointer.ty, kind: ExpressionKind::Offset(pointer.into(), bytes.into()) }
}

pub fn dereference(pointer: Expression, ty: Type) -> Lvalue {
    Lvalue { ty, kind: LvalueKind::Dereference(pointer.into()) }
}

pub fn part(whole: Lvalue, offset: u32, ty: Type) -> Lvalue {
    match whole.kind {
        _ if offset == 0 && ty == whole.ty => whole,
        LvalueKind::Part(outer, start) => part(*outer, start + offset, ty),
        _ => Lvalue { ty, kind: LvalueKind::Part(whole.into(), offset) },
    }
}

/// Where an aggregate value is held.
pub fn holder(aggregate: Expression) -> Lvalue {
    match aggregate.kind {
        ExpressionKind::Read(lvalue) => lvalue,
        _ => unreachable!("every aggregate value is read from somewhere"),
    }
}
