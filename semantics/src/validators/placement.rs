//! Shows that nothing live overlaps in RAM.
//!
//! Two objects may share a byte only if both are parts of static frames, and neither owner can be entered while the
//! other is active, by any chain of direct or indirect calls or by an interrupt. No object may lie on a byte that the code names as a
//! register, and on the 8051 each stack must start in free memory. That a frame is touched only while its owner is
//! active, or about to be called, is taken on trust.

use std::collections::BTreeSet;
use std::ops::Range;

use super::subject::{Reach, Subject};
use crate::chip::{Chip, Family};
use crate::contexts::Contexts;
use crate::data::{FunctionId, Global, Globals, Initial, Location, Space, Symbol};
use crate::isa::{Physical, mcs51};
use crate::rtl::{self, Base, Operand, Operation};
use crate::trace::Malformed;

/// Objects that have no address yet are left for a later stage, and so is the start of the stack until all have one.
pub fn check_placement(subject: &Subject<'_>, is_last: bool) -> Result<(), Malformed> {
    let chip = subject.world.chip;
    check_objects(subject.globals, &subject.reach, &subject.contexts, chip)?;
    if chip.family == Family::Avr {
        return Ok(());
    }
    let named =
        subject.written.iter().chain(subject.reserved.keys().copied()).map(|name| u32::from(name.0 % Physical::BANK));
    let registers: Vec<u32> = named.filter(|&address| address < 0x80).collect();
    let stack = subject.reserved.get(&mcs51::SP).map_or(8, |&pointer| u32::from(pointer) + 1);
    let is_open = subject.globals.values().any(|global| global.space == Space::Data && global.address.is_none());
    if (is_last || !is_open) && registers.iter().any(|&address| address >= stack) {
        return Err(Malformed { function: "start-up".into(), reason: "the stack starts below a register".into() });
    }
    let pointer = |pair: [Physical; 2]| {
        Some(u32::from(u16::from_le_bytes([*subject.reserved.get(&pair[0])?, *subject.reserved.get(&pair[1])?])))
    };
    let external = subject.world.external_stack.and_then(pointer);
    for (global, range) in placed(subject.globals) {
        let reason = match global.space {
            Space::Data if registers.iter().any(|address| range.contains(address)) => "it lies on a register",
            Space::Data if range.contains(&stack) || global.owner.is_some() && range.end > stack => {
                "it lies on the stack"
            }
            Space::External if external.is_some_and(|top| range.contains(&top.wrapping_sub(1))) => {
                "it lies on the stack"
            }
            _ => continue,
        };
        return Err(Malformed { function: global.name.clone(), reason: reason.into() });
    }
    Ok(())
}

/// For the addresses that a pass on RTL has chosen.
pub fn check_rtl_placement(program: &rtl::Program, chip: &Chip) -> Result<(), Malformed> {
    if placed(&program.globals).next().is_none() {
        return Ok(());
    }
    let (mut calls, mut indirect_callers) = (Vec::new(), Vec::new());
    let mut taken: Vec<FunctionId> = Vec::new();
    for global in program.globals.values() {
        if let Initial::Bytes { relocations, .. } = &global.initial {
            taken.extend(
                relocations.iter().filter_map(|relocation| {
                    if let Symbol::Function(id) = relocation.symbol { Some(id) } else { None }
                }),
            );
        }
    }
    for (id, function) in program.functions.iter() {
        // Mentions of each function, less those as a callee.
        let mut mentions: Vec<FunctionId> = Vec::new();
        for block in function.blocks.values() {
            block.each_operand(|operand| {
                mentions.extend(if let Operand::Address { base: Base::Function(id), .. } = *operand {
                    Some(id)
                } else {
                    None
                })
            });
        }
        for operation in function.operations() {
            let Operation::Call { callee, .. } = operation else { continue };
            match mentions.iter().position(|&mention| Some(mention) == callee.as_function()) {
                Some(index) => calls.push((id, mentions.swap_remove(index))),
                None => indirect_callers.push(id),
            }
        }
        taken.extend(mentions);
    }
    indirect_callers.dedup();
    calls.extend(indirect_callers.into_iter().flat_map(|caller| taken.iter().map(move |&callee| (caller, callee))));
    calls.sort_unstable();
    let contexts = Contexts::of(program.entry, &program.roots, |id| {
        let own = calls[calls.partition_point(|call| call.0 < id)..].iter().take_while(move |call| call.0 == id);
        own.map(|&(_, callee)| callee)
    });
    check_objects(&program.globals, &Reach::of(calls, program.functions.bound()), &contexts, chip)
}

/// The objects in RAM whose addresses are the compiler's to answer for, and those that it must keep clear of.
fn placed(globals: &Globals) -> impl Iterator<Item = (&Global, Range<u32>)> {
    let in_ram =
        globals.values().filter(|global| matches!(global.space, Space::Data | Space::External) && global.size > 0);
    in_ram.filter_map(|global| global.address.map(|start| (global, start..start + global.size)))
}

fn check_objects(globals: &Globals, reach: &Reach, contexts: &Contexts, chip: &Chip) -> Result<(), Malformed> {
    // The source may put hardware, or several views of one byte, wherever it likes.
    let is_users = |global: &Global| global.owner.is_none() && global.initial == Initial::Undefined;
    check_bits(globals)?;
    let mut objects: Vec<(&Global, Range<u32>)> = placed(globals).collect();
    objects.sort_by_key(|(global, range)| (global.space, range.start));
    for (index, (global, range)) in objects.iter().enumerate() {
        let object = |reason: String| Err(Malformed { function: global.name.clone(), reason });
        let memory = if global.space == Space::Data { chip.ram.clone() } else { chip.external_ram() };
        if !is_users(global)
            && !chip.maps(global)
            && (range.start < memory.start || range.end > memory.end || range.start % global.alignment != 0)
        {
            return object("it is outside RAM, or not aligned".into());
        }
        for (other, _) in objects[index + 1..]
            .iter()
            .take_while(|(other, next)| other.space == global.space && next.start < range.end)
        {
            let may_share = match global.owner.zip(other.owner) {
                Some((first, second)) => {
                    let nests = |outer, inner| reach.leads(outer, inner) || contexts.may_interrupt(inner, outer);
                    first != second && !nests(first, second) && !nests(second, first)
                }
                None => is_users(global) && is_users(other),
            };
            if !may_share {
                return object(format!("it overlaps `{}`", other.name));
            }
        }
    }
    Ok(())
}

/// Each bit has an address of its own, in a byte that an object keeps from other uses.
fn check_bits(globals: &Globals) -> Result<(), Malformed> {
    let mut taken = BTreeSet::new();
    for global in globals.values().filter(|global| global.space == Space::Bit) {
        let Some(address) = global.address else { continue };
        let (byte, _) = Location { space: Space::Bit, address }.holder();
        let holds = |(other, range): (&Global, Range<u32>)| {
            other.space == byte.space && range == (byte.address..byte.address + 1)
        };
        if !taken.insert(address) || !placed(globals).any(holds) {
            return Err(Malformed { function: global.name.clone(), reason: "its bit is not kept for it".into() });
        }
    }
    Ok(())
}
