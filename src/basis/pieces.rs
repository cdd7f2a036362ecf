//! Splits a value into the scalars that carry it into or out of a call.

use takt_semantics::clight::{Program, Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub ty: Type,
}

/// Scalars that cover each byte of a type once, by rising offset. A struct gives its scalar members and a union those
/// of its largest member; bytes that no member covers are pieces of their own.
pub fn pieces(program: &Program, ty: Type) -> Vec<Piece> {
    let Type::Aggregate(id) = ty else { return vec![Piece { offset: 0, ty }] };
    let aggregate = &program.aggregates[id];
    let cover = |members: &mut dyn Iterator<Item = (u32, Type)>| -> Vec<Piece> {
        let byte = |offset: u32| Piece { offset, ty: Type::Integer { width: 1, signed: false } };
        let (mut all, mut end) = (Vec::new(), 0);
        for (offset, ty) in members.filter(|&(_, ty)| program.size_of(ty) > 0) {
            all.extend((end..offset).map(byte));
            all.extend(pieces(program, ty).into_iter().map(|piece| Piece { offset: offset + piece.offset, ..piece }));
            end = offset + program.size_of(ty);
        }
        all.extend((end..aggregate.size).map(byte));
        all
    };
    match &aggregate.shape {
        Shape::Struct(members) => cover(&mut members.iter().map(|member| (member.offset, member.ty))),
        Shape::Union(members) => {
            let largest = members.iter().max_by_key(|member| (program.size_of(member.ty), !member.ty.is_aggregate()));
            cover(&mut largest.into_iter().map(|member| (member.offset, member.ty)))
        }
        Shape::Array { element, length } => {
            cover(&mut (0..aggregate.size.min(*length)).map(|index| (index * program.size_of(*element), *element)))
        }
    }
}
