//! The bytes that an access touches, and whether two accesses can touch the same ones.

use takt_semantics::data::{FunctionId, Globals, Space};
use takt_semantics::rtl::{Base, Function, Memory, Operand};

use crate::analysis::{Address, Aliases, Definitions, Objects, Root};

#[derive(Clone, Debug)]
pub struct Span<'a> {
    pub address: Address,
    pub space: Space,
    pub size: u32,
    /// Where the pointer wraps round. Offsets mean something only modulo this.
    reach: u32,
    pub objects: &'a Objects,
}

impl<'a> Span<'a> {
    pub fn of(memory: Memory, size: u32, id: FunctionId, definitions: &Definitions, aliases: &'a Aliases) -> Self {
        Self {
            address: definitions.address(memory),
            space: memory.space,
            reach: if definitions.width(memory.pointer) == 1 { 0x100 } else { 0x1_0000 },
            size,
            objects: aliases.targets(id, memory.pointer),
        }
    }

    /// How far after the start of `self` the other starts, going round, if that is known.
    fn distance_to(&self, other: &Self) -> Option<u32> {
        let (own, other_address) = (&self.address, &other.address);
        let is_comparable =
            own.root == other_address.root && own.indices == other_address.indices && self.space == other.space;
        is_comparable.then(|| (other_address.offset - own.offset).cast_unsigned() % self.reach)
    }

    /// Where the other starts in `self`, if it is known to lie wholly inside.
    pub fn position_of(&self, other: &Self) -> Option<u32> {
        self.distance_to(other).filter(|&start| start + other.size <= self.size)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.size == other.size && self.distance_to(other) == Some(0)
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        match self.distance_to(other) {
            Some(distance) => distance < self.size || self.reach - distance < other.size,
            None => {
                (self.space == Space::Special) == (other.space == Space::Special)
                    && self.objects.overlaps(other.objects)
            }
        }
    }

    /// Whether the bytes are known to lie inside an ordinary object, so that reading them is always defined.
    pub fn is_inside_object(&self, function: &Function, globals: &Globals) -> bool {
        let size = match self.address.root {
            Root::Object(Base::Global(id)) if globals[id].address.is_none() => globals[id].size,
            Root::Object(Base::Slot(id)) => function.slots[id].size,
            Root::Object(Base::Global(_) | Base::Function(_)) | Root::Pointer(_) => return false,
        };
        self.address.indices.is_empty()
            && u32::try_from(self.address.offset).is_ok_and(|start| start + self.size <= size)
    }

    /// Whether it is reached through a number or a fixed address, and so may belong to the hardware.
    pub fn is_at_fixed_address(&self, globals: &Globals) -> bool {
        matches!(self.address.root, Root::Pointer(Operand::Constant(..)))
            || self.address.global().is_some_and(|id| globals[id].address.is_some())
    }
}
