//! The program that the bounds are computed on: the labelled source as RTL, before any optimisation.
//!
//! It has the image's trace, so the cost automaton turns its labels into the image's cycles. Its loops and functions are
//! the source's, whatever the optimiser has made of them.

pub mod counters;
pub mod nesting;
mod plan;
mod slice;

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_semantics::chip::Family;
use takt_semantics::data::{FunctionId, Global, GlobalId, Initial, Space, Symbol};
use takt_semantics::foreign::{Linkage, Statement, StatementId};
use takt_semantics::image::Image;
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Base, Block, Edge, Function, Memory as Reference, Operand, Operation, Program, Terminator};
use takt_semantics::table::Table;
use takt_semantics::{clight, rtl};

pub use self::plan::{LoopPlan, Plan};
use self::slice::Slice;
use super::domain::{Cells, Memory, Object, Target, Values};
use super::facts::{Claim, FactId, Facts, Variable};
use crate::analysis::{Aliases, CallGraph, Effects, Objects, accesses, direct_target};
use crate::options::Options;
use crate::pass::Refusal;
use crate::pipeline::LABELLING;
use crate::{clight_passes, from_clight};

/// The contents of a larger variable are not followed.
pub const MAX_FOLLOWED_BYTES: u32 = 4096;
/// A larger object's offsets would not be ordered as signed numbers.
const MAX_OBJECT_BYTES: u32 = 0x7F00;

pub struct Model {
    /// The Clight that `program` was made from.
    pub source: clight::Program,
    /// Each call is a block of its own.
    pub program: Program,
    pub calls: CallGraph,
    pub aliases: Aliases,
    pub plans: Table<FunctionId, Plan>,
    /// What each function and its callees read and write. Unlike the optimiser's, these leave out barriers.
    pub effects: SecondaryMap<FunctionId, Effects>,
    /// The objects whose contents can decide a branch.
    pub deciding: Objects,
    /// The functions that have a fact about their depth.
    pub limited: Vec<FunctionId>,
    /// The globals in a `Memory`, in its order, and what they hold at reset.
    pub variables: Vec<GlobalId>,
    pub at_reset: Memory,
    pub constants: Vec<Cells>,
    pub ranges: Ranges,
    targets: SecondaryMap<GlobalId, Option<Target>>,
    /// The statements from which a call leads to a handler, as only the image shows.
    calling_handlers: Vec<StatementId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operate {
    Reads,
    Writes,
}

/// The fact that limits what is read from a global. For a local there is a global to which it is written.
#[derive(Clone)]
pub struct Ranges(SecondaryMap<GlobalId, Option<(FactId, Operate)>>);

impl Ranges {
    /// The fact about the value that an operation reads or writes, with that value.
    #[inline]
    pub fn at(&self, program: &Program, function: &Function, operation: &Operation) -> Option<(FactId, Operand)> {
        let (memory, operand, way): (Reference, Operand, Operate) = match *operation {
            _ if self.0.is_empty() => return None,
            Operation::Load { result, source, .. } => (source, result.into(), Operate::Reads),
            Operation::Store { target, value, .. } => (target, value, Operate::Writes),
            _ => return None,
        };
        let (Base::Global(id), 0) = direct_target(memory)? else { return None };
        let (fact, _) = self.0[id].filter(|&(_, own)| own == way)?;
        (program.globals[id].size == u32::from(function.width(operand))).then_some((fact, operand))
    }
}

impl Model {
    pub fn new(labelled: &clight::Program, image: &Image, options: &Options, facts: &Facts) -> Result<Self, Refusal> {
        let mut source = labelled.clone();
        for pass in clight_passes::PASSES.iter().skip_while(|pass| pass.name != LABELLING).skip(1) {
            (pass.run)(&mut source, options)?;
        }
        let mut ranges = SecondaryMap::new();
        for (id, fact) in facts.all.iter() {
            let Claim::Range { variables, .. } = &fact.claim else { continue };
            for variable in variables {
                match *variable {
                    Variable::Global(global) => ranges[global] = Some((id, Operate::Reads)),
                    Variable::Local(function, local) => {
                        ranges[super::facts::expose(&mut source, function, local)] = Some((id, Operate::Writes));
                    }
                }
            }
        }
        let mut program = from_clight::translate(&source, options);
        program.functions.values_mut().for_each(isolate_calls);
        let calls = CallGraph::of(&program);
        let aliases = Aliases::of(&program, &calls);
        let mut exposed = Objects::default();
        for (id, _) in ranges.iter().filter(|(_, range)| matches!(range, Some((_, Operate::Writes)))) {
            exposed.add(aliases.object(program.entry, Base::Global(id)));
        }
        let slice = Slice::of(&program, &calls, &aliases, exposed);
        let plans = plan::all(&program, &calls, &aliases, &slice, facts);
        let calling_handlers = image.addresses.foreign.fragments().filter(|fragment| fragment.calls_handler);
        let calling_handlers: Vec<StatementId> = calling_handlers.map(|fragment| fragment.statement.id).collect();
        let mut model = Self {
            limited: plans.iter().filter(|(_, plan)| plan.depth.is_some()).map(|(id, _)| id).collect(),
            plans,
            effects: effects(&program, &calls, &aliases, &calling_handlers),
            deciding: slice.objects,
            variables: Vec::new(),
            at_reset: Memory::default(),
            constants: Vec::new(),
            ranges: Ranges(ranges),
            targets: SecondaryMap::new(),
            calling_handlers,
            source,
            program,
            calls,
            aliases,
        };
        model.place_globals();
        Ok(model)
    }

