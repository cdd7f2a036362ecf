//! The reference interpreter of ERTL and LTL.
//!
//! The blocks are first laid end to end, with their constants resolved. A call pushes a token where the chip would
//! push its return address. A return demands that token, the caller's stack pointer, the preserved registers, and
//! the reserved ones, such as the pointer of the 8051's external stack.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::interruptions::Interruptions;
use super::{Action, BlockId, Edge, FrameStatement, Function, Program, Terminator};
use crate::chip::Chip;
use crate::data::{Addresses, FunctionId};
use crate::foreign::{Executor, Fragment, Fragments, Onward};
use crate::isa::{Flow, Instruction, Machine, Physical, RegisterName, Watch};
use crate::marks::Mark;
use crate::running::{self, FILL, Silence, StackWatch};
use crate::source::Place;
use crate::trace::{Event, Execution, Inputs, Stuck};

/// Each activation takes at least two bytes of a stack, so no chip has room for this many.
const MAX_ACTIVATIONS: usize = 1 << 16;

pub(super) struct Interpreter<R> {
    machine: Machine,
    steps: Vec<Step<R>>,
    places: Vec<Place>,
    routines: SecondaryMap<FunctionId, Routine>,
    /// The functions that an indirect call may reach, by the value of a pointer.
    pointers: FxHashMap<u32, FunctionId>,
    position: usize,
    /// Of the latest step.
    previous: usize,
    activations: Vec<Activation>,
    interruptions: Interruptions,
    stack: StackWatch,
    /// The registers that `setup` writes. Every function leaves them as it found them.
    reserved: Vec<Physical>,
    /// What the reserved and then the preserved registers held at the entry of each activation.
    promised: Vec<u8>,
    /// The virtual registers of activations that have ended, kept for their memory.
    spare: Vec<Vec<u8>>,
    assembly: Executor,
}

enum Step<R> {
    Execute(Instruction<R, u32>, Watch),
    /// If it is taken, goes to that position.
    Test(Instruction<R, u32>, Watch, usize),
    Mark(Mark),
    Goto(usize),
    /// The position of each entry. Past the last, it goes on.
    Table(Vec<usize>),
    Call(Option<FunctionId>),
    /// It runs again until it is done. The step before it stands for the calls that it makes.
    Assembly(Arc<Fragment>),
    Restore,
    Return,
    Stop,
}

#[derive(Clone, Default)]
struct Routine {
    name: String,
    entry: usize,
    virtuals: usize,
    preserved: Vec<Physical>,
}

struct Activation {
    function: FunctionId,
    /// The position of the call, which is also the token.
    call: usize,
    stack_pointer: u32,
    callers_virtuals: Vec<u8>,
}

impl<R: RegisterName> Interpreter<R> {
    pub fn new<F: FrameStatement<R>>(program: &Program<R, F>, chip: &Chip, addresses: &Addresses) -> Self {
        let mut machine = running::at_reset(chip, addresses);
        program.globals.ids().for_each(|id| running::initialise(&mut machine, &program.globals, id, addresses));
        for instruction in &program.setup {
            machine.execute(&instruction.map(|register| register, |constant| running::resolve(constant, addresses)));
        }
        let accesses = program.setup.iter().flat_map(Instruction::accesses);
        let reserved: Vec<Physical> =
            accesses.filter(|(_, role)| role.writes()).map(|(register, _)| register).collect();
        let fragments = program.fragments();
        let mut layout = Layout { addresses, fragments, steps: Vec::new(), places: Vec::new(), gotos: Vec::new() };
        let mut routines: SecondaryMap<FunctionId, Routine> = SecondaryMap::new();
        for (id, function) in program.functions.iter() {
            routines[id] = Routine {
                name: function.name.clone(),
                entry: layout.function(function),
                virtuals: function.register_bound.saturating_sub(Physical::COUNT),
                preserved: function.convention.preserved.iter().collect(),
            };
        }
        let entry = &routines[program.entry];
        machine.virtuals = vec![FILL; entry.virtuals];
        Self {
            interruptions: Interruptions::new(program, addresses, &reserved, &mut machine),
            stack: StackWatch::new(chip, &program.globals, addresses),
            machine,
            steps: layout.steps,
            places: layout.places,
            pointers: program.address_taken.iter().filter_map(|&id| Some((addresses.functions[id]?, id))).collect(),
            position: entry.entry,
            previous: entry.entry,
            routines,
            activations: Vec::new(),
            reserved,
            promised: Vec::new(),
            spare: Vec::new(),
            assembly: Executor::new(chip, addresses),
        }
    }

