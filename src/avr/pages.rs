//! Lays indexed arrays out so that each lies within one 256-byte page. An element's address then has a constant high
//! byte, and its low byte needs only the low byte of the index.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::{GlobalId, Space};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{Base, Expression, Function, Instruction, Memory, Operand, Operation, Program, Value};

use super::MAX_DISPLACEMENT;
use crate::analysis::{CallGraph, Definitions, Facts, Flow};
use crate::backend::layout::Contents;
use crate::options::{Level, Options};
use crate::parallel;
use crate::pass::Refusal;

const PAGE: u32 = 256;

/// For each object that lies within a page, where in that page it starts.
type Starts = SecondaryMap<GlobalId, Option<u8>>;

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    let heats = heats(program, options.level);
    let mut starts = place(program, options, &heats);
    // The tables that nearly fill their pages of flash lie together, so aligning them wastes little.
    for (id, global) in program.globals.iter_mut().filter(|_| options.level == Level::Speed) {
        if global.space == Space::Code
            && global.address.is_none()
            && heats[id] > 0
            && global.size.next_multiple_of(PAGE) - global.size <= PAGE / 4
        {
            (global.alignment, starts[id]) = (global.alignment.max(PAGE), (global.size <= PAGE).then_some(0));
        }
    }
    if starts.values().any(Option::is_some) {
        parallel::each(&mut program.functions, |function| shorten(function, &starts));
    }
    Ok(())
}

fn memory(operation: &mut Operation) -> Option<&mut Memory> {
    match operation {
        Operation::Load { source: memory, .. } | Operation::Store { target: memory, .. } => Some(memory),
        _ => None,
    }
}

/// How much each object is indexed.
fn heats(program: &Program, level: Level) -> SecondaryMap<GlobalId, u64> {
    let mut heats: SecondaryMap<GlobalId, u64> = SecondaryMap::new();
    for function in program.functions.values() {
        let (flow, definitions) = (Flow::of(function), Definitions::of(function));
        for &block in &flow.order {
            let weight = if level == Level::Speed { 8u64.pow(flow.loop_depth(block).min(6)) } else { 1 };
            for instruction in &function.blocks[block].instructions {
                if let Operation::Load { source: memory, .. } | Operation::Store { target: memory, .. } =
                    instruction.operation
                    && let address = definitions.address(memory)
                    && let Some(id) = address.global().filter(|_| !address.indices.is_empty())
                {
                    heats[id] += weight;
                }
            }
        }
    }
    heats
}

/// Gives addresses to the objects that last for the whole run. It spends RAM, on gaps or on keeping an array out of
/// the overlay of frames, only where the stack is known to be small.
fn place(program: &mut Program, options: &Options, heats: &SecondaryMap<GlobalId, u64>) -> Starts {
    let (ram, calls) = (&options.chip.ram, CallGraph::of(program));
    let mut starts = Starts::new();
    let in_ram = || program.globals.iter().filter(|(_, global)| global.space == Space::Data);
    let mut waiting: u64 = in_ram().map(|(_, global)| u64::from(global.size) + u64::from(global.alignment) - 1).sum();
    let is_hot = |id: GlobalId| heats[id] > 0 && program.globals[id].size <= PAGE;
    let has_fixed = in_ram().any(|(_, global)| global.address.is_some_and(|address| address + global.size > ram.start));
    if has_fixed || waiting > ram.len() as u64 || !in_ram().any(|(id, _)| is_hot(id)) {
        return starts;
    }
    let is_bounded = program.functions.iter().all(|(id, function)| {
        !calls.is_recursive(id)
            && !function.operations().any(|operation| matches!(operation, Operation::Allocate { .. }))
    });
    let limit =
        if options.level == Level::Speed && is_bounded { u64::from(ram.start) + ram.len() as u64 * 3 / 4 } else { 0 };
    let is_roomy = u64::from(ram.start) + waiting <= limit;
    let mut objects: Vec<(GlobalId, bool)> = in_ram()
        .filter(|&(id, global)| {
            global.address.is_none()
                && global.owner.is_none_or(|owner| owner == program.entry || is_roomy && is_hot(id))
        })
        .map(|(id, _)| (id, is_hot(id)))
        .collect();
    // Start-up wants the objects of each kind together. A whole page fits only at the start of one.
    objects.sort_by_key(|&(id, is_hot)| {
        (Contents::of(&program.globals[id]), !is_hot, program.globals[id].size != PAGE, u64::MAX - heats[id])
    });
    let kinds: Vec<Vec<(GlobalId, bool)>> = objects
        .chunk_by(|left, right| Contents::of(&program.globals[left.0]) == Contents::of(&program.globals[right.0]))
        .map(Vec::from)
        .collect();
    let mut next = ram.start;
    for kind in kinds {
        let ids = |wanted: bool| kind.iter().filter(move |&&(_, is_hot)| is_hot == wanted).map(|&(id, _)| id);
        let (mut hot, mut cold) = (ids(true).collect::<Vec<GlobalId>>(), ids(false));
        loop {
            let fits = |id: GlobalId, next: u32| {
                next.next_multiple_of(program.globals[id].alignment) % PAGE + program.globals[id].size <= PAGE
            };
            let fitting = hot.iter().position(|&id| fits(id, next)).map(|position| hot.remove(position));
            let Some(id) = fitting.or_else(|| cold.next()).or_else(|| {
                if !hot.is_empty() && u64::from(next.next_multiple_of(PAGE)) + waiting <= limit {
                    next = next.next_multiple_of(PAGE);
                    return Some(hot.remove(0));
                }
                hot.pop()
            }) else {
                break;
            };
            let (is_in_page, global) = (fits(id, next), &mut program.globals[id]);
            let address = next.next_multiple_of(global.alignment);
            (global.address, starts[id]) = (Some(address), is_in_page.then_some(address as u8));
            (next, waiting) = (address + global.size.max(1), waiting - u64::from(global.size));
        }
    }
    starts
}