    /// Whether the assembly may call C.
    pub fn calls_back(&self, statement: &Statement) -> bool {
        !statement.gates.is_empty() || self.calling_handlers.contains(&statement.id)
    }

    fn place_globals(&mut self) {
        let all = self.aliases.of_program(&self.program);
        let is_kept = |id: GlobalId| self.program.roots.kept_globals().any(|kept| kept == id);
        let mut constants = Vec::new();
        for (id, global) in self.program.globals.iter() {
            let is_ordinary = matches!(global.initial, Initial::Undefined | Initial::Bytes { .. })
                && global.address.is_none()
                && global.space != Space::Far
                && (1..=MAX_OBJECT_BYTES).contains(&global.size);
            let identity = self.aliases.object(self.program.entry, Base::Global(id));
            let (object, index) = match () {
                () if !is_ordinary => continue,
                () if !identity.overlaps(&self.deciding) => (Object::Opaque, id.index()),
                () if global.read_only || !identity.overlaps(&all.writes) && !is_kept(id) => {
                    (Object::Constant, constants.len())
                }
                () if global.size <= MAX_FOLLOWED_BYTES => (Object::Variable, self.variables.len()),
                () => (Object::Opaque, id.index()),
            };
            let Ok(index) = u16::try_from(index) else { continue };
            match object {
                Object::Constant => constants.push(id),
                Object::Variable => self.variables.push(id),
                Object::Opaque | Object::Function => {}
            }
            let tag =
                (self.program.family == Family::Mcs51 && global.space != Space::Generic).then(|| global.space.tag());
            self.targets[id] = Some(Target { object, tag, size: global.size as u16, index });
        }
        let cells = |id: &GlobalId| self.initial_cells(&self.program.globals[*id]);
        (self.constants, self.at_reset) =
            (constants.iter().map(cells).collect(), Memory::new(self.variables.iter().map(|id| Some(cells(id)))));
    }

    fn initial_cells(&self, global: &Global) -> Cells {
        let Initial::Bytes { bytes, relocations } = &global.initial else {
            return Cells::of_bytes(std::iter::repeat_n(Values::Any, global.size as usize));
        };
        let mut cells = Cells::of_bytes(bytes.iter().map(|&byte| Values::Known(byte.into())));
        for relocation in relocations {
            let pointer = self.address(relocation.symbol, relocation.addend as u16, relocation.bytes);
            cells.store(relocation.offset as usize, relocation.bytes, pointer);
        }
        cells
    }

    /// The low `width` bytes of the address of `symbol + offset`.
    #[inline]
    pub fn address(&self, symbol: Symbol, offset: u16, width: Width) -> Values {
        let target = match symbol {
            Symbol::Global(id) => self.targets[id],
            Symbol::Function(id) => u16::try_from(id.index()).ok().map(|index| Target {
                object: Object::Function,
                tag: None,
                size: 1,
                index,
            }),
        };
        target.map_or(Values::Any, |target| self.pointer(target, offset, width))
    }

