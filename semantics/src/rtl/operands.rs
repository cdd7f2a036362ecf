//! What each piece of RTL reads, defines and leads to.

use smallvec::{SmallVec, smallvec};

use super::{
    Base, Block, BlockId, Condition, Edge, Expression, Function, Memory, Operand, Operation, Terminator, Value,
};
use crate::data::FunctionId;
use crate::operators::{Width, mask};

impl Operand {
    /// A constant from the low bytes of `bits`.
    #[inline]
    pub fn constant(bits: u64, width: Width) -> Self {
        Self::Constant(bits & mask(width), width)
    }

    pub fn function(id: FunctionId) -> Self {
        Self::Address { base: Base::Function(id), offset: 0, width: 2 }
    }

    #[inline]
    pub fn as_value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    #[inline]
    pub fn as_constant(self) -> Option<u64> {
        if let Self::Constant(bits, _) = self { Some(bits) } else { None }
    }

    #[inline]
    pub fn as_function(self) -> Option<FunctionId> {
        if let Self::Address { base: Base::Function(id), offset: 0, width: 2 } = self { Some(id) } else { None }
    }
}

impl From<Value> for Operand {
    #[inline]
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Function {
    #[inline]
    pub fn parameters(&self) -> &[Value] {
        &self.blocks[self.entry].parameters
    }

    #[inline]
    pub fn width(&self, operand: Operand) -> Width {
        match operand {
            Operand::Value(value) => self.widths[value],
            Operand::Constant(_, width) | Operand::Address { width, .. } | Operand::Undefined(width) => width,
        }
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.blocks.values().flat_map(|block| &block.instructions).map(|instruction| &instruction.operation)
    }
}

impl Edge {
    /// An edge with no arguments and no marks.
    pub fn to(target: BlockId) -> Self {
        Self { target, arguments: Vec::new(), marks: Vec::new() }
    }
}

impl Operation {
    #[inline]
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Compute { result, .. }
            | Self::Load { result, .. }
            | Self::Allocate { result, .. }
            | Self::SaveStack { result } => std::slice::from_ref(result),
            Self::Call { results, .. } => results,
            Self::Store { .. }
            | Self::Update { .. }
            | Self::Copy { .. }
            | Self::Fill { .. }
            | Self::Mark(_)
            | Self::Intrinsic(_)
            | Self::RestoreStack { .. } => &[],
        }
    }
}

/// Defines each traversal once, for shared and for mutable references.
macro_rules! traversals {
    ($each:ident, $operands:ident, $edges:ident, $iter:ident $(, $mutable:tt)?) => {
        impl Expression {
            #[inline]
            pub fn $each<'a>(&'a $($mutable)? self, mut visit: impl FnMut(&'a $($mutable)? Operand)) {
                match self {
                    Self::Resize(operand) | Self::SignExtend(operand) => visit(operand),
                    Self::Binary(_, left, right)
                    | Self::Offset(left, right)
                    | Self::Test(Condition { left, right, .. }) => [left, right].into_iter().for_each(visit),
                    Self::Select(Condition { left, right, .. }, then, otherwise) => {
                        [left, right, then, otherwise].into_iter().for_each(visit)
                    }
                }
            }
        }

        impl Operation {
            #[inline]
            pub fn $each<'a>(&'a $($mutable)? self, mut visit: impl FnMut(&'a $($mutable)? Operand)) {
                match self {
                    Self::Compute { expression, .. } => expression.$each(visit),
                    Self::Load { source: Memory { pointer: operand, .. }, .. }
                    | Self::Allocate { size: operand, .. }
                    | Self::RestoreStack { saved: operand } => visit(operand),
                    Self::Store { target, value, .. }
                    | Self::Update { target, value, .. }
                    | Self::Fill { target, value, .. }
                    | Self::Copy { target, source: Memory { pointer: value, .. }, .. } => {
                        [&$($mutable)? target.pointer, value].into_iter().for_each(visit)
                    }
                    Self::Call { callee, arguments, .. } => std::iter::once(callee).chain(arguments).for_each(visit),
                    Self::Mark(_) | Self::Intrinsic(_) | Self::SaveStack { .. } => {}
                }
            }
        }

        impl Terminator {
            /// Those that the terminator itself reads, without the arguments of its edges.
            #[inline]
            pub fn $each<'a>(&'a $($mutable)? self, mut visit: impl FnMut(&'a $($mutable)? Operand)) {
                match self {
                    Self::Goto(_) => {}
                    Self::Branch { condition: Condition { left, right, .. }, .. } => {
                        [left, right].into_iter().for_each(visit)
                    }
                    Self::Switch { value, .. } | Self::Exit(value) => visit(value),
                    Self::Return(values) => values.$iter().for_each(visit),
                }
            }

            #[inline]
            pub fn $edges(&$($mutable)? self) -> SmallVec<[&$($mutable)? Edge; 2]> {
                match self {
                    Self::Goto(edge) => smallvec![edge],
                    Self::Branch { then, otherwise, .. } => SmallVec::from_buf([then, otherwise]),
                    Self::Switch { arms, .. } => arms.$iter().map(|arm| &$($mutable)? arm.edge).collect(),
                    Self::Return(_) | Self::Exit(_) => SmallVec::new(),
                }
            }
        }

        listed!($each, $operands, Expression $(, $mutable)?);
        listed!($each, $operands, Operation $(, $mutable)?);
        listed!($each, $operands, Terminator $(, $mutable)?);

        impl Block {
            /// Visits every operand in the block, edge arguments included.
            pub fn $each(&$($mutable)? self, mut visit: impl FnMut(&$($mutable)? Operand)) {
                for instruction in self.instructions.$iter() {
                    instruction.operation.$each(&mut visit);
                }
                self.terminator.$each(&mut visit);
                for edge in self.terminator.$edges() {
                    edge.arguments.$iter().for_each(&mut visit);
                }
            }
        }
    };
}

/// The same operands as a list, which is slower.
macro_rules! listed {
    ($each:ident, $operands:ident, $owner:ty $(, $mutable:tt)?) => {
        impl $owner {
            #[inline]
            pub fn $operands(&$($mutable)? self) -> SmallVec<[&$($mutable)? Operand; 4]> {
                let mut operands = SmallVec::new();
                self.$each(|operand| operands.push(operand));
                operands
            }
        }
    };
}

traversals!(each_operand, operands, edges, iter);
traversals!(each_operand_mut, operands_mut, edges_mut, iter_mut, mut);
