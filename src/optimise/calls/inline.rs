//! Replaces calls by copies of their callees, labels included. Callees are finished before their callers.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::data::FunctionId;
use takt_semantics::foreign::Linkage;
use takt_semantics::marks::{Mark, Marks};
use takt_semantics::rtl::{
    Base, Block, BlockId, Edge, Function, Inlining, Operand, Operation, Program, Terminator, Value,
};

use super::{settle, specialise};
use crate::analysis::{CallGraph, Flow};
use crate::optimise::context::{Context, Functions};
use crate::optimise::cost::{HOT, Profile, block_frequencies, function_size, operation_size};
use crate::optimise::edit::rename_results;
use crate::optimise::prune;
use crate::options::Options;

/// No function grows past this by choice: later passes and the allocator take time with size.
const MAX_CALLER_SIZE: u32 = 4000;
/// What a call costs besides its moves: the call, the return, and what it keeps the caller from holding in registers.
const CALL_CYCLES: u32 = 10;
/// What one copy of a small function may add.
const MAX_SMALL_GROWTH: u32 = 16;
/// How many instructions all the copies of a small function may add.
const MAX_GROWTH_PER_FUNCTION: u32 = 160;
/// Slots of separate functions share memory, but those of one function do not.
const MAX_MERGED_SLOT_BYTES: u32 = 48;
/// What it costs to keep a variable in memory for a callee's sake.
const SLOT_ARGUMENT_SIZE: u32 = 4;
/// Marks take no space in the image, but copies of copies of them would grow without bound here.
const MAX_COPIED_MARKS: usize = 512;
/// Constant arguments are tried out on callees up to this size.
const MAX_TRIAL_SIZE: u32 = 200;
const MAX_HOT_TRIAL_SIZE: u32 = 1200;
/// A chain of sole calls is copied and simplified once for each link. So a long one is inlined in pieces of this many
/// links, and then the pieces into each other.
const MAX_NESTING: u32 = 16;

pub fn run(program: &mut Program, options: &Options) {
    let (calls, entry) = (CallGraph::of(program), program.entry);
    let (functions, context) = Context::split(program, options);
    let profile = Profile::of(functions, &calls, entry, options);
    let mut inliner = Inliner {
        remaining_calls: functions.ids().map(|id| (id, calls.direct_calls(id))).collect(),
        summaries: SecondaryMap::new(),
        trials: FxHashMap::default(),
        budget: profile.budget(),
        options,
        profile,
        calls: &calls,
        context,
        nesting: SecondaryMap::new(),
        is_wanted: SecondaryMap::with_default(true),
        postponed: Vec::new(),
    };
    inliner.sweep(functions);
    while !inliner.postponed.is_empty() {
        (inliner.nesting, inliner.is_wanted) = (SecondaryMap::new(), SecondaryMap::new());
        inliner.postponed.drain(..).for_each(|id| inliner.is_wanted[id] = true);
        inliner.sweep(functions);
    }
    prune::run(program, options);
}

#[derive(Clone, Copy, Default)]
struct Summary {
    size: u32,
    slot_bytes: u32,
    /// Its labels, and the states of its ghosts.
    marks: usize,
    /// Its allocations must end at its return.
    allocates: bool,
    has_loops: bool,
}

impl Summary {
    fn of(function: &Function, functions: &Functions, marks: &Marks) -> Self {
        // A statement of assembly is written out wherever it is called.
        let assembly_lines = |operation: &Operation| {
            let Operation::Call { callee, .. } = operation else { return None };
            let Linkage::Assembly(statement) = &functions.get(callee.as_function()?)?.linkage else { return None };
            Some(statement.text.iter().filter(|line| !line.text.trim().is_empty()).count().saturating_sub(1) as u32)
        };
        let weight = |mark: &Mark| match *mark {
            Mark::Label(_) => 1,
            Mark::Ghost(ghost) => marks.ghosts[ghost].states.len(),
        };
        let in_blocks =
            function.operations().map(|operation| if let Operation::Mark(mark) = operation { weight(mark) } else { 0 });
        let edges = function.blocks.values().flat_map(|block| block.terminator.edges());
        Self {
            size: function_size(function) + function.operations().filter_map(assembly_lines).sum::<u32>(),
            marks: in_blocks.chain(edges.flat_map(|edge| &edge.marks).map(weight)).sum(),
            slot_bytes: function.slots.values().map(|slot| slot.size).sum(),
            allocates: function.operations().any(|operation| matches!(operation, Operation::Allocate { .. })),
            has_loops: !Flow::of(function).loops.is_empty(),
        }
    }
}

