//! Puts `__bit` objects, and the flags that gain by it, in bit memory.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use takt_semantics::data::{BIT_ADDRESSABLE, Global, GlobalId, Globals, Initial, Location, Space, Symbol, bit_address};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{Base, Expression, Function, Memory, Operand, Operation, Program, Terminator, Value};
use takt_semantics::source::Place;

use crate::analysis::{Facts, Flow, accesses, direct_target};
use crate::optimise::edit::memories_mut;
use crate::options::Level;
use crate::pass::Refusal;

pub fn place(program: &mut Program, level: Level) -> Result<(), Refusal> {
    reserve_named_bits(program);
    let is_free = |&byte: &u32| !covers(&program.globals, byte);
    let bytes: Vec<u32> = BIT_ADDRESSABLE.filter(is_free).collect();
    let mut bits: Vec<GlobalId> = program.globals.ids().filter(|&id| program.globals[id].space == Space::Bit).collect();
    if let Some(&first) = bits.get(8 * bytes.len()) {
        let (needed, available) = (bits.len(), 8 * bytes.len());
        let reason = format!("the program has {needed} `__bit` objects, and bit memory has room for {available}");
        return Err(Refusal::Unsupported { place: program.globals[first].place, reason });
    }
    if level != Level::Plain {
        bits.extend(flags(program).into_iter().take(8 * bytes.len() - bits.len()));
    }
    for (byte, members) in bytes.into_iter().zip(bits.chunks(8)) {
        let mut first_value = 0;
        for (position, &id) in (0..).zip(members) {
            let global = &mut program.globals[id];
            (global.space, global.address) = (Space::Bit, bit_address(byte, position));
            first_value |= first_byte(global).unwrap_or(0) << position;
        }
        program.globals.push(holder(byte, first_value));
    }
    let Program { globals, functions, .. } = program;
    let code = functions.values_mut().flat_map(|function| function.blocks.values_mut());
    for instruction in code.flat_map(|block| &mut block.instructions) {
        for memory in memories_mut(&mut instruction.operation) {
            if let Some((base @ Base::Global(id), _)) = direct_target(*memory)
                && globals[id].space == Space::Bit
            {
                *memory =
                    Memory { space: Space::Bit, pointer: Operand::Address { base, offset: 0, width: 1 }, offset: 0 };
            }
        }
    }
    Ok(())
}

fn covers(globals: &Globals, byte: u32) -> bool {
    let holds = |global: &Global| global.address.is_some_and(|start| (start..start + global.size).contains(&byte));
    globals.values().any(|global| global.space == Space::Data && holds(global))
}

/// The object that keeps a byte of bits from other uses, and gives them their first values.
fn holder(address: u32, first_value: u8) -> Global {
    Global {
        name: "bit memory".into(),
        place: Place::default(),
        size: 1,
        alignment: 1,
        space: Space::Data,
        address: Some(address),
        read_only: false,
        initial: Initial::Bytes { bytes: vec![first_value], relocations: Vec::new() },
        owner: None,
    }
}

/// A bit that the program names by its address may be part of an object. If not, its byte is kept for it.
fn reserve_named_bits(program: &mut Program) {
    let Program { globals, functions, .. } = program;
    for function in functions.values() {
        for access in function.operations().flat_map(|operation| accesses(function, operation)) {
            if let Memory { space: space @ Space::Bit, pointer: Operand::Constant(address, _), .. } = access.memory
                && let (Location { space: Space::Data, address }, _) =
                    (Location { space, address: address as u32 }).holder()
                && !covers(globals, address)
            {
                globals.push(holder(address, 0));
            }
        }
    }
}

fn first_byte(global: &Global) -> Option<u8> {
    match &global.initial {
        Initial::Bytes { bytes, relocations } if relocations.is_empty() => bytes.first().copied(),
        _ => None,
    }
}

/// The bytes that are only accessed by name, only ever hold 0 or 1, and take no more code as bits. The best come first.
fn flags(program: &Program) -> Vec<GlobalId> {
    let is_candidate = |global: &Global| {
        (global.space, global.size, global.address, global.read_only) == (Space::Generic, 1, None, false)
            && matches!(first_byte(global), Some(0 | 1))
    };
    let mut savings: BTreeMap<GlobalId, i32> =
        program.globals.iter().filter(|(_, global)| is_candidate(global)).map(|(id, _)| (id, 0)).collect();
    for global in program.globals.values() {
        if let Initial::Bytes { relocations, .. } = &global.initial {
            savings.retain(|&id, _| relocations.iter().all(|relocation| relocation.symbol != Symbol::Global(id)));
        }
    }
    program.roots.kept_globals().for_each(|id| _ = savings.remove(&id));
    program.functions.values().for_each(|function| weigh(function, &mut savings));
    let mut flags: Vec<(GlobalId, i32)> = savings.into_iter().filter(|&(_, saving)| saving >= 0).collect();
    flags.sort_by_key(|&(_, saving)| -saving);
    flags.into_iter().map(|(id, _)| id).collect()
}

/// Adds the bytes of code that the function would save, and drops the objects that it uses as more than a flag.
fn weigh(function: &Function, savings: &mut BTreeMap<GlobalId, i32>) {
    let mut mentions: BTreeMap<GlobalId, u32> = BTreeMap::new();
    let mut other_uses: SecondaryMap<Value, i32> = SecondaryMap::new();
    for block in function.blocks.values() {
        block.each_operand(|operand| match *operand {
            Operand::Address { base: Base::Global(id), .. } if savings.contains_key(&id) => {
                *mentions.entry(id).or_default() += 1;
            }
            Operand::Value(value) => other_uses[value] += 1,
            _ => {}
        });
        if let Terminator::Branch { condition, .. } = block.terminator {
            condition.left.as_value().into_iter().for_each(|value| other_uses[value] -= 1);
        }
    }
    if mentions.is_empty() {
        return;
    }
    let flow = Flow::of(function);
    let facts = Facts::of(function, &flow);
    let is_test = |value: Operand| {
        let computes = |operation: &Operation| matches!(*operation, Operation::Compute { result, expression: Expression::Test(_) } if value == result.into());
        function.operations().any(computes)
    };
    for &block in &flow.order {
        for instruction in &function.blocks[block].instructions {
            let is_flag = |value: Operand| function.width(value) == 1 && facts.at(block, value).high <= 1;
            let (memory, saving) = match instruction.operation {
                Operation::Load { result, source, .. } if function.widths[result] == 1 => {
                    (source, if other_uses[result] == 0 { 1 } else { -2 })
                }
                Operation::Store { target, value, .. } if is_flag(value) => {
                    (target, if value.as_constant().is_some() || is_test(value) { 1 } else { -1 })
                }
                Operation::Update { target, operator, value } if operator != Binary::Add && is_flag(value) => {
                    (target, 1)
                }
                _ => continue,
            };
            if let Some((Base::Global(id), 0)) = direct_target(memory)
                && let Some((count, total)) = mentions.get_mut(&id).zip(savings.get_mut(&id))
            {
                (*count, *total) = (*count - 1, *total + saving);
            }
        }
    }
    savings.retain(|id, _| mentions.get(id).is_none_or(|&count| count == 0));
}
