//! Translates expressions and lvalues, and keeps track of what each local holds.

use cranelift_entity::SecondaryMap;
use takt_semantics::clight::{self, Expression, ExpressionKind, LocalId, Lvalue, LvalueKind, Type};
use takt_semantics::data::Space;
use takt_semantics::operators::{Binary, Width};
use takt_semantics::rtl::{Base, Memory, Operand, Operation, Slot, SlotId};
use takt_semantics::table::Table;

use super::builder::Builder;
use crate::pieces::{Piece, pieces};

pub struct Scope<'a> {
    pub program: &'a clight::Program,
    pub source: &'a clight::Function,
    pub builder: Builder,
    pub slots: Table<SlotId, Slot>,
    pub in_memory: SecondaryMap<LocalId, bool>,
    slot_ids: SecondaryMap<LocalId, Option<SlotId>>,
    /// What each local that is not in memory holds; nothing until it is assigned.
    values: SecondaryMap<LocalId, Option<Operand>>,
    /// What assignments have replaced, oldest first.
    history: Vec<(LocalId, Option<Operand>)>,
}

/// A moment in the assignments to locals.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

impl<'a> Scope<'a> {
    pub fn new(program: &'a clight::Program, source: &'a clight::Function) -> Self {
        Self {
            program,
            source,
            builder: Builder::default(),
            slots: Table::default(),
            in_memory: source.locals_in_memory(),
            slot_ids: SecondaryMap::new(),
            values: SecondaryMap::new(),
            history: Vec::new(),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.history.len())
    }

    /// Forgets the assignments since a checkpoint.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        for (id, value) in self.history.drain(checkpoint.0..).rev() {
            self.values[id] = value;
        }
    }

    pub fn width(&self, scalar: Type) -> Width {
        self.program.size_of(scalar) as Width
    }

    /// The widths of the values that carry a type.
    pub fn widths(&self, ty: Option<Type>) -> Vec<Width> {
        ty.into_iter().flat_map(|ty| pieces(self.program, ty)).map(|piece| self.width(piece.ty)).collect()
    }

    pub fn scalar(&mut self, expression: &Expression) -> Operand {
        let width = self.width(expression.ty);
        match &expression.kind {
            ExpressionKind::Constant(bits) => Operand::Constant(*bits, width),
            ExpressionKind::Read(lvalue) => self.read(lvalue),
            ExpressionKind::Address(lvalue) => {
                let Memory { pointer, offset, .. } = self.locate(lvalue);
                self.builder.offset(pointer, Operand::Constant(offset.cast_unsigned().into(), 2))
            }
            ExpressionKind::Function(id) => Operand::function(*id),
            ExpressionKind::Binary(operator, left, right) => {
                let (left, right) = (self.scalar(left), self.scalar(right));
                self.builder.binary(*operator, left, right)
            }
            ExpressionKind::Compare(comparison, left, right) => {
                let (left, right) = (self.scalar(left), self.scalar(right));
                let truth = self.builder.test(self.builder.condition(*comparison, left, right));
                self.builder.resize(truth, width)
            }
            ExpressionKind::Offset(pointer, distance) => {
                let (pointer, distance) = (self.scalar(pointer), self.scalar(distance));
                self.builder.offset(pointer, distance)
            }
            ExpressionKind::Cast(operand) => match (operand.ty, expression.ty, self.scalar(operand)) {
                (Type::Pointer(space), Type::Pointer(Space::Generic), pointer) => self.make_generic(pointer, space),
                (Type::Integer { signed: true, .. }, _, value) => self.builder.resize_signed(value, width),
                (_, _, value) => self.builder.resize(value, width),
            },
        }
    }

    fn make_generic(&mut self, pointer: Operand, space: Space) -> Operand {
        let width = self.width(Type::Pointer(Space::Generic));
        match pointer {
            Operand::Address { base: base @ Base::Global(id), offset, .. }
                if self.program.globals[id].space == space =>
            {
                Operand::Address { base, offset, width }
            }
            _ => {
                let address = self.builder.resize(pointer, width);
                self.builder.binary(Binary::Or, address, Operand::Constant(u64::from(space.tag()) << 16, width))
            }
        }
    }

    /// A scalar, or the pieces of an aggregate.
    pub fn values(&mut self, expression: &Expression) -> Vec<Operand> {
        match &expression.kind {
            ExpressionKind::Read(lvalue) if expression.ty.is_aggregate() => {
                let (whole, pieces) = (self.locate(lvalue), pieces(self.program, expression.ty));
                let load = |piece: Piece| self.load(self.part(whole, piece.offset), piece.ty, false);
                pieces.into_iter().map(load).collect()
            }
            _ => vec![self.scalar(expression)],
        }
    }

    pub fn read(&mut self, source: &Lvalue) -> Operand {
        match source.kind {
            LvalueKind::Local(id) if !self.in_memory[id] => {
                self.values[id].unwrap_or(Operand::Undefined(self.width(source.ty)))
            }
            _ => {
                let memory = self.locate(source);
                self.load(memory, source.ty, false)
            }
        }
    }

    pub fn load(&mut self, source: Memory, ty: Type, volatile: bool) -> Operand {
        self.builder.define(self.width(ty), |result| Operation::Load { result, source, volatile })
    }

    pub fn write(&mut self, target: &Lvalue, value: Operand) {
        match target.kind {
            LvalueKind::Local(id) if !self.in_memory[id] => self.history.push((id, self.values[id].replace(value))),
            _ => {
                let target = self.locate(target);
                self.builder.emit(Operation::Store { target, value, volatile: false });
            }
        }
    }

    /// Writes what `values` gives for an expression of type `ty`.
    pub fn write_values(&mut self, target: &Lvalue, ty: Type, values: &[Operand]) {
        if !ty.is_aggregate() {
            return self.write(target, values[0]);
        }
        let whole = self.locate(target);
        for (piece, &value) in pieces(self.program, ty).into_iter().zip(values) {
            self.builder.emit(Operation::Store { target: self.part(whole, piece.offset), value, volatile: false });
        }
    }

    pub fn locate(&mut self, lvalue: &Lvalue) -> Memory {
        let base = match &lvalue.kind {
            LvalueKind::Local(id) => Base::Slot(self.slot(*id)),
            LvalueKind::Global(id) => Base::Global(*id),
            LvalueKind::Dereference(pointer) => {
                let pointer = self.scalar(pointer);
                return self.builder.memory(self.program.space_of(lvalue), pointer, 0);
            }
            LvalueKind::Part(whole, offset) => {
                let whole = self.locate(whole);
                return self.part(whole, *offset);
            }
        };
        let space = self.program.space_of(lvalue);
        let width = self.width(Type::Pointer(space));
        Memory { space, pointer: Operand::Address { base, offset: 0, width }, offset: 0 }
    }

    /// Addresses wrap at two bytes, so an offset past 32767 is a negative one.
    fn part(&self, whole: Memory, offset: u32) -> Memory {
        self.builder.memory(whole.space, whole.pointer, whole.offset.wrapping_add(offset as i16))
    }

    fn slot(&mut self, id: LocalId) -> SlotId {
        let local = &self.source.locals[id];
        *self.slot_ids[id].get_or_insert_with(|| {
            self.slots.push(Slot { name: local.name.clone(), size: self.program.size_of(local.ty) })
        })
    }
}