    #[inline(always)]
    fn step(&mut self, inputs: &mut dyn Inputs) -> Result<(), String> {
        let machine = &mut self.machine;
        self.previous = self.position;
        self.position += 1;
        match &self.steps[self.previous] {
            Step::Execute(instruction, watch) => {
                machine.watch = *watch;
                machine.execute(instruction);
            }
            Step::Test(test, watch, taken) => {
                machine.watch = *watch;
                if machine.execute(test) != Flow::Next {
                    self.position = *taken;
                }
            }
            Step::Mark(mark) => machine.events.push(Event::Mark(*mark)),
            Step::Goto(target) => self.position = *target,
            Step::Table(entries) => {
                let set = machine.family.instruction_set();
                let index = std::mem::replace(machine.register(set.table_index), FILL);
                set.table_scratch.iter().for_each(|&register| *machine.register(register) = FILL);
                self.position = entries.get(usize::from(index)).copied().unwrap_or(self.position);
            }
            &Step::Call(callee) => self.call(callee)?,
            Step::Assembly(fragment) => {
                match self.assembly.run_on_machine(self.activations.len(), fragment, machine, inputs)? {
                    Onward::Again => self.position -= 1,
                    Onward::Call(callee) => {
                        self.previous -= 1;
                        self.interruptions.note_call(callee, machine, self.activations.len());
                        self.call(Some(callee))?;
                    }
                    Onward::Done => {}
                }
            }
            Step::Restore => self.restore(),
            Step::Return => self.leave()?,
            Step::Stop => {
                let value = running::exit_value(machine);
                machine.events.push(Event::Exit(value));
            }
        }
        running::check_memory(&self.machine)
    }

    fn call(&mut self, callee: Option<FunctionId>) -> Result<(), String> {
        let machine = &mut self.machine;
        let function = match callee {
            Some(function) => function,
            None => {
                let registers = machine.family.instruction_set().call_pointer;
                let pointer = u16::from_le_bytes(registers.map(|register| *machine.register(register)));
                let found = self.pointers.get(&pointer.into());
                *found.ok_or_else(|| format!("a call through {pointer:#06x}, which points to no function"))?
            }
        };
        if self.activations.len() == MAX_ACTIVATIONS {
            return Err("stack overflow: calls nest without end".into());
        }
        let routine = &self.routines[function];
        let mut virtuals = self.spare.pop().unwrap_or_default();
        virtuals.clear();
        virtuals.resize(routine.virtuals, FILL);
        self.activations.push(Activation {
            function,
            call: self.previous,
            stack_pointer: machine.stack_pointer(),
            callers_virtuals: std::mem::replace(&mut machine.virtuals, virtuals),
        });
        self.promised
            .extend(self.reserved.iter().chain(&routine.preserved).map(|&register| *machine.register(register)));
        machine.push_return_address((self.previous as u16).into());
        self.position = routine.entry;
        Ok(())
    }

    fn restore(&mut self) {
        let Some(activation) = self.activations.last() else { return };
        let preserved = &self.routines[activation.function].preserved;
        for (&register, &value) in preserved.iter().rev().zip(self.promised.iter().rev()) {
            *self.machine.register(register) = value;
        }
    }

    fn leave(&mut self) -> Result<(), String> {
        let machine = &mut self.machine;
        let activation = self.activations.pop().ok_or("the entry function returns")?;
        let Routine { name, preserved, .. } = &self.routines[activation.function];
        let token = machine.pop_return_address();
        if machine.stack_pointer() != activation.stack_pointer {
            let (found, expected) = (machine.stack_pointer(), activation.stack_pointer);
            return Err(format!("`{name}` returns with the stack pointer at {found:#x}, not {expected:#x}"));
        }
        if token != u32::from(activation.call as u16) {
            return Err(format!("the return address of `{name}` has been overwritten"));
        }
        for &register in self.reserved.iter().chain(preserved).rev() {
            if self.promised.pop() != Some(*machine.register(register)) {
                let register = (machine.family.instruction_set().register_name)(register);
                return Err(format!("`{name}` does not preserve {register}"));
            }
        }
        self.spare.push(std::mem::replace(&mut machine.virtuals, activation.callers_virtuals));
        let resumed = self.interruptions.leave(machine, self.activations.len());
        if resumed.is_some() {
            machine.events.push(Event::LEAVE);
            self.stack.leave();
        }
        self.position = resumed.unwrap_or(activation.call + 1);
        Ok(())
    }
}