struct Inliner<'a> {
    calls: &'a CallGraph,
    context: Context<'a>,
    options: &'a Options,
    profile: Profile,
    remaining_calls: SecondaryMap<FunctionId, u32>,
    summaries: SecondaryMap<FunctionId, Summary>,
    /// Callees with some arguments constant.
    trials: FxHashMap<(FunctionId, Vec<Option<Operand>>), Function>,
    /// How many instructions may still be added for speed.
    budget: u32,
    /// How deep the copies in each function go, in this sweep.
    nesting: SecondaryMap<FunctionId, u32>,
    /// The callees that this sweep considers, and those that it leaves to the next.
    is_wanted: SecondaryMap<FunctionId, bool>,
    postponed: Vec<FunctionId>,
}

impl Inliner<'_> {
    fn sweep(&mut self, functions: &mut Functions) {
        for id in self.calls.bottom_up() {
            // What has been inlined at its last call only waits to be pruned.
            let is_gone = self.remaining_calls[id] == 0 && self.calls.direct_calls(id) > 0;
            if is_gone && !self.calls.is_address_taken(id) && !self.is_wanted[id] {
                continue;
            }
            let Some(mut function) = functions.remove(id) else { continue };
            self.context.level = self.options.level_of(&function.name);
            if self.inline_into(id, &mut function, functions) {
                settle(&mut function, &mut self.context);
            }
            self.summaries[id] = Summary::of(&function, functions, self.context.marks);
            functions.insert(id, function);
        }
    }

    fn inline_into(&mut self, id: FunctionId, caller: &mut Function, functions: &Functions) -> bool {
        let flow = Flow::of(caller);
        let frequencies = block_frequencies(caller, &flow);
        let mut own = Summary::of(caller, functions, self.context.marks);
        // Only the slots that come from callees could have shared memory.
        own.slot_bytes = 0;
        let mut changed = false;
        for &block in &flow.order {
            // From the end, so that splitting the block moves each instruction once.
            for index in (0..caller.blocks[block].instructions.len()).rev() {
                let call = &caller.blocks[block].instructions[index].operation;
                let Operation::Call { callee, arguments, .. } = call else { continue };
                let Some(callee) = callee.as_function().filter(|&callee| self.may_inline(id, callee, functions)) else {
                    continue;
                };
                if self.nesting[callee] >= MAX_NESTING && self.is_last_call(callee) {
                    self.postponed.push(callee);
                    continue;
                }
                let site = Site {
                    callee,
                    arguments,
                    size: operation_size(caller, call),
                    frequency: self.profile.calls[id] * frequencies[block],
                };
                if self.wants(id, own, &site, &functions[callee]) {
                    own.size += self.summaries[callee].size;
                    own.slot_bytes += self.summaries[callee].slot_bytes;
                    self.nesting[id] = self.nesting[id].max(self.nesting[callee] + 1);
                    self.count_copy(callee, &functions[callee]);
                    let trial = self.trials.get(&(callee, specialise::constants_of(arguments)));
                    splice(caller, block, index, trial.unwrap_or(&functions[callee]));
                    changed = true;
                }
            }
        }
        changed
    }

    fn may_inline(&self, caller: FunctionId, callee: FunctionId, functions: &Functions) -> bool {
        // Within a cycle only a function's sole call is replaced, which cannot go on for ever.
        let is_finite = self.calls.component(caller) != self.calls.component(callee)
            && !self.calls.is_recursive(callee)
            || self.is_last_call(callee) && self.summaries[callee].size > 0;
        caller != callee
            && self.is_wanted[callee]
            && is_finite
            && functions[callee].inlining != Inlining::Never
            && !self.summaries[callee].allocates
    }

    fn is_last_call(&self, callee: FunctionId) -> bool {
        self.remaining_calls[callee] == 1 && !self.calls.is_address_taken(callee)
    }

    fn wants(&mut self, caller: FunctionId, own: Summary, site: &Site, callee: &Function) -> bool {
        let summary = self.summaries[site.callee];
        let most_marks = if callee.inlining == Inlining::Always { 16 * MAX_COPIED_MARKS } else { MAX_COPIED_MARKS };
        if summary.marks > most_marks && !self.is_last_call(site.callee) {
            return false;
        }
        if callee.inlining == Inlining::Always {
            return own.size < 16 * MAX_CALLER_SIZE;
        }
        let slots_fit = summary.slot_bytes == 0
            || if self.calls.is_recursive(caller) {
                summary.slot_bytes <= 4
            } else {
                own.slot_bytes.min(summary.slot_bytes) <= MAX_MERGED_SLOT_BYTES
            };
        if !slots_fit {
            return false;
        }
        let size = self.size_at(site, callee);
        // A copy takes its caller's level.
        if self.options.level_of(&callee.name) != self.context.level && size > site.size + MAX_SMALL_GROWTH {
            return false;
        }
        if self.is_last_call(site.callee) && own.size + size <= MAX_CALLER_SIZE {
            return true;
        }
        // The copy needs no return, and a variable whose address is no longer passed may leave memory.
        let is_slot = |argument: &&Operand| matches!(argument, Operand::Address { base: Base::Slot(_), .. });
        let saved = site.size + 1 + SLOT_ARGUMENT_SIZE * site.arguments.iter().filter(is_slot).count() as u32;
        let growth = size.saturating_sub(saved);
        let calls = self.remaining_calls[site.callee].max(1);
        let freed = if self.calls.is_address_taken(site.callee) { 0 } else { summary.size };
        if growth * calls <= freed {
            return true;
        }
        // The guess at frequencies is rough, so a small function in a loop is copied whatever it says.
        let is_small =
            site.frequency >= HOT && growth <= MAX_SMALL_GROWTH && growth * calls <= freed + MAX_GROWTH_PER_FUNCTION;
        // The last copy frees the function, so each has a share in that.
        let net_growth = growth - freed / calls;
        let cycles =
            CALL_CYCLES + saved + if summary.has_loops { 0 } else { (summary.size - summary.size.min(size)) / 2 };
        let is_worthwhile = (is_small && !summary.has_loops
            || self.profile.is_worth(site.frequency * cycles as f32, net_growth))
            && growth <= self.budget
            && own.size <= MAX_CALLER_SIZE;
        if is_worthwhile {
            self.budget -= growth;
        }
        is_worthwhile
    }

    /// The size of the callee once the call's constant arguments are folded into it.
    fn size_at(&mut self, site: &Site, callee: &Function) -> u32 {
        let size = self.summaries[site.callee].size;
        let constants = specialise::constants_of(site.arguments);
        if size > if self.context.wants_speed() && site.frequency >= HOT { MAX_HOT_TRIAL_SIZE } else { MAX_TRIAL_SIZE }
            || constants.iter().all(Option::is_none)
        {
            return size;
        }
        let trial = self.trials.entry((site.callee, constants));
        function_size(
            trial.or_insert_with_key(|(_, constants)| specialise::with_constants(callee, constants, &mut self.context)),
        )
    }

    /// A copy repeats the callee's own calls, unless the callee goes away.
    fn count_copy(&mut self, id: FunctionId, callee: &Function) {
        let goes_away = self.is_last_call(id);
        self.remaining_calls[id] = self.remaining_calls[id].saturating_sub(1);
        for operation in callee.operations().filter(|_| !goes_away) {
            if let Operation::Call { callee, .. } = operation
                && let Some(inner) = callee.as_function()
            {
                self.remaining_calls[inner] += 1;
            }
        }
    }
}

