//! How the program's code and data mention each object.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use takt_semantics::data::{GlobalId, Initial, Symbol};
use takt_semantics::rtl::{Base, Function, Memory, Operand, Operation, Program};

/// One operation's read or write of memory.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub memory: Memory,
    pub size: u32,
    pub writes: bool,
    pub volatile: bool,
}

/// The reads, then the writes, that an operation makes itself. Those of a callee are not among them.
pub fn accesses(function: &Function, operation: &Operation) -> SmallVec<[Access; 2]> {
    let read = |memory: Memory, size: u32, volatile: bool| Access { memory, size, writes: false, volatile };
    let write = |memory: Memory, size: u32, volatile: bool| Access { memory, size, writes: true, volatile };
    match *operation {
        Operation::Load { result, source, volatile } => {
            smallvec![read(source, function.widths[result].into(), volatile)]
        }
        Operation::Store { target, value, volatile } => {
            smallvec![write(target, function.width(value).into(), volatile)]
        }
        Operation::Update { target, .. } => smallvec![read(target, 1, true), write(target, 1, true)],
        Operation::Copy { target, source, size } => smallvec![read(source, size, false), write(target, size, false)],
        Operation::Fill { target, size, .. } => smallvec![write(target, size, false)],
        Operation::Compute { .. }
        | Operation::Call { .. }
        | Operation::Mark(_)
        | Operation::Allocate { .. }
        | Operation::Intrinsic(_)
        | Operation::SaveStack { .. }
        | Operation::RestoreStack { .. } => SmallVec::new(),
    }
}

/// The object and the offset in it, if the pointer is a constant address.
pub fn direct_target(memory: Memory) -> Option<(Base, i32)> {
    let Operand::Address { base, offset, .. } = memory.pointer else { return None };
    Some((base, i32::from(offset) + i32::from(memory.offset)))
}

/// The mentions of one object.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// Its address is used other than as the pointer of a plain access, so there may be accesses besides these.
    pub escapes: bool,
    pub accesses: Vec<DirectAccess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DirectAccess {
    pub offset: i32,
    pub size: u32,
    pub writes: bool,
    /// A load or a store, rather than a copy or a fill.
    pub is_scalar: bool,
}

impl Mentions {
    /// Whether every mention is a load or store of all `size` bytes.
    pub fn is_one_scalar(&self, size: u32) -> bool {
        !self.escapes
            && self.accesses.iter().all(|access| access.is_scalar && access.offset == 0 && access.size == size)
    }

    pub fn in_function(function: &Function) -> FxHashMap<Base, Self> {
        let mut all: FxHashMap<Base, Self> = FxHashMap::default();
        // An object escapes if it is mentioned more often than it is plainly accessed.
        let mut counts: FxHashMap<Base, usize> = FxHashMap::default();
        for block in function.blocks.values() {
            block.each_operand(|operand| {
                if let Operand::Address { base, .. } = *operand {
                    *counts.entry(base).or_default() += 1;
                }
            });
        }
        for operation in function.operations() {
            let is_scalar = matches!(operation, Operation::Load { .. } | Operation::Store { .. });
            for Access { memory, size, writes, volatile } in accesses(function, operation) {
                if let Some((base, offset)) = direct_target(memory).filter(|_| !volatile) {
                    all.entry(base).or_default().accesses.push(DirectAccess { offset, size, writes, is_scalar });
                }
            }
        }
        for (base, count) in counts {
            let mentions = all.entry(base).or_default();
            mentions.escapes = count > mentions.accesses.len();
        }
        all
    }

    /// An object at a fixed address escapes, since the hardware or a numeric address may reach it.
    pub fn of_globals(program: &Program) -> FxHashMap<GlobalId, Self> {
        let mut all: FxHashMap<GlobalId, Self> = FxHashMap::default();
        for (id, global) in program.globals.iter() {
            all.entry(id).or_default().escapes |= global.address.is_some();
            let Initial::Bytes { relocations, .. } = &global.initial else { continue };
            for relocation in relocations {
                if let Symbol::Global(target) = relocation.symbol {
                    all.entry(target).or_default().escapes = true;
                }
            }
        }
        program.roots.kept_globals().for_each(|id| all.entry(id).or_default().escapes = true);
        for (base, local) in program.functions.values().flat_map(Self::in_function) {
            if let Base::Global(id) = base {
                let mentions = all.entry(id).or_default();
                mentions.escapes |= local.escapes;
                mentions.accesses.extend(local.accesses);
            }
        }
        all
    }
}
