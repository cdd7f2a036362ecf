//! Chooses each function's calling convention, and moves what registers cannot hold into frames.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::{FunctionId, Space};
use takt_semantics::graph::{Convention, Overflow};
use takt_semantics::operators::Width;
use takt_semantics::rtl::{
    Base, Expression, Function, Instruction, Linkage, Memory, Operand, Operation, Program, Slot, Terminator, Value,
};
use takt_semantics::source::Place;
use takt_semantics::table::Table;

use super::Selector;
use super::fragments::Fixed;
use crate::analysis::CallGraph;
use crate::backend::{Signature, Target};
use crate::optimise::frames::frame_object;
use crate::options::Options;

/// The convention of every function that is called indirectly with these widths.
pub(super) fn standard(selector: &Selector<'_>, parameters: Vec<Width>, results: Vec<Width>) -> Convention {
    let pointers = vec![false; parameters.len()];
    selector.target.convention(
        selector.options,
        selector.globals,
        &Signature { parameters, pointers, results, is_leaf: false, reentrant: false },
    )
}

/// Rewrites the program so that every parameter and result that is left fits in registers.
pub(super) fn choose(
    target: &dyn Target,
    options: &Options,
    program: &mut Program,
    calls: &CallGraph,
    fixed: &Fixed,
) -> Table<FunctionId, Convention> {
    let (space, budget) = (target.overflow_space(options), target.register_budget(options, &program.globals));
    let width = program.family.pointer_bytes(space);
    let address = |base: Base| Operand::Address { base, offset: 0, width };
    let mut overflows: SecondaryMap<FunctionId, Option<Overflow>> = SecondaryMap::new();
    for (id, function) in program.functions.iter_mut().filter(|(id, _)| !fixed.contains_key(id)) {
        let parameters: Vec<Width> = function.parameters().iter().map(|&value| function.widths[value]).collect();
        let Some(split) = Split::of(budget, &parameters, &function.results) else { continue };
        let (overflow, area) = if calls.is_reentrant(id) || calls.is_address_taken(id) {
            (Overflow::CallerFrame(split.size), Operand::Value(function.widths.push(width)))
        } else {
            let object = program.globals.push(frame_object(id, function, "arguments", split.size, space));
            (Overflow::Static(object), address(Base::Global(object)))
        };
        overflows[id] = Some(overflow);
        split.rewrite_callee(function, Memory { space, pointer: area, offset: 0 });
    }
    for (id, function) in program.functions.iter_mut() {
        // One area serves all of a function's calls.
        let mut outgoing = None;
        for block in function.blocks.ids().collect::<Vec<_>>() {
            for mut instruction in std::mem::take(&mut function.blocks[block].instructions) {
                let mut after = Vec::new();
                if let Operation::Call { results, callee, arguments } = &mut instruction.operation
                    && callee.as_function().is_none_or(|callee| !fixed.contains_key(&callee))
                    && let parameters = arguments.iter().map(|&argument| function.width(argument)).collect::<Vec<_>>()
                    && let returned = results.iter().map(|&result| function.widths[result]).collect::<Vec<_>>()
                    && let Some(split) = Split::of(budget, &parameters, &returned)
                {
                    let overflow = callee.as_function().and_then(|callee| overflows[callee]);
                    let base = match overflow {
                        Some(Overflow::Static(object)) => Base::Global(object),
                        _ => *outgoing.get_or_insert_with(|| match calls.is_reentrant(id) {
                            true => Base::Slot(function.slots.push(Slot { name: "outgoing".into(), size: 0 })),
                            false => {
                                Base::Global(program.globals.push(frame_object(id, function, "outgoing", 0, space)))
                            }
                        }),
                    };
                    match base {
                        Base::Slot(slot) => function.slots[slot].size = function.slots[slot].size.max(split.size),
                        Base::Global(object) => {
                            program.globals[object].size = program.globals[object].size.max(split.size)
                        }
                        Base::Function(_) => {}
                    }
                    let area = Memory { space, pointer: address(base), offset: 0 };
                    let stores = stores(function, area, &arguments.split_off(split.parameters), instruction.place);
                    function.blocks[block].instructions.extend(stores);
                    after = loads(function, area, &results.split_off(split.results), instruction.place);
                    if !matches!(overflow, Some(Overflow::Static(_))) {
                        arguments.push(area.pointer);
                    }
                }
                function.blocks[block].instructions.push(instruction);
                function.blocks[block].instructions.extend(after);
            }
        }
    }
    program.functions.map(|id, function| {
        let is_private = !calls.is_address_taken(id);
        let dereferenced = dereferenced(function);
        let signature = Signature {
            parameters: function.parameters().iter().map(|&value| function.widths[value]).collect(),
            pointers: function.parameters().iter().map(|&value| is_private && dereferenced[value]).collect(),
            results: function.results.clone(),
            is_leaf: is_private && calls.callees(id).is_empty(),
            reentrant: calls.is_recursive(id),
        };
        Convention {
            overflow: overflows[id],
            reentrant: signature.reentrant && !matches!(function.linkage, Linkage::Assembly(_)),
            ..fixed.get(&id).cloned().unwrap_or_else(|| target.convention(options, &program.globals, &signature))
        }
    })
}

