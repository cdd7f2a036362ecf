//! Which registers and flags hold a value that is still needed, in ERTL and LTL.

use cranelift_entity::SecondaryMap;
use takt_semantics::chip::Family;
use takt_semantics::graph::{Action, BlockId, Function, Terminator};
use takt_semantics::isa::{Instruction, Physical, RegisterName, RegisterSet, Watch};

/// What is live at one point. Walk a block backwards with `step_back`.
#[derive(Clone)]
pub struct Live<R> {
    pub flags: u8,
    members: Vec<R>,
    /// Each member's index in `members`; anything for the other registers.
    positions: Vec<u32>,
}

impl<R: RegisterName> Live<R> {
    pub fn new(register_bound: usize) -> Self {
        Self { flags: 0, members: Vec::new(), positions: vec![0; register_bound.max(Physical::COUNT)] }
    }

    pub fn contains(&self, register: R) -> bool {
        self.members.get(self.positions[register.index()] as usize) == Some(&register)
    }

    pub fn registers(&self) -> &[R] {
        &self.members
    }

    fn insert(&mut self, register: R) {
        if !self.contains(register) {
            self.positions[register.index()] = self.members.len() as u32;
            self.members.push(register);
        }
    }

    fn remove(&mut self, register: R) {
        if self.contains(register) {
            let position = self.positions[register.index()];
            self.positions[self.members[self.members.len() - 1].index()] = position;
            self.members.swap_remove(position as usize);
        }
    }

    /// From after the action to before it. A call is taken to keep every register but its results.
    pub fn step_back<F>(&mut self, action: &Action<R, F>) {
        match action {
            Action::Execute(instruction, _) => self.step_over(instruction),
            Action::Call(call) => {
                self.flags = 0;
                call.results.iter().for_each(|register| self.remove(register.into()));
                call.arguments.iter().for_each(|register| self.insert(register.into()));
            }
            Action::Mark(_) | Action::Frame(_) => {}
        }
    }

    pub fn step_over(&mut self, instruction: &Instruction<R>) {
        let definition = instruction.opcode.definition();
        self.flags = self.flags & !definition.flags_written | definition.flags_read;
        instruction.each_access(|register, role| _ = role.writes().then(|| self.remove(register)));
        instruction.each_access(|register, role| _ = role.reads().then(|| self.insert(register)));
    }

    /// Whether nothing after this point needs the action. Physical registers outside `tracked` are always needed.
    pub fn can_drop<F>(&self, action: &Action<R, F>, tracked: RegisterSet) -> bool {
        let Action::Execute(instruction, Watch::NONE) = action else { return false };
        let is_needed =
            |register: R| self.contains(register) || register.as_physical().is_some_and(|name| !tracked.contains(name));
        let mut sets_needed = instruction.opcode.definition().flags_written & self.flags != 0;
        instruction.each_access(|register, role| sets_needed |= role.writes() && is_needed(register));
        !sets_needed && !instruction.has_side_effect()
    }
}

/// What is live at the start of each block.
pub struct Liveness<R: RegisterName> {
    family: Family,
    entries: SecondaryMap<BlockId, (Vec<R>, u8)>,
}

impl<R: RegisterName> Liveness<R> {
    pub fn of<F>(function: &Function<R, F>, family: Family) -> Self {
        Self::ignoring(function, family, |_, _| false)
    }

    /// As if the actions for which `is_dropped` holds were not there.
    pub fn ignoring<F>(
        function: &Function<R, F>,
        family: Family,
        is_dropped: impl Fn(&Live<R>, &Action<R, F>) -> bool,
    ) -> Self {
        let flow = super::shape::flow(function);
        let mut liveness = Self { family, entries: SecondaryMap::new() };
        let mut live = Live::new(function.register_bound);
        let mut is_stale: SecondaryMap<BlockId, bool> = SecondaryMap::with_default(true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in flow.order.iter().rev() {
                if !std::mem::take(&mut is_stale[id]) {
                    continue;
                }
                liveness.before_terminator(function, id, &mut live);
                for statement in function.blocks[id].statements.iter().rev() {
                    if !is_dropped(&live, &statement.action) {
                        live.step_back(&statement.action);
                    }
                }
                // The sets only grow, so their sizes show a change.
                let (registers, flags) = &mut liveness.entries[id];
                if registers.len() != live.members.len() || *flags != live.flags {
                    (*registers, *flags, changed) = (live.members.clone(), live.flags, true);
                    flow.predecessors(id).iter().for_each(|&before| is_stale[before] = true);
                }
            }
        }
        liveness
    }

    pub fn at_start(&self, block: BlockId) -> &[R] {
        &self.entries[block].0
    }

    /// Sets `live` to what the block's successors need.
    pub fn after_terminator<F>(&self, function: &Function<R, F>, block: BlockId, live: &mut Live<R>) {
        live.members.clear();
        live.flags = 0;
        for edge in function.blocks[block].terminator.edges() {
            let (registers, flags) = &self.entries[edge.target];
            registers.iter().for_each(|&register| live.insert(register));
            live.flags |= flags;
        }
    }

    /// Sets `live` to what is live after the block's last statement.
    pub fn before_terminator<F>(&self, function: &Function<R, F>, block: BlockId, live: &mut Live<R>) {
        self.after_terminator(function, block, live);
        let set = self.family.instruction_set();
        match &function.blocks[block].terminator {
            Terminator::Goto(_) => {}
            Terminator::Branch { test, .. } => live.step_over(test),
            Terminator::Table { .. } => live.insert(set.table_index.into()),
            Terminator::Return => {
                function.convention.results.iter().flatten().for_each(|&name| live.insert(name.into()))
            }
            Terminator::Stop => set.exit_value.iter().for_each(|&name| live.insert(name.into())),
        }
    }
}
