//! Where values go that find no register: to the static frame, or to a stack while the function may be re-entered.

use rustc_hash::FxHashMap;
use takt_semantics::chip::Family;
use takt_semantics::data::GlobalId;
use takt_semantics::ertl::Block;
use takt_semantics::graph::{Action, BlockId, Terminator};
use takt_semantics::isa::{Base, Constant, Instruction, Register, RegisterName};

use super::Context;
use super::interference::Graph;
use super::rewrite::{Draft, Extent, statements};
use crate::backend::liveness::{Live, Liveness};
use crate::options::Level;

/// Accesses to a spilled byte that are at most this many statements apart share one load and one store.
const NEARBY: usize = 8;

/// How many neighbouring slots are sought for one value.
const WIDEST: usize = 4;

/// Adds the code that saves the chosen registers, of those that are to be saved.
pub fn save_around_calls(context: &Context<'_>, draft: &mut Draft, is_chosen: impl Fn(Register) -> bool) {
    if !draft.roles.iter().any(|role| role.is_saved) {
        return;
    }
    let liveness = Liveness::of(&draft.function, context.family);
    let mut live = Live::new(draft.function.register_bound);
    for id in draft.function.blocks.ids().collect::<Vec<BlockId>>() {
        liveness.before_terminator(&draft.function, id, &mut live);
        let body = &mut draft.function.blocks[id].statements;
        for position in (0..body.len()).rev() {
            let reenters = matches!(&body[position].action, Action::Call(call) if context.effect_of(call).1);
            let mut saved: Vec<Register> = live
                .registers()
                .iter()
                .copied()
                .filter(|register| reenters && draft.roles[register.index()].is_saved && is_chosen(*register))
                .collect();
            live.step_back(&body[position].action);
            if !saved.is_empty() {
                saved.sort_unstable();
                let place = body[position].place;
                body.splice(
                    position + 1..position + 1,
                    statements(context.target.restore(context.options, &saved), place),
                );
                body.splice(position..position, statements(context.target.save(context.options, &saved), place));
            }
        }
    }
}

/// Moves registers to bytes of `object` from offset `start`, and returns the end of those bytes.
pub fn to_frame(
    context: &Context<'_>,
    draft: &mut Draft,
    graph: &Graph,
    spilled: &[Register],
    object: GlobalId,
    start: u32,
) -> u32 {
    let slots = choose_slots(
        graph,
        spilled,
        if context.family == Family::Avr && context.level == Level::Size { WIDEST } else { 1 },
    );
    let address = |register: Register| {
        slots.get(&register).map(|slot| Constant::new(Base::Global(object), (start + slot).cast_signed()))
    };
    let target = context.target;
    for id in draft.function.blocks.ids().collect::<Vec<BlockId>>() {
        // A copy within one slot does nothing.
        draft.edit(id, |_, _, instruction, _| {
            instruction.as_copy().is_none_or(|(to, from)| address(to).is_none() || address(to) != address(from))
        });
        let runs = runs(draft, &draft.function.blocks[id], &slots);
        let mut names: FxHashMap<Register, Register> = FxHashMap::default();
        draft.edit(id, |draft, position, instruction, around| {
            let starting = |register: Register| runs.get(&(position, register)).filter(|run| run.first == position);
            let is_alone = |register: Register| starting(register).is_some_and(|run| run.last == position);
            let is_plain = |register: Register| {
                address(register).is_none()
                    && register
                        .as_physical()
                        .is_none_or(|name| context.family == Family::Avr || context.allocatable.contains(name))
            };
            match instruction.as_copy().map(|(to, from)| (to, address(to), from, address(from))) {
                Some((to, Some(slot), from, _)) if is_alone(to) && is_plain(from) => {
                    around.before = target.spill(slot, from)
                }
                Some((to, _, from, Some(slot))) if is_alone(from) && is_plain(to) => {
                    around.before = target.reload(to, slot)
                }
                _ => {
                    for register in spilled_in(instruction, &slots) {
                        let (run, slot) = (&runs[&(position, register)], address(register).expect("it is spilled"));
                        if run.first == position {
                            let name = draft.fresh(if run.last == position { Extent::Fixed } else { Extent::Local });
                            names.insert(register, name);
                            around.before.extend(run.loads.then(|| target.reload(name, slot)).into_iter().flatten());
                        }
                        if run.last_write == Some(position) {
                            around.after.extend(target.spill(slot, names[&register]));
                        }
                    }
                    *instruction =
                        instruction.map(|register| *names.get(&register).unwrap_or(&register), |constant| constant);
                    return true;
                }
            }
            false
        });
    }
    start + slots.values().max().map_or(0, |last| last + 1)
}