/// The values that reach a load or store as its pointer, through offsets and block parameters.
fn dereferenced(function: &Function) -> SecondaryMap<Value, bool> {
    let mut sources: SecondaryMap<Value, Vec<Operand>> = SecondaryMap::new();
    let mut pending: Vec<Operand> = Vec::new();
    for operation in function.operations() {
        match *operation {
            Operation::Load { source: memory, .. } | Operation::Store { target: memory, .. } => {
                pending.push(memory.pointer)
            }
            Operation::Compute { result, expression: Expression::Offset(pointer, _) } => sources[result].push(pointer),
            _ => {}
        }
    }
    for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            sources[parameter].push(argument);
        }
    }
    let mut found: SecondaryMap<Value, bool> = SecondaryMap::new();
    while let Some(operand) = pending.pop() {
        if let Some(value) = operand.as_value() {
            found[value] = true;
            pending.append(&mut sources[value]);
        }
    }
    found
}

/// How many parameters and results stay in registers, and the bytes that the others need. Results reuse the bytes of
/// parameters, which the callee has read by then.
struct Split {
    parameters: usize,
    results: usize,
    size: u32,
}

impl Split {
    /// `None` if all fit.
    fn of((parameter_budget, result_budget): (u32, u32), parameters: &[Width], results: &[Width]) -> Option<Self> {
        let total = |widths: &[Width]| -> u32 { widths.iter().map(|&width| u32::from(width)).sum() };
        let fitting = |widths: &[Width], budget: u32| {
            (1..=widths.len()).take_while(|&count| total(&widths[..count]) <= budget).count()
        };

        if total(parameters) <= parameter_budget && total(results) <= result_budget {
            return None;
        }
        // Two bytes are kept for a pointer to the rest.
        let (kept, returned) = (fitting(parameters, parameter_budget - 2), fitting(results, result_budget));
        Some(Self {
            parameters: kept,
            results: returned,
            size: total(&parameters[kept..]).max(total(&results[returned..])),
        })
    }

    fn rewrite_callee(&self, function: &mut Function, area: Memory) {
        let entry = function.entry;
        let moved = function.blocks[entry].parameters.split_off(self.parameters);
        function.blocks[entry].parameters.extend(area.pointer.as_value());
        let loads = loads(function, area, &moved, function.place);
        function.blocks[entry].instructions.splice(..0, loads);
        function.results.truncate(self.results);
        for block in function.blocks.ids().collect::<Vec<_>>() {
            if let Terminator::Return(values) = &mut function.blocks[block].terminator {
                let moved = values.split_off(self.results);
                let stores = stores(function, area, &moved, function.blocks[block].place);
                function.blocks[block].instructions.extend(stores);
            }
        }
    }
}

/// One cell after another, from the start of `area`.
fn cells(space: Space, pointer: Operand, widths: impl Iterator<Item = Width>) -> impl Iterator<Item = Memory> {
    widths.scan(0, move |next: &mut i16, width| {
        Some(Memory { space, pointer, offset: std::mem::replace(next, *next + i16::from(width)) })
    })
}

fn loads(function: &Function, area: Memory, results: &[Value], place: Place) -> Vec<Instruction> {
    let cells = cells(area.space, area.pointer, results.iter().map(|&result| function.widths[result]));
    let load = |(&result, source): (&Value, Memory)| Operation::Load { result, source, volatile: false };
    results.iter().zip(cells).map(load).map(|operation| Instruction { place, operation }).collect()
}

fn stores(function: &Function, area: Memory, values: &[Operand], place: Place) -> Vec<Instruction> {
    let cells = cells(area.space, area.pointer, values.iter().map(|&value| function.width(value)));
    let store = |(&value, target): (&Operand, Memory)| Operation::Store { target, value, volatile: false };
    values.iter().zip(cells).map(store).map(|operation| Instruction { place, operation }).collect()
}
