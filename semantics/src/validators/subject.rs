//! A stage as the validators see it, with what each call may change.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;

use super::flow::Flow;
use super::listing::{Callee, Listing, Node};
use super::probe::Probe;
use super::{from_asm, from_graph, handlers, start_up};
use crate::chip::{Chip, Family};
use crate::contexts::Contexts;
use crate::data::{Addresses, FunctionId, Globals};
use crate::graph::{self, Convention};
use crate::isa::{Physical, RegisterName, RegisterSet, Role, mcs51};
use crate::marks::Marks;
use crate::roots::Roots;
use crate::symbolic::Terms;
use crate::table::Table;
use crate::trace::Malformed;
use crate::{asm, ertl, ltl};

/// What all stages of one build share.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub chip: &'a Chip,
    pub addresses: &'a Addresses,
    /// As in the image.
    pub external_stack: Option<[Physical; 2]>,
}

pub(super) struct Routine<'a> {
    pub name: &'a str,
    pub convention: &'a Convention,
    pub listing: Listing,
    pub flow: OnceLock<Flow>,
}

pub struct Subject<'a> {
    pub(super) world: World<'a>,
    pub(super) is_ertl: bool,
    pub(super) globals: &'a Globals,
    pub(super) marks: &'a Marks,
    pub(super) entry: FunctionId,
    pub(super) roots: &'a Roots,
    pub(super) contexts: Contexts,
    pub(super) address_taken: &'a [FunctionId],
    pub(super) routines: Table<FunctionId, Routine<'a>>,
    /// The registers that `setup` sets, with their values then. Each function leaves them as it found them.
    pub(super) reserved: BTreeMap<Physical, u8>,
    /// Every register that some function's own instructions write.
    pub(super) written: RegisterSet,
    pub(super) reach: Reach,
    /// What a call of each function may leave changed.
    changes: SecondaryMap<FunctionId, RegisterSet>,
}

impl<'a> Subject<'a> {
    pub fn of_ertl(program: &'a ertl::Program, world: World<'a>) -> Result<Self, Malformed> {
        Self::new(program, &program.globals, world, true, |_, function| {
            Ok(from_graph::listing(function, world.addresses, |frame| *frame == ertl::Frame::Delete))
        })
    }

    pub fn of_ltl(program: &'a ltl::Program, world: World<'a>) -> Result<Self, Malformed> {
        Self::new(program, &program.globals, world, false, |_, function| {
            Ok(from_graph::listing(function, world.addresses, |_| false))
        })
    }

    /// `source` is the LTL that the assembly came from. This also checks the start-up code.
    pub fn of_asm(program: &'a asm::Program, source: &'a ltl::Program, world: World<'a>) -> Result<Self, Malformed> {
        let code = from_asm::Code::new(program, world.addresses);
        let subject =
            Self::new(source, &program.globals, world, false, |id, function| match function.convention.fragment {
                Some(_) => Ok(from_graph::listing(function, world.addresses, |_| false)),
                None => from_asm::listing(&code, source, id),
            })?;
        let subject = Self { marks: &program.marks, ..subject };
        start_up::check(&code, &subject).map_err(|reason| Malformed { function: "start-up".into(), reason })?;
        if program.roots != source.roots
            || program.banks.iter().any(|(id, &bank)| subject.contexts.bank_of(id).unwrap_or(0) != bank)
        {
            return Err(Malformed {
                function: "start-up".into(),
                reason: "the handlers or their banks changed".into(),
            });
        }
        handlers::check(&code, &subject)?;
        Ok(subject)
    }