/// Registers that are copied to each other share a slot if they can, and others if they are never live together.
fn choose_slots(graph: &Graph, spilled: &[Register], widest: usize) -> FxHashMap<Register, u32> {
    let mut slots: FxHashMap<Register, u32> = FxHashMap::default();
    let is_spilled = |register: &Register| spilled.binary_search(register).is_ok();
    for &seed in spilled {
        if slots.contains_key(&seed) {
            continue;
        }
        let (mut group, mut next) = (vec![seed], 0);
        while let Some(&member) = group.get(next) {
            for &(partner, _) in &graph.node(member).partners {
                let clashes = |other: &Register| *other == partner || graph.neighbours.has(partner, *other);
                if is_spilled(&partner) && !slots.contains_key(&partner) && !group.iter().any(clashes) {
                    group.push(partner);
                }
            }
            next += 1;
        }
        let neighbours = group.iter().flat_map(|&member| graph.neighbours.of(member));
        let mut taken: Vec<u32> = neighbours.filter_map(|other| slots.get(&other).copied()).collect();
        taken.sort_unstable();
        taken.dedup();
        // The bytes of a value have consecutive names. In consecutive slots, one pointer can walk over them.
        let is_free = |slot: u32| taken.binary_search(&slot).is_err();
        let before = slots
            .get(&Register::from_index(seed.index() - 1))
            .map(|slot| slot + 1)
            .filter(|&slot| widest > 1 && is_free(slot));
        let bytes =
            (0..widest).take_while(|&byte| is_spilled(&Register::from_index(seed.index() + byte))).count() as u32;
        let slot = before.or_else(|| (0..).find(|&slot| (slot..slot + bytes).all(is_free))).unwrap_or(0);
        slots.extend(group.into_iter().map(|member| (member, slot)));
    }
    slots
}

fn spilled_in(instruction: &Instruction<Register>, slots: &FxHashMap<Register, u32>) -> Vec<Register> {
    let mut registers: Vec<Register> = instruction.operands.iter().flat_map(|operand| operand.registers()).collect();
    registers.retain(|register| slots.contains_key(register));
    registers.sort_unstable();
    registers.dedup();
    registers
}

/// Neighbouring accesses to one spilled register, by their positions in the block.
#[derive(Clone, Copy)]
struct Run {
    first: usize,
    last: usize,
    /// Whether the first access reads.
    loads: bool,
    last_write: Option<usize>,
}

/// The run of each access, by position and register.
fn runs(draft: &Draft, block: &Block, slots: &FxHashMap<Register, u32>) -> FxHashMap<(usize, Register), Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut accesses: Vec<((usize, Register), usize)> = Vec::new();
    // By slot, so that a run ends where another register uses its slot.
    let mut open: FxHashMap<u32, (Register, usize)> = FxHashMap::default();
    let test = if let Terminator::Branch { test, watch, .. } = block.terminator {
        Some(Action::Execute(test, watch))
    } else {
        None
    };
    for (position, action) in block.statements.iter().map(|statement| &statement.action).chain(&test).enumerate() {
        let instruction = match action {
            Action::Execute(instruction, _) => instruction,
            Action::Mark(_) => continue,
            Action::Call(_) | Action::Frame(_) => {
                open.clear();
                continue;
            }
        };
        for register in spilled_in(instruction, slots) {
            let roles =
                || instruction.accesses().into_iter().filter(|&(other, _)| other == register).map(|(_, role)| role);
            let reads = roles().any(|role| role.reads());
            let continues = |&(holder, run): &(Register, usize)| {
                holder == register
                    && reads
                    && position - runs[run].last <= NEARBY
                    && draft.roles[register.index()].extent == Extent::Whole
            };
            let run = open.get(&slots[&register]).copied().filter(continues).map_or(runs.len(), |(_, run)| run);
            if run == runs.len() {
                runs.push(Run { first: position, last: position, loads: reads, last_write: None });
            }
            runs[run].last = position;
            runs[run].last_write = roles().any(|role| role.writes()).then_some(position).or(runs[run].last_write);
            open.insert(slots[&register], (register, run));
            accesses.push(((position, register), run));
        }
    }
    accesses.into_iter().map(|(access, run)| (access, runs[run])).collect()
}
