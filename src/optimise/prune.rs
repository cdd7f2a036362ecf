//! Drops the functions, objects and blocks that neither the entry nor another root can reach.

use rustc_hash::FxHashSet;
use takt_semantics::data::{Initial, Symbol};
use takt_semantics::rtl::{Base, Function, Operand, Program};

use crate::analysis::Flow;
use crate::options::Options;

pub fn run(program: &mut Program, _: &Options) {
    // A frame that has been placed still goes with its function, since other frames may lie over it.
    let fixed = program.globals.iter().filter(|(_, global)| global.address.is_some() && global.owner.is_none());
    let mut pending: Vec<Symbol> = fixed.map(|(id, _)| Symbol::Global(id)).collect();
    let mut reached: FxHashSet<Symbol> = FxHashSet::default();
    pending.extend(program.roots.symbols().chain([Symbol::Function(program.entry)]));
    while let Some(symbol) = pending.pop() {
        if !reached.insert(symbol) {
            continue;
        }
        match symbol {
            Symbol::Function(id) => prune_function(&mut program.functions[id], &mut pending),
            Symbol::Global(id) => {
                if let Initial::Bytes { relocations, .. } = &program.globals[id].initial {
                    pending.extend(relocations.iter().map(|relocation| relocation.symbol));
                }
            }
        }
    }
    // Once `main` has been inlined into the entry function, that is what people know the entry function as.
    let gone = program.functions.iter().filter(|&(id, _)| !reached.contains(&Symbol::Function(id)));
    let main = gone.map(|(_, function)| function).find(|function| function.name == "main");
    if let Some(place) = main.map(|main| main.place) {
        let entry = &mut program.functions[program.entry];
        (entry.name, entry.place) = ("main".into(), place);
    }
    program.functions.retain(|id, _| reached.contains(&Symbol::Function(id)));
    program.globals.retain(|id, _| reached.contains(&Symbol::Global(id)));
    // What is left of the frame of a function that has gone is an ordinary object.
    for global in program.globals.values_mut() {
        global.owner.take_if(|owner| !program.functions.contains(*owner));
    }
}

/// Drops unreachable blocks and unused slots, and adds the symbols that the rest mentions to `mentioned`.
fn prune_function(function: &mut Function, mentioned: &mut Vec<Symbol>) {
    let flow = Flow::of(function);
    function.blocks.retain(|block, _| flow.is_reachable(block));
    let mut slots = FxHashSet::default();
    for block in function.blocks.values() {
        block.each_operand(|operand| match *operand {
            Operand::Address { base: Base::Global(id), .. } => mentioned.push(Symbol::Global(id)),
            Operand::Address { base: Base::Function(id), .. } => mentioned.push(Symbol::Function(id)),
            Operand::Address { base: Base::Slot(id), .. } => _ = slots.insert(id),
            Operand::Value(_) | Operand::Constant(..) | Operand::Undefined(_) => {}
        });
    }
    function.slots.retain(|id, _| slots.contains(&id));
}
