//! Static frames: a function that cannot be active twice keeps its slots at fixed addresses.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::data::{FunctionId, Global, GlobalId, Globals, Initial, Space};
use takt_semantics::graph;
use takt_semantics::rtl::{Base, Function, Operand, Operation, Program, SlotId};
use takt_semantics::source::Place;

use crate::analysis::CallGraph;
use crate::options::Options;
use crate::pass::Refusal;

pub fn run(program: &mut Program, _: &Options) -> Result<(), Refusal> {
    make_static(program, |function| function.slots.ids().collect());
    Ok(())
}

/// Fixes the slots whose addresses are passed to calls, so that those addresses are constants for the callees. Their
/// functions must not be inlined or copied afterwards.
pub fn fix_arguments(program: &mut Program, _: &Options) {
    make_static(program, |function| {
        let calls = function.operations().filter(|operation| matches!(operation, Operation::Call { .. }));
        let slot = |operand: &Operand| {
            if let Operand::Address { base: Base::Slot(slot), .. } = *operand { Some(slot) } else { None }
        };
        calls.flat_map(Operation::operands).filter_map(slot).collect()
    });
}

fn make_static(program: &mut Program, choose: impl Fn(&Function) -> BTreeSet<SlotId>) {
    let calls = CallGraph::of(program);
    let space = program.family.default_space();
    for (id, function) in program.functions.iter_mut().filter(|&(id, _)| !calls.is_reentrant(id)) {
        if names_border(function, &program.globals) {
            continue;
        }
        let mut objects: SecondaryMap<SlotId, Option<GlobalId>> = SecondaryMap::new();
        for slot in choose(function) {
            let Some(contents) = function.slots.remove(slot) else { continue };
            objects[slot] =
                Some(program.globals.push(frame_object(id, function, &contents.name, contents.size, space)));
        }
        for block in function.blocks.values_mut() {
            block.each_operand_mut(|operand| {
                if let Operand::Address { base, .. } = operand
                    && let Base::Slot(slot) = *base
                    && let Some(object) = objects[slot]
                {
                    *base = Base::Global(object);
                }
            });
        }
    }
}

/// Such a function may measure free RAM by the address of a variable.
fn names_border(function: &Function, globals: &Globals) -> bool {
    let mut found = false;
    for block in function.blocks.values() {
        block.each_operand(|operand| {
            found |= matches!(*operand, Operand::Address { base: Base::Global(id), .. } if matches!(globals[id].initial, Initial::Border(_)));
        });
    }
    found
}

/// A copy of the function, with a static frame of its own.
pub fn duplicate(program: &mut Program, original: FunctionId) -> FunctionId {
    let (id, mut function) = (program.functions.reserve(), program.functions[original].clone());
    let frame: Vec<GlobalId> =
        program.globals.ids().filter(|&part| program.globals[part].owner == Some(original)).collect();
    let copies: FxHashMap<GlobalId, GlobalId> = frame
        .into_iter()
        .map(|part| (part, program.globals.push(Global { owner: Some(id), ..program.globals[part].clone() })))
        .collect();
    for block in function.blocks.values_mut() {
        block.each_operand_mut(|operand| {
            if let Operand::Address { base: Base::Global(part), .. } = operand {
                *part = copies.get(part).copied().unwrap_or(*part);
            }
        });
    }
    program.functions.insert(id, function);
    if let Some(&start) = program.roots.placed.get(&original) {
        program.roots.placed.insert(id, start);
    }
    id
}

/// What a part of a frame is named after.
pub trait Owner {
    fn name_and_place(&self) -> (&str, Place);
}

impl Owner for Function {
    fn name_and_place(&self) -> (&str, Place) {
        (&self.name, self.place)
    }
}

impl<R, F> Owner for graph::Function<R, F> {
    fn name_and_place(&self) -> (&str, Place) {
        (&self.name, self.blocks[self.entry].place)
    }
}

/// A part of a function's static frame.
pub fn frame_object(id: FunctionId, owner: &impl Owner, part: &str, size: u32, space: Space) -> Global {
    let (name, place) = owner.name_and_place();
    Global {
        name: format!("{name}.{part}"),
        place,
        size,
        alignment: 1,
        space,
        address: None,
        read_only: false,
        initial: Initial::Undefined,
        owner: Some(id),
    }
}
