//! Translates ERTL to LTL: gives each virtual byte a register, callees first, so that a caller knows which
//! registers each call leaves alone.
//!
//! Operands that need a class of register or a pair get short-lived copies (`constraints`). Copies are then merged into
//! webs, which are coloured by priority and come apart again when they do not fit (`webs`, `colour`). What still finds
//! no register goes to the static frame, or is saved around calls that may re-enter the function (`spill`).

mod colour;
mod constraints;
mod interference;
mod neighbours;
mod occupancy;
mod regions;
mod retreat;
mod rewrite;
mod spill;
mod split;
mod webs;

use std::ops::BitOr;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::chip::Family;
use takt_semantics::data::{FunctionId, Global, GlobalId};
use takt_semantics::graph::{Action, Block, Call, Function, Statement, Terminator};
use takt_semantics::isa::{Instruction, Physical, Register, RegisterName, RegisterSet, Watch};
use takt_semantics::table::Table;
use takt_semantics::{ertl, ltl};

use self::constraints::Classes;
use self::interference::Graph;
use self::rewrite::Draft;
use super::Target;
use super::calls::{Calls, reached};
use super::handlers::Footprint;
use crate::optimise::frames::frame_object;
use crate::options::{Level, Options};
use crate::parallel;
use crate::pass::Refusal;

/// Each round spills something, and spilled bytes stay spilled; a few rounds are usual.
const MOST_ROUNDS: usize = 64;

/// What is known of the rest of the program while one function is allocated.
struct Context<'a> {
    target: &'static dyn Target,
    family: Family,
    level: Level,
    options: &'a Options,
    program: &'a ertl::Program,
    /// Best first.
    order: Vec<Physical>,
    allocatable: RegisterSet,
    /// What each function that is done may change. Those not done yet are in the caller's own component.
    changes: &'a SecondaryMap<FunctionId, Option<RegisterSet>>,
}

impl Context<'_> {
    /// What the call may change, and whether it may re-enter the caller.
    fn effect_of(&self, call: &Call) -> (RegisterSet, bool) {
        let (mut changed, mut reenters) = (call.results, false);
        for &callee in reached(call, &self.program.address_taken) {
            reenters |= self.changes[callee].is_none();
            changed |= self.changes[callee]
                .unwrap_or_else(|| self.allocatable - self.program.functions[callee].convention.preserved);
        }
        (changed, reenters)
    }
}

pub fn allocate(program: &ertl::Program, options: &Options) -> Result<ltl::Program, Refusal> {
    let target = super::target(program.family);
    let order = target.registers(options, &program.globals).allocatable;
    let (family, level, allocatable) = (program.family, options.level, order.iter().copied().collect());
    let calls = Calls::of(program);
    // The main program goes first, so that handlers can take the registers that it leaves alone, and need not save them.
    let (of_main, of_handlers): (Vec<&[FunctionId]>, Vec<&[FunctionId]>) = (calls.components.iter().map(Vec::as_slice))
        .partition(|component| calls.contexts.runners(component[0]).first().is_none_or(|&it| it == 0));
    let mut globals = program.globals.clone();
    let spills: FxHashMap<FunctionId, GlobalId> =
        of_main.iter().chain(&of_handlers).copied().flatten().map(|&id| (id, globals.reserve())).collect();
    let mut changes: SecondaryMap<FunctionId, Option<RegisterSet>> = SecondaryMap::new();
    let mut done: SecondaryMap<FunctionId, Option<ltl::Function>> = SecondaryMap::new();
    let mut avoided = RegisterSet::default();
    for components in [of_main, of_handlers] {
        for wave in waves(&calls, &components) {
            let ids = wave.iter().copied().flatten().map(|&id| (id, &program.functions[id]));
            let results = parallel::map(ids, &Classes::default, &|classes, id, _| {
                let has_bank = calls.contexts.bank_of(id).is_some_and(|bank| bank != 0);
                let mut order = order.clone();
                order.sort_by_key(|&name| avoided.contains(name) && !(has_bank && name.0 >= Physical::BANK));
                let context =
                    Context { target, family, level, options, program, order, allocatable, changes: &changes };
                let (function, frame) = colour_function(&context, classes, spills[&id], id)?;
                Ok((written(&function, family), frame, lower_frame(&context, function)))
            });
            let mut own: FxHashMap<FunctionId, RegisterSet> = FxHashMap::default();
            for (id, result) in results {
                let (written, frame, function) = result?;
                frame.into_iter().for_each(|frame| globals.insert(spills[&id], frame));
                let callees = calls.callees[id].iter().filter_map(|&callee| changes[callee]);
                own.insert(id, callees.fold(written, BitOr::bitor));
                done[id] = Some(function);
            }
            for component in wave {
                let changed = component.iter().fold(RegisterSet::default(), |all, id| all | own[id]);
                for &id in component {
                    changes[id] = Some(changed - program.functions[id].convention.preserved);
                }
            }
        }
        let functions = done.values().flatten().filter(|_| !program.roots.handlers.is_empty());
        avoided = functions.fold(avoided, |all, function| all | Footprint::of(function, &options.chip).named);
    }
    let functions: Table<FunctionId, ltl::Function> =
        program.functions.map(|id, _| done[id].take().expect("every function is in a component"));
    Ok(ltl::Program {
        family: program.family,
        globals,
        functions,
        setup: program.setup.clone(),
        entry: program.entry,
        roots: program.roots.clone(),
        address_taken: program.address_taken.clone(),
        marks: program.marks.clone(),
    })
}