/// A pointer into a page: `page + low + addend`, in arithmetic modulo 256.
#[derive(Clone, Copy)]
struct Short {
    page: Operand,
    low: Option<Value>,
    addend: u8,
    /// The least that the true distance from the page's start can be.
    least: i64,
}

fn shorten(function: &mut Function, starts: &Starts) {
    let flow = Flow::of(function);
    let facts = Facts::of(function, &flow);
    let (mut other_uses, mut offsets) = (SecondaryMap::<Value, u32>::new(), SecondaryMap::<Value, Vec<i16>>::new());
    for block in function.blocks.values_mut() {
        block.each_operand(|operand| operand.as_value().into_iter().for_each(|value| other_uses[value] += 1));
        for operation in block.instructions.iter_mut().map(|instruction| &mut instruction.operation) {
            if let Operation::Compute { expression: Expression::Offset(Operand::Value(pointer), _), .. } = *operation {
                other_uses[pointer] -= 1;
            } else if let Some(&mut Memory { pointer: Operand::Value(pointer), offset, .. }) = memory(operation) {
                other_uses[pointer] -= 1;
                offsets[pointer].push(offset);
            }
        }
    }
    let mut shorts: SecondaryMap<Value, Option<Short>> = SecondaryMap::new();
    // What stands for each pointer in accesses, and the part of their offsets that it includes.
    let mut replacements: SecondaryMap<Value, Option<(Value, i16)>> = SecondaryMap::new();
    for &block in &flow.order {
        let mut instructions = Vec::new();
        for mut instruction in std::mem::take(&mut function.blocks[block].instructions) {
            if let Some(memory) = memory(&mut instruction.operation)
                && let Some((pointer, included)) = memory.pointer.as_value().and_then(|value| replacements[value])
            {
                (memory.pointer, memory.offset) = (pointer.into(), memory.offset - included);
            }
            instructions.push(instruction.clone());
            let Operation::Compute { result, expression: Expression::Offset(from, index) } = instruction.operation
            else {
                continue;
            };
            let origin = match from {
                Operand::Value(value) => shorts[value],
                Operand::Address { base: base @ Base::Global(id), offset, width } => starts[id].map(|start| Short {
                    page: Operand::Address { base, offset: -i16::from(start), width },
                    low: None,
                    addend: start.wrapping_add(offset as u8),
                    least: i64::from(start) + i64::from(offset),
                }),
                _ => None,
            };
            let Some(origin) = origin.filter(|_| other_uses[result] == 0) else { continue };
            let mut compute = |width: u8, expression: Expression| {
                let result = function.widths.push(width);
                instructions.push(Instruction {
                    place: instruction.place,
                    operation: Operation::Compute { result, expression },
                });
                result
            };
            let byte = compute(1, Expression::Resize(index));
            let low =
                origin.low.map_or(byte, |low| compute(1, Expression::Binary(Binary::Add, low.into(), byte.into())));
            let least = origin.least + facts.always(index).signed_low;
            shorts[result] = Some(Short { low: Some(low), least, ..origin });
            // What is accessed lies in the page. The pointer may lie before it, and so wrap, unless it is known not to.
            let is_safe = |offset: i16| offset == 0 || least >= 0 && (0..=MAX_DISPLACEMENT).contains(&offset.into());
            let included = match offsets[result][..] {
                [first, ref rest @ ..]
                    if rest.iter().all(|&offset| offset == first) && (origin.addend != 0 || !is_safe(first)) =>
                {
                    first
                }
                ref all if !all.is_empty() && all.iter().all(|&offset| is_safe(offset)) => 0,
                _ => continue,
            };
            let addend = Operand::constant(origin.addend.wrapping_add(included as u8).into(), 1);
            let distance = compute(1, Expression::Binary(Binary::Add, low.into(), addend));
            let distance = compute(2, Expression::Resize(distance.into()));
            replacements[result] = Some((compute(2, Expression::Offset(origin.page, distance.into())), included));
        }
        function.blocks[block].instructions = instructions;
    }
}