impl<R: RegisterName> Execution for Interpreter<R> {
    fn advance(&mut self, inputs: &mut dyn Inputs, events: &mut Vec<Event>) -> Result<(), Stuck> {
        self.machine.replayed = inputs.hardware_read();
        let mut silence = Silence::default();
        while silence.goes_on(&self.machine) {
            let stepped = self.step(inputs).or_else(|reason| self.stack.check(&self.machine).and(Err(reason)));
            stepped.map_err(|reason| Stuck { place: self.place(), reason })?;
            if !self.machine.events.is_empty() {
                self.stack.check(&self.machine).map_err(|reason| Stuck { place: self.place(), reason })?;
                events.append(&mut self.machine.events);
                return Ok(());
            }
        }
        Err(Stuck { place: self.place(), reason: running::SILENT.into() })
    }

    fn interrupt(&mut self, vector: u8) -> Result<(), Stuck> {
        self.stack.enter(&self.machine);
        let entered = self.interruptions.enter(vector, &mut self.machine, self.activations.len(), self.position);
        entered.and_then(|handler| self.call(Some(handler))).map_err(|reason| Stuck { place: self.place(), reason })
    }

    fn place(&self) -> Place {
        self.places[self.previous]
    }
}

/// Lays functions out as steps.
struct Layout<'a, R> {
    addresses: &'a Addresses,
    fragments: Fragments,
    steps: Vec<Step<R>>,
    places: Vec<Place>,
    /// The `Goto` steps of the current function, with the blocks that they go to.
    gotos: Vec<(usize, BlockId)>,
}

impl<R: RegisterName> Layout<'_, R> {
    /// Returns the position of its entry.
    fn function<F: FrameStatement<R>>(&mut self, function: &Function<R, F>) -> usize {
        let mut starts: SecondaryMap<BlockId, usize> = SecondaryMap::new();
        for (id, block) in function.blocks.iter() {
            starts[id] = self.steps.len();
            for statement in &block.statements {
                let step = match &statement.action {
                    Action::Execute(instruction, watch) => Step::Execute(self.resolve(instruction), *watch),
                    Action::Call(call) if let Some(fragment) = call.callee.and_then(|id| self.fragments.get(&id)) => {
                        self.steps.push(Step::Goto(self.steps.len() + 1));
                        self.places.push(statement.place);
                        Step::Assembly(fragment.clone())
                    }
                    Action::Call(call) => Step::Call(call.callee),
                    Action::Mark(mark) => Step::Mark(*mark),
                    Action::Frame(frame) if frame.restores() => Step::Restore,
                    Action::Frame(_) => continue,
                };
                self.steps.push(step);
                self.places.push(statement.place);
            }
            self.terminator(&block.terminator);
            self.places.resize(self.steps.len(), block.place);
        }
        for (position, block) in self.gotos.drain(..) {
            self.steps[position] = Step::Goto(starts[block]);
        }
        starts[function.entry]
    }

    fn terminator(&mut self, terminator: &Terminator<R>) {
        let position = self.steps.len();
        match terminator {
            Terminator::Goto(edge) => _ = self.edge(edge),
            Terminator::Branch { test, watch, taken, otherwise, .. } => {
                self.steps.push(Step::Stop);
                self.edge(otherwise);
                self.steps[position] = Step::Test(self.resolve(test), *watch, self.edge(taken));
            }
            Terminator::Table { entries, otherwise } => {
                self.steps.push(Step::Stop);
                self.edge(otherwise);
                self.steps[position] = Step::Table(entries.iter().map(|edge| self.edge(edge)).collect());
            }
            Terminator::Return => self.steps.push(Step::Return),
            Terminator::Stop => self.steps.push(Step::Stop),
        }
    }

    /// Returns the position at which the edge starts.
    fn edge(&mut self, edge: &Edge) -> usize {
        let start = self.steps.len();
        self.steps.extend(edge.marks.iter().copied().map(Step::Mark));
        self.gotos.push((self.steps.len(), edge.target));
        self.steps.push(Step::Goto(start));
        start
    }

    fn resolve(&self, instruction: &Instruction<R>) -> Instruction<R, u32> {
        instruction.map(|register| register, |constant| running::resolve(constant, self.addresses))
    }
}