    fn new<R, F>(
        program: &'a graph::Program<R, F>,
        globals: &'a Globals,
        world: World<'a>,
        is_ertl: bool,
        list: impl Fn(FunctionId, &graph::Function<R, F>) -> Result<Listing, String>,
    ) -> Result<Self, Malformed> {
        let mut routines = Table::with_bound(program.functions.bound());
        for (id, function) in program.functions.iter() {
            let listing = list(id, function).map_err(|reason| Malformed { function: function.name.clone(), reason })?;
            routines.insert(
                id,
                Routine { name: &function.name, convention: &function.convention, listing, flow: OnceLock::new() },
            );
        }
        let (terms, no_flash) = (Terms::default(), BTreeMap::new());
        let mut probe = Probe::new(&terms, &no_flash);
        program.setup.iter().for_each(|instruction| _ = from_graph::step(instruction, world.addresses).run(&mut probe));
        let known = probe
            .registers
            .iter()
            .map(|(&index, value)| Some((Physical::from_index(index), value.id.as_number()? as u8)));
        let reserved =
            known.collect::<Option<BTreeMap<Physical, u8>>>().filter(|_| probe.memory.is_empty() && !probe.is_lost);
        let reserved = reserved.ok_or_else(|| Malformed {
            function: "start-up".into(),
            reason: "the set-up does more than load constants".into(),
        })?;

        let mut own: SecondaryMap<FunctionId, RegisterSet> = SecondaryMap::new();
        let mut calls: Vec<(FunctionId, FunctionId)> = Vec::new();
        for (id, routine) in routines.iter() {
            own[id] = routine.convention.clobbers();
            for node in routine.listing.nodes.values() {
                for (register, role) in node.instruction().into_iter().flat_map(|instruction| instruction.accesses()) {
                    let Some(name) = register.as_physical() else { continue };
                    if !may_name(name, role, &reserved, world) {
                        let reason = format!(
                            "it names {} as a register",
                            (program.family.instruction_set().register_name)(name)
                        );
                        return Err(Malformed { function: routine.name.into(), reason });
                    }
                    if role.writes() {
                        own[id].insert(name);
                    }
                }
                match node {
                    Node::Table(_) => own[id] |= world.chip.family.instruction_set().table_registers(),
                    Node::Call { callee, .. } => {
                        calls.extend(reached(callee, &program.address_taken).iter().map(|&callee| (id, callee)))
                    }
                    _ => {}
                }
            }
        }
        let written = own.values().fold(RegisterSet::default(), |all, &some| all | some);
        let mut changes = own;
        routines.iter().for_each(|(id, routine)| changes[id] = changes[id] - routine.convention.preserved);
        settle(&mut calls, |caller, callee| {
            let more = changes[callee] - routines[caller].convention.preserved - changes[caller];
            changes[caller] |= more;
            !more.is_empty()
        });
        let (entry, address_taken, reach) =
            (program.entry, &program.address_taken[..], Reach::of(calls, routines.bound()));
        Ok(Self {
            world,
            is_ertl,
            globals,
            marks: &program.marks,
            entry,
            roots: &program.roots,
            contexts: program.contexts(),
            address_taken,
            routines,
            reserved,
            written,
            reach,
            changes,
        })
    }

    /// The registers that may hold something else after the call. ERTL relies on none but the reserved ones.
    pub(super) fn changed_by(&self, callee: &Callee) -> RegisterSet {
        let changed = match self.is_ertl {
            true => (0..Physical::COUNT).map(Physical::from_index).collect(),
            false => reached(callee, self.address_taken)
                .iter()
                .fold(RegisterSet::default(), |all, &id| all | self.changes[id]),
        };
        changed - self.reserved.keys().copied().collect()
    }
}

/// The 8051's direct addresses include hardware, and second names for R0 to R7. Neither is a plain cell.
fn may_name(name: Physical, role: Role, reserved: &BTreeMap<Physical, u8>, world: World<'_>) -> bool {
    match name {
        _ if world.chip.family == Family::Avr => true,
        _ if world.external_stack.is_some_and(|pair| pair.contains(&name)) => reserved.contains_key(&name),
        mcs51::A | mcs51::B | mcs51::DPL | mcs51::DPH | Physical(8..0x80 | Physical::BANK..) => true,
        _ => name == mcs51::P2 && role == Role::Read && reserved.contains_key(&name),
    }
}

pub(super) fn reached<'a>(callee: &'a Callee, address_taken: &'a [FunctionId]) -> &'a [FunctionId] {
    if let Callee::Direct(id) = callee { std::slice::from_ref(id) } else { address_taken }
}

/// Applies `flow` to each call until it reports no change, sweeping in both directions.
fn settle(calls: &mut Vec<(FunctionId, FunctionId)>, mut flow: impl FnMut(FunctionId, FunctionId) -> bool) {
    calls.sort_unstable();
    calls.dedup();
    while calls.iter().fold(false, |changed, &(caller, callee)| flow(caller, callee) | changed) {
        calls.reverse();
    }
}

/// Which functions can be entered while another is active.
pub(super) struct Reach(Vec<FixedBitSet>);

impl Reach {
    /// From each caller and callee, for functions numbered below `bound`.
    pub fn of(mut calls: Vec<(FunctionId, FunctionId)>, bound: usize) -> Self {
        let mut sets = vec![FixedBitSet::with_capacity(bound); bound];
        settle(&mut calls, |caller, callee| {
            let (caller, callee) = (caller.as_u32() as usize, callee.as_u32() as usize);
            let mut set = &sets[caller] | &sets[callee];
            set.insert(callee);
            std::mem::replace(&mut sets[caller], set) != sets[caller]
        });
        Self(sets)
    }

    pub fn leads(&self, from: FunctionId, to: FunctionId) -> bool {
        self.0[from.as_u32() as usize].contains(to.as_u32() as usize)
    }
}
