//! Simplifies static objects: those that are never written or never read, those whose fields are only used one by one,
//! and those that only the entry function uses.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::chip::Family;
use takt_semantics::data::{Global, GlobalId, Initial, Relocation, Space};
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Base, Expression, Function, Memory, Operand, Operation, Program, Slot};

use super::pieces::{self, Cuts};
use super::slots;
use crate::analysis::{Aliases, CallGraph, Mentions, Objects, accesses, direct_target};
use crate::optimise::context::{Context, each_function};
use crate::optimise::edit::{Emitter, memories_mut};
use crate::optimise::simplify::{self, constants};
use crate::options::{Level, Options};

/// Makes objects that nothing writes read-only, and drops the stores to objects that nothing reads.
pub fn find_unused(program: &mut Program, options: &Options) {
    let aliases = Aliases::of(program, &CallGraph::of(program));
    let effects = aliases.of_program(program);
    let mut frozen: FxHashSet<Base> = FxHashSet::default();
    let mut observed = effects.reads.clone();
    observed.add(&effects.volatile);
    observed.add(aliases.exposed());
    // The 8051 keeps what is read-only in flash, where a pointer that has lost its tag would not find it.
    let mut needs_ram = Objects::default();
    if program.family == Family::Mcs51 {
        needs_ram.add(aliases.exposed());
        for (id, function) in program.functions.iter() {
            let memories = function.operations().flat_map(|operation| accesses(function, operation));
            for access in memories.filter(|access| matches!(access.memory.space, Space::Data | Space::External)) {
                needs_ram.add(aliases.targets(id, access.memory.pointer));
            }
            for operation in function.operations() {
                if let Operation::Compute {
                    result,
                    expression: Expression::Resize(short) | Expression::SignExtend(short),
                } = *operation
                    && function.width(short) < 3
                    && function.widths[result] >= 3
                {
                    needs_ram.add(aliases.targets(id, short));
                }
            }
        }
    }
    for (id, global) in program.globals.iter_mut() {
        let object = aliases.object(program.entry, Base::Global(id));
        let is_plain = global.address.is_none()
            && matches!(global.initial, Initial::Bytes { .. })
            && !object.overlaps(&effects.volatile);
        if is_plain && !global.read_only && !object.overlaps(&effects.writes) && !object.overlaps(&needs_ram) {
            global.read_only = true;
            frozen.insert(Base::Global(id));
        }
    }
    each_function(program, options, |id, function, _| {
        let mut changed = false;
        for block in function.blocks.values_mut() {
            let count = block.instructions.len();
            block.instructions.retain(|instruction| match instruction.operation {
                Operation::Store { target, volatile: false, .. }
                | Operation::Copy { target, .. }
                | Operation::Fill { target, .. } => aliases.targets(id, target.pointer).overlaps(&observed),
                _ => true,
            });
            changed |= block.instructions.len() < count;
            block.each_operand(|operand| {
                changed |= matches!(operand, Operand::Address { base, .. } if frozen.contains(base))
            });
        }
        changed
    });
}

/// Gives each field its own object, if the fields are only ever loaded and stored by name.
pub fn split(program: &mut Program, _: &Options) {
    let mentions = Mentions::of_globals(program);
    let mut fields: FxHashMap<(GlobalId, i32), GlobalId> = FxHashMap::default();
    for id in program.globals.ids().collect::<Vec<_>>() {
        let (global, mentions) = (&program.globals[id], &mentions[&id]);
        if mentions.is_one_scalar(global.size) {
            continue;
        }
        for (offset, field) in separate_fields(global, mentions).unwrap_or_default() {
            fields.insert((id, offset), program.globals.push(field));
        }
    }
    let redirect = |memory: &mut Memory| {
        if let Some((Base::Global(id), offset)) = direct_target(*memory)
            && let (Some(&field), Operand::Address { width, .. }) = (fields.get(&(id, offset)), memory.pointer)
        {
            *memory = Memory {
                pointer: Operand::Address { base: Base::Global(field), offset: 0, width },
                offset: 0,
                ..*memory
            };
        }
    };
    for block in program.functions.values_mut().flat_map(|function| function.blocks.values_mut()) {
        block
            .instructions
            .iter_mut()
            .flat_map(|instruction| memories_mut(&mut instruction.operation))
            .for_each(redirect);
    }
    let replaced: FxHashSet<GlobalId> = fields.keys().map(|&(id, _)| id).collect();
    program.globals.retain(|id, _| !replaced.contains(&id));
}