    #[inline]
    pub fn pointer(&self, target: Target, offset: u16, width: Width) -> Values {
        match width {
            2 => Values::Pointer(target, offset),
            3 if self.program.family == Family::Mcs51 => Values::Pointer(target, offset),
            1 => Values::Pointer(target, offset & 0xFF).resized(2, 1, None),
            _ => Values::Any,
        }
    }

    /// The functions that a call may run, if nothing is known of a pointer.
    pub fn callees(&self, caller: &Function, operation: &Operation) -> Vec<FunctionId> {
        let Operation::Call { results, callee, arguments } = operation else { return Vec::new() };
        let fits = |id: &FunctionId| {
            let function = &self.program.functions[*id];
            let passed = arguments.iter().map(|&argument| caller.width(argument));
            passed.eq(function.parameters().iter().map(|&value| function.widths[value]))
                && results.iter().map(|&result| &caller.widths[result]).eq(&function.results)
        };
        callee
            .as_function()
            .map_or_else(|| self.calls.address_taken.iter().copied().filter(fits).collect(), |id| vec![id])
    }
}

/// Makes each call a block that has nothing else and ends in a jump.
fn isolate_calls(function: &mut Function) {
    let mut pending: Vec<rtl::BlockId> = function.blocks.ids().collect();
    while let Some(id) = pending.pop() {
        let block = &mut function.blocks[id];
        let is_call = |instruction: &rtl::Instruction| matches!(instruction.operation, Operation::Call { .. });
        let Some(call) = block.instructions.iter().rposition(is_call) else { continue };
        let is_last = call + 1 == block.instructions.len() && matches!(block.terminator, Terminator::Goto(_));
        if is_last && call == 0 {
            continue;
        }
        let instructions = block.instructions.split_off(if is_last { call } else { call + 1 });
        let (terminator, place) = (block.terminator.clone(), block.place);
        let rest = function.blocks.push(Block { parameters: Vec::new(), instructions, terminator, place });
        let block = &mut function.blocks[id];
        block.terminator = Terminator::Goto(Edge::to(rest));
        block.place = block.instructions.last().map_or(place, |last| last.place);
        pending.push(id);
    }
}

fn effects(
    program: &Program,
    calls: &CallGraph,
    aliases: &Aliases,
    calling_handlers: &[StatementId],
) -> SecondaryMap<FunctionId, Effects> {
    let mut all: SecondaryMap<FunctionId, Effects> = SecondaryMap::new();
    for component in &calls.components {
        let mut effects = Effects::default();
        for &id in component {
            let function = &program.functions[id];
            if let Linkage::Assembly(statement) = &function.linkage
                && (statement.touches_memory || !statement.inputs.is_empty() || !statement.names.is_empty())
            {
                effects.reads.add(aliases.exposed());
                effects.writes.add(aliases.exposed());
            }
            if matches!(&function.linkage, Linkage::Assembly(statement) if calling_handlers.contains(&statement.id)) {
                // The call graph does not have the handlers that it calls.
                effects.add(&aliases.of_program(program));
            }
            calls.callees(id).iter().for_each(|&callee| effects.add(&all[callee]));
            function.operations().for_each(|operation| add_accesses(aliases, id, function, operation, &mut effects));
        }
        component.iter().for_each(|&id| all[id] = effects.clone());
    }
    // No call leads from a handler in assembly to the handlers that it jumps on to.
    for &handler in &calls.handlers {
        for &model in calls.callees(handler) {
            let Linkage::Assembly(statement) = &program.functions[model].linkage else { continue };
            for onward in statement.onward().iter().map(|&id| all[id].clone()).collect::<Vec<Effects>>() {
                [model, handler].into_iter().for_each(|id| all[id].add(&onward));
            }
        }
    }
    all
}

/// Adds what an operation itself does to the program's objects. A constant address is the hardware's.
pub fn add_accesses(
    aliases: &Aliases,
    id: FunctionId,
    function: &Function,
    operation: &Operation,
    effects: &mut Effects,
) {
    for access in accesses(function, operation) {
        let targets = aliases.targets(id, access.memory.pointer);
        if access.memory.pointer.as_constant().is_none() {
            if access.writes { &mut effects.writes } else { &mut effects.reads }.add(targets);
        }
        if access.volatile && !access.writes {
            effects.volatile.add(targets);
        }
    }
}
