//! Sizes, alignments and the places of members.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use takt_semantics::chip::Family;

use super::{Kind, Lanes, Length, Qualifiers, Record, Type, Types};
use crate::frontend::limits;
use crate::frontend::names::Name;
use crate::frontend::report::{Checked, Message, Report};
use crate::frontend::sources::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    /// From 0 to 7: the lowest bit, in the member's first byte.
    pub start: u8,
    pub width: u8,
}

impl BitField {
    /// How many bytes it touches.
    pub fn bytes(self) -> u8 {
        (self.start + self.width).div_ceil(8)
    }

    /// Its bits within those bytes.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width) << self.start
    }
}

#[derive(Clone, Copy)]
pub struct Member {
    /// `None` for an anonymous struct or union.
    pub name: Option<Name>,
    pub ty: Type,
    pub offset: u32,
    pub bits: Option<BitField>,
    pub span: Span,
}

pub struct MemberDeclaration {
    pub name: Option<Name>,
    pub ty: Type,
    pub width: Option<u8>,
    pub alignment: u32,
    pub span: Span,
}

#[derive(Default)]
pub struct Layout {
    pub is_union: bool,
    /// Unnamed bit-fields are left out.
    pub members: Vec<Member>,
    /// For each name, the member that has it or that holds it anonymously.
    pub positions: FxHashMap<Name, usize>,
    pub size: u32,
    pub alignment: u32,
    /// What any member has, at any depth.
    inner_qualifiers: Qualifiers,
    depth: usize,
}

impl Types {
    /// `None` for a function, an incomplete type or an array of variable length.
    pub fn size(&self, ty: Type) -> Option<u32> {
        match self.kind(ty) {
            Kind::Invalid => Some(1),
            Kind::Integer(_) | Kind::Enum(_) => Some(self.integer(ty)?.format(self.family).width.into()),
            Kind::Float(_) => Some(4),
            Kind::Pointer(_) => Some(self.space(ty).map_or(2, |space| self.family.pointer_bytes(space).into())),
            Kind::Array(element, Length::Known(length)) => Some(self.size(element)?.saturating_mul(length)),
            Kind::Record(_) => Some(self.layout(ty)?.size),
            Kind::Void | Kind::Function(_) | Kind::Array(..) => None,
        }
    }

    pub fn is_complete(&self, ty: Type) -> bool {
        match self.kind(ty) {
            Kind::Array(_, length) => length != Length::Unknown,
            _ => self.size(ty).is_some(),
        }
    }

    pub fn has_variable_size(&self, ty: Type) -> bool {
        self.is_complete(ty) && self.size(ty).is_none()
    }

    /// The members of a record, or of the records in an array.
    fn inner_layout(&self, ty: Type) -> Option<&Layout> {
        match self.array(ty) {
            Some((element, _)) => self.inner_layout(element),
            None => self.layout(ty).map(|layout| &**layout),
        }
    }

    pub fn alignment(&self, ty: Type) -> u32 {
        self.inner_layout(ty).map_or(1, |layout| layout.alignment)
    }

    /// The qualifiers that any part of an object has.
    pub fn deep_qualifiers(&self, ty: Type) -> Qualifiers {
        ty.qualifiers.union(self.inner_layout(ty).map_or(Qualifiers::NONE, |layout| layout.inner_qualifiers))
    }

    /// A member by name, through anonymous members, with its offset from the start of `layout`.
    pub fn find_member(&self, layout: &Layout, name: Name) -> Option<Member> {
        let member = layout.members[*layout.positions.get(&name)?];
        if member.name.is_some() {
            return Some(member);
        }
        let inner = self.find_member(self.layout(member.ty)?, name)?;
        Some(Member { offset: member.offset + inner.offset, ty: inner.ty.qualified(member.ty.qualifiers), ..inner })
    }

    pub fn lay_out(
        &self,
        declarations: &[MemberDeclaration],
        is_union: bool,
        alignment: u32,
        report: &mut Report,
    ) -> Checked<Layout> {
        let mut layout = Layout { is_union, alignment, ..Layout::default() };
        let mut end_bit: u32 = 0;
        for &MemberDeclaration { name, ty, width, alignment, span } in declarations {
            let alignment = alignment.max(self.alignment(ty));
            let free_bit = if is_union { 0 } else { end_bit };
            let first_bit = match width.map(u32::from) {
                Some(width @ 1..) if alignment == 1 && (self.family == Family::Avr || free_bit % 8 + width <= 8) => {
                    free_bit
                }
                _ => free_bit.next_multiple_of(8 * alignment),
            };
            end_bit = first_bit + width.map_or(8 * self.size(ty).unwrap_or(0), u32::from);
            layout.alignment = layout.alignment.max(alignment);
            layout.size = layout.size.max(end_bit.div_ceil(8)).next_multiple_of(layout.alignment);
            let depth = self.summary(ty).depth + self.inner_layout(ty).map_or(0, |inner| inner.depth);
            layout.depth = layout.depth.max(depth + 1);
            let bits = width.map(|width| BitField { start: (first_bit % 8) as u8, width });
            if layout.size > limits::OBJECT_BYTES {
                return Err(
                    report.error(span, format!("this member takes the size past {} bytes", limits::OBJECT_BYTES))
                );
            } else if layout.depth > limits::NESTING {
                return Err(report.over_limit(span, "the nesting of this type", limits::NESTING));
            } else if bits.is_some_and(|bits| bits.bytes() > 8) {
                return Err(report.error(span, "a bit-field that touches nine bytes is not supported"));
            } else if name.is_some() || bits.is_none() {
                self.add_member(&mut layout, Member { name, ty, offset: first_bit / 8, bits, span }, report);
            }
        }
        Ok(layout)
    }

    /// The complex or vector type with these lanes.
    pub fn with_lanes(&mut self, lanes: Lanes) -> Type {
        if let Some(&ty) = self.lane_types.get(&lanes) {
            return ty;
        }
        let (ty, size) = (lanes.element, self.size(lanes.element).unwrap_or(0));
        let members = (0..lanes.count).map(|index| Member {
            name: None,
            ty,
            offset: index * size,
            bits: None,
            span: Span::default(),
        });
        let layout = Layout {
            members: members.collect(),
            size: lanes.count * size,
            alignment: 1,
            depth: 1,
            ..Layout::default()
        };
        let id =
            self.records.push(Record { tag: None, is_union: false, layout: Some(Rc::new(layout)), lanes: Some(lanes) });
        let whole = self.intern(Kind::Record(id));
        self.lane_types.insert(lanes, whole);
        whole
    }

    fn add_member(&self, layout: &mut Layout, member: Member, report: &mut Report) {
        let anonymous = self.layout(member.ty).filter(|_| member.name.is_none());
        let position = layout.members.len();
        layout.members.push(member);
        layout.inner_qualifiers = layout.inner_qualifiers.union(self.deep_qualifiers(member.ty));
        for &name in member.name.iter().chain(anonymous.iter().flat_map(|inner| inner.positions.keys())) {
            if let Some(earlier) = layout.positions.insert(name, position) {
                let message = Message::from(format!("there is already a member named `{}`", report.text(name)));
                report.error(member.span, message.note(layout.members[earlier].span, "it is declared here"));
            }
        }
    }
}
