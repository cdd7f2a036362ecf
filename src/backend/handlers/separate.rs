//! Gives a handler its own copy of a function, where sharing one would cost more or be wrong.
//!
//! On the 8051 a stack frame is slow, and many parts have no room for one, so a shared function that has slots is
//! copied and both copies get static frames. A function is also copied for each register bank that it runs in.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::data::{FunctionId, Global, Initial, Space};
use takt_semantics::rtl::{Function, Linkage, Operand, Operation, Program};

use crate::analysis::CallGraph;
use crate::mcs51::EXTERNAL_STACK;
use crate::optimise::frames::duplicate;
use crate::options::Options;
use crate::pass::Refusal;

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    if program.roots.handlers.is_empty() {
        return Ok(());
    }
    choose_banks(program, options);
    // Handlers that nothing interrupts run one at a time, so those of one bank can share their copies.
    let mut copies: FxHashMap<(Option<usize>, u8, FunctionId), FunctionId> = FxHashMap::default();
    let (mut calls, mut is_stale) = (CallGraph::of(program), false);
    for context in 1..=program.roots.handlers.len() {
        if std::mem::take(&mut is_stale) {
            calls = CallGraph::of(program);
        }
        let handler = &program.roots.handlers[context - 1];
        let (contexts, root, bank) = (&calls.contexts, handler.function, handler.bank);
        let may_reenter_itself = contexts.victims(context).any(|victim| victim == context);
        let mut wanted: FxHashSet<FunctionId> = FxHashSet::default();
        for id in calls
            .bottom_up()
            .filter(|&id| contexts.runners(id).contains(&context) && program.functions[id].linkage == Linkage::Own)
        {
            let function = &program.functions[id];
            let needs_frame =
                function.slots.iter().next().is_some() || direct_callees(function).any(|it| wanted.contains(&it));
            let gains = needs_frame && contexts.is_shared(id) && !may_reenter_itself && !calls.is_recursive(id);
            if gains || contexts.bank_of(id).is_none() {
                wanted.insert(id);
            }
        }
        let group_of = |context: usize| contexts.is_interruptible(context).then_some(context);
        let group = group_of(context);
        let is_ally = |&other: &usize| contexts.bank(other) == bank && (bank != 0 || group_of(other) == group);
        let (mut pending, mut seen) = (vec![root], FxHashSet::default());
        while let Some(id) = pending.pop() {
            // A function that stays shared keeps its callees.
            if !seen.insert(id) || !contexts.runners(id).iter().all(is_ally) {
                continue;
            }
            let callees: Vec<FunctionId> = direct_callees(&program.functions[id]).collect();
            for callee in callees {
                let copy = if wanted.contains(&callee) {
                    *copies.entry((group, bank, callee)).or_insert_with(|| duplicate(program, callee))
                } else {
                    callee
                };
                redirect(&mut program.functions[id], callee, copy);
                is_stale |= copy != callee;
                pending.push(copy);
            }
        }
    }
    (crate::optimise::PRUNE.run)(program, options)
}

/// A handler keeps the bank that it asks for if all that it runs can be its own. That bank's bytes are set aside.
fn choose_banks(program: &mut Program, options: &Options) {
    let calls = CallGraph::of(program);
    let allocates = |function: &Function| {
        function.operations().any(|it| matches!(it, Operation::Allocate { .. } | Operation::SaveStack { .. }))
    };
    let has_stack = options.has_external_stack()
        && program.functions.iter().any(|(id, it)| calls.is_reentrant(id) || allocates(it));
    for (context, handler) in (1..).zip(&mut program.roots.handlers).filter(|(_, handler)| handler.bank != 0) {
        let calls_indirectly = |id: FunctionId| {
            let mut operations = program.functions[id].operations();
            operations.any(|it| matches!(it, Operation::Call { callee, .. } if callee.as_function().is_none()))
        };
        let (name, bytes) =
            (format!("register bank {}", handler.bank), 8 * u32::from(handler.bank)..8 * u32::from(handler.bank) + 8);
        let lies_there = |global: &Global| {
            global.space == Space::Data
                && global.address.is_some_and(|start| start < bytes.end && bytes.start < start + global.size)
        };
        let holds_pointer = has_stack && bytes.contains(&EXTERNAL_STACK[0].0.into());
        let is_taken =
            holds_pointer || program.globals.values().any(|global| global.name != name && lies_there(global));
        let has_assembly = calls.contexts.functions(context).any(|id| program.functions[id].linkage != Linkage::Own);
        if is_taken || has_assembly || calls.contexts.functions(context).any(calls_indirectly) {
            handler.bank = 0;
        }
        // Assembly may select the bank itself.
        if is_taken || handler.bank == 0 && !has_assembly || program.globals.values().any(lies_there) {
            continue;
        }
        let bank = Global {
            name,
            place: program.functions[handler.function].place,
            size: 8,
            alignment: 1,
            space: Space::Data,
            address: Some(bytes.start),
            read_only: false,
            initial: Initial::Undefined,
            owner: None,
        };
        program.globals.push(bank);
    }
}

fn direct_callees(function: &Function) -> impl Iterator<Item = FunctionId> {
    function
        .operations()
        .filter_map(|it| if let Operation::Call { callee, .. } = it { callee.as_function() } else { None })
}

fn redirect(function: &mut Function, old: FunctionId, new: FunctionId) {
    for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
        if let Operation::Call { callee, .. } = &mut instruction.operation
            && callee.as_function() == Some(old)
        {
            *callee = Operand::function(new);
        }
    }
}