/// Groups the components, which come after their callees, so that each group calls only into earlier ones.
fn waves<'a>(calls: &Calls, components: &[&'a [FunctionId]]) -> Vec<Vec<&'a [FunctionId]>> {
    let mut waves: Vec<Vec<&[FunctionId]>> = Vec::new();
    let mut next_wave: SecondaryMap<FunctionId, usize> = SecondaryMap::new();
    for &component in components {
        let callees = component.iter().flat_map(|&id| &calls.callees[id]);
        let wave = callees.map(|&callee| next_wave[callee]).max().unwrap_or(0);
        component.iter().for_each(|&id| next_wave[id] = wave + 1);
        waves.resize(waves.len().max(wave + 1), Vec::new());
        waves[wave].push(component);
    }
    waves
}

/// The function with physical registers only, and the object for its spills if it has any.
fn colour_function(
    context: &Context<'_>,
    classes: &mut Classes,
    object: GlobalId,
    id: FunctionId,
) -> Result<(ertl::Function, Option<Global>), Refusal> {
    let mut draft = Draft::new(context.program.functions[id].clone());
    if context.level == Level::Speed && !draft.function.convention.reentrant {
        split::around_loops(context, &mut draft);
    }
    let mut frame = None;
    let mut may_split = context.level != Level::Plain && !draft.function.convention.reentrant;
    for _ in 0..MOST_ROUNDS {
        let mut trial = draft.clone();
        spill::save_around_calls(context, &mut trial, |_| true);
        let pinned = constraints::isolate(context, classes, &mut trial);
        let graph = Graph::of(context, &trial);
        let colours = colour::assign(context, &trial, &graph, &pinned, may_split).ok_or_else(|| {
            Refusal::internal(&draft.function.name, "an instruction needs more registers than there are")
        })?;
        if graph.registers().any(|register| colours[register.index()].is_none()) && std::mem::take(&mut may_split) {
            regions::split(context, &mut draft);
            continue;
        }
        let mut spilled = Vec::new();
        let mut is_complete = true;
        for register in graph.registers().filter(|register| colours[register.index()].is_none()) {
            is_complete = false;
            if graph.node(register).crosses_reentry {
                draft.roles[register.index()].is_saved = true;
            } else {
                spilled.push(register);
            }
        }
        if is_complete {
            trial.rename(|register| colours[register.index()].map_or(register, Register::from));
            return Ok((trial.function, frame));
        }
        if !spilled.is_empty() {
            retreat::extend(&trial, &graph, &mut spilled);
            // A spill byte does not survive a re-entry either, so the saving must be there for spilling to rewrite.
            spill::save_around_calls(context, &mut draft, |register| spilled.binary_search(&register).is_ok());
            let frame = frame
                .get_or_insert_with(|| frame_object(id, &draft.function, "spills", 0, context.target.frame_space()));
            frame.size = spill::to_frame(context, &mut draft, &graph, &spilled, object, frame.size);
        }
    }
    Err(Refusal::internal(&draft.function.name, "register allocation does not settle"))
}

/// The registers that the function's own instructions change.
fn written(function: &ertl::Function, family: Family) -> RegisterSet {
    let mut changed = function.convention.clobbers();
    for block in function.blocks.values() {
        let accesses = rewrite::instructions(block).flat_map(Instruction::accesses);
        changed |=
            accesses.filter(|(_, role)| role.writes()).filter_map(|(register, _)| register.as_physical()).collect();
        if matches!(block.terminator, Terminator::Table { .. }) {
            changed |= family.instruction_set().table_registers();
        }
    }
    changed
}

/// Turns the frame statements into code, now that it is known which preserved registers change.
fn lower_frame(context: &Context<'_>, function: ertl::Function) -> ltl::Function {
    let mut changed = written(&function, context.family);
    for statement in function.blocks.values().flat_map(|block| &block.statements) {
        if let Action::Call(call) = &statement.action {
            changed |= context.effect_of(call).0;
        }
    }
    let saved: Vec<Register> = (changed & function.convention.preserved).iter().map(Register::from).collect();
    let (enter, leave) =
        (context.target.save(context.options, &saved), context.target.restore(context.options, &saved));
    let physical = |instruction: &Instruction<Register>| {
        instruction.map(|register| register.as_physical().expect("every register has a colour"), |constant| constant)
    };
    let blocks = function.blocks.map(|_, block| {
        let mut statements = Vec::with_capacity(block.statements.len());
        for statement in &block.statements {
            let mut push = |action: Action<Physical, _>| statements.push(Statement { place: statement.place, action });
            match &statement.action {
                Action::Execute(instruction, _)
                    if instruction.as_copy().is_some_and(|(target, source)| target == source) => {}
                Action::Execute(instruction, watch) => push(Action::Execute(physical(instruction), *watch)),
                Action::Call(call) => push(Action::Call(call.clone())),
                Action::Mark(mark) => push(Action::Mark(*mark)),
                Action::Frame(frame) => {
                    let code = if *frame == ertl::Frame::New { &enter } else { &leave };
                    code.iter().for_each(|instruction| push(Action::Execute(physical(instruction), Watch::NONE)));
                }
            }
        }
        let terminator = match block.terminator.clone() {
            Terminator::Goto(edge) => Terminator::Goto(edge),
            Terminator::Branch { test, watch, kind, taken, otherwise } => {
                Terminator::Branch { test: physical(&test), watch, kind, taken, otherwise }
            }
            Terminator::Table { entries, otherwise } => Terminator::Table { entries, otherwise },
            Terminator::Return => Terminator::Return,
            Terminator::Stop => Terminator::Stop,
        };
        Block { statements, terminator, place: block.place }
    });
    Function {
        name: function.name,
        convention: function.convention,
        entry: function.entry,
        blocks,
        register_bound: Physical::COUNT,
        slots: function.slots,
    }
}