struct Site<'a> {
    callee: FunctionId,
    arguments: &'a [Operand],
    /// Of the call itself.
    size: u32,
    frequency: f32,
}

/// Ends `block` at the call with this index, and leads it through a copy of `callee` to the rest.
fn splice(caller: &mut Function, block: BlockId, index: usize, callee: &Function) {
    let mut blocks: SecondaryMap<BlockId, Option<BlockId>> = SecondaryMap::new();
    callee.blocks.ids().for_each(|id| blocks[id] = Some(caller.blocks.reserve()));
    let new_block = |id: BlockId| blocks[id].unwrap_or(id);
    let slots: FxHashMap<Base, Base> =
        callee.slots.iter().map(|(id, slot)| (Base::Slot(id), Base::Slot(caller.slots.push(slot.clone())))).collect();

    let code = &mut caller.blocks[block];
    let instructions = code.instructions.split_off(index + 1);
    let Some(call) = code.instructions.pop() else { return };
    let Operation::Call { results, arguments, .. } = call.operation else { return };
    let entry = Terminator::Goto(Edge { arguments, ..Edge::to(new_block(callee.entry)) });
    let (terminator, place) =
        (std::mem::replace(&mut code.terminator, entry), std::mem::replace(&mut code.place, call.place));
    let after = caller.blocks.push(Block { parameters: results, instructions, terminator, place });

    let mut names: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut rename =
        |value: &mut Value| *value = *names[*value].get_or_insert_with(|| caller.widths.push(callee.widths[*value]));
    for (id, original) in callee.blocks.iter() {
        let mut copy = original.clone();
        copy.parameters.iter_mut().for_each(&mut rename);
        copy.instructions.iter_mut().for_each(|instruction| rename_results(&mut instruction.operation, &mut rename));
        copy.each_operand_mut(|operand| match operand {
            Operand::Value(value) => rename(value),
            Operand::Address { base, .. } => *base = slots.get(base).copied().unwrap_or(*base),
            Operand::Constant(..) | Operand::Undefined(_) => {}
        });
        copy.terminator.edges_mut().into_iter().for_each(|edge| edge.target = new_block(edge.target));
        if let Terminator::Return(values) = &mut copy.terminator {
            copy.terminator = Terminator::Goto(Edge { arguments: std::mem::take(values), ..Edge::to(after) });
        }
        caller.blocks.insert(new_block(id), copy);
    }
}