/// `None` unless all accesses are loads and stores that overlap exactly or not at all.
fn separate_fields(global: &Global, mentions: &Mentions) -> Option<Vec<(i32, Global)>> {
    let cuts = Cuts::of(mentions, global.size)?;
    let mut spans: Vec<(i32, u32)> = mentions.accesses.iter().map(|access| (access.offset, access.size)).collect();
    spans.sort_unstable();
    spans.dedup();
    let is_whole =
        |&(offset, size): &(i32, u32)| cuts.pieces(offset.cast_unsigned()..offset.cast_unsigned() + size).count() == 1;
    if !mentions.accesses.iter().all(|access| access.is_scalar) || !spans.iter().all(is_whole) {
        return None;
    }
    let field = |(offset, size): (i32, u32)| {
        let initial = part_of(&global.initial, offset.cast_unsigned(), size)?;
        let Global { place, space, read_only, owner, .. } = *global;
        let name = format!("{}+{offset}", global.name);
        Some((offset, Global { name, place, size, alignment: 1, space, address: None, read_only, initial, owner }))
    };
    spans.into_iter().map(field).collect()
}

/// `None` if an address lies across either end, or if only the link knows the bytes.
fn part_of(initial: &Initial, start: u32, size: u32) -> Option<Initial> {
    let (bytes, relocations) = match initial {
        Initial::Bytes { bytes, relocations } => (bytes, relocations),
        Initial::Undefined => return Some(Initial::Undefined),
        Initial::Border(_) | Initial::Assembled(_) => return None,
    };
    let end_of = |relocation: &Relocation| relocation.offset + u32::from(relocation.bytes);
    let inside = |relocation: &Relocation| {
        let offset = relocation.offset.checked_sub(start).filter(|_| end_of(relocation) <= start + size)?;
        Some(Relocation { offset, ..*relocation })
    };
    let touching =
        relocations.iter().filter(|relocation| relocation.offset < start + size && end_of(relocation) > start);
    Some(Initial::Bytes {
        bytes: bytes[start as usize..(start + size) as usize].to_vec(),
        relocations: touching.map(inside).collect::<Option<_>>()?,
    })
}

/// The entry function runs once, so a scalar that only it uses is one of its variables.
pub fn localise(program: &mut Program, options: &Options) {
    let mut mentions = Mentions::of_globals(program);
    for (_, function) in program.functions.iter().filter(|&(id, _)| id != program.entry) {
        for access in function.operations().flat_map(|operation| accesses(function, operation)) {
            if let Some((Base::Global(id), _)) = direct_target(access.memory) {
                mentions.remove(&id);
            }
        }
    }
    // The 8051 works on a direct byte as on a register, and a value that is set in many places needs copies at joins.
    const MANY_STORES: usize = 4;
    let keeps_bytes = options.level == Level::Size && program.family == Family::Mcs51;
    let first_value = |(id, global): (GlobalId, &Global)| {
        let mentions = mentions
            .get(&id)
            .filter(|mentions| !mentions.accesses.is_empty() && mentions.is_one_scalar(global.size))?;
        let stores = mentions.accesses.iter().filter(|access| access.writes).count();
        if keeps_bytes && global.size == 1 && (global.space == Space::Bit || stores >= MANY_STORES) {
            return None;
        }
        let width = mentions.accesses[0].size as Width;
        let undefined = global.owner.map(|_| Operand::Undefined(width));
        Some((id, undefined.or_else(|| constants::initial_value(&program.globals, id, 0, width))?))
    };
    let mut scalars: Vec<(GlobalId, Operand)> = program.globals.iter().filter_map(first_value).collect();
    if scalars.is_empty() {
        return;
    }
    // Most of them would be spilled again, after the allocator has held each against all the others.
    const MOST_SCALARS: usize = 96;
    scalars.sort_by_key(|(id, _)| Reverse(mentions[id].accesses.len()));
    scalars.truncate(MOST_SCALARS);
    scalars.sort_by_key(|&(id, _)| id);
    let entry = program.entry;
    let (functions, mut context) = Context::split(program, options);
    replace_by_values(&mut functions[entry], &scalars, &context);
    simplify::function(&mut functions[entry], &mut context);
    scalars.into_iter().for_each(|(id, _)| _ = program.globals.remove(id));
}

fn replace_by_values(function: &mut Function, scalars: &[(GlobalId, Operand)], context: &Context) {
    let mut slot_of: FxHashMap<Base, Base> = FxHashMap::default();
    let first_slot = function.slots.bound();
    let mut emitter = Emitter::new(&mut function.widths, function.place);
    for &(id, value) in scalars {
        let slot = Base::Slot(function.slots.push(Slot { name: String::new(), size: context.globals[id].size }));
        slot_of.insert(Base::Global(id), slot);
        emitter.store(pieces::start_of(slot, context.family), value);
    }
    function.blocks[function.entry].instructions.splice(0..0, emitter.instructions);
    for block in function.blocks.values_mut() {
        block.each_operand_mut(|operand| {
            if let Operand::Address { base, .. } = operand {
                *base = slot_of.get(base).copied().unwrap_or(*base);
            }
        });
    }
    slots::make_values(function, |slot| slot.as_u32() as usize >= first_slot);
}
