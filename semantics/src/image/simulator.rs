//! The cycle-exact simulator, for both families.

use super::bus::Bus;
use super::calls::{self, Call};
use super::controller::Controller;
use super::fast::Translation;
use super::random::RandomPoints;
use super::stack::Stacks;
use super::{Activation, Code, Image, Overhead, Unmodelled};
use crate::chip::Chip;
use crate::data::{Location, Space};
use crate::foreign;
use crate::isa::timing::Slack;
use crate::isa::{Effect, Flow, Machine, Opcode, Watch, avr, mcs51};
use crate::peripherals::Peripherals;
use crate::running::{self, FILL, Silence};
use crate::source::Place;
use crate::trace::{Access, Event, Execution, Inputs, Stuck};

/// `step` and `advance` sleep for no more cycles than this at a time.
const LONGEST_NAP: u64 = 1 << 20;

pub struct Simulator<'a> {
    /// With a certificate, `step` leaves the marks and the watched accesses in its `events`.
    pub machine: Machine,
    /// Of the next instruction, in bytes.
    pub address: u32,
    /// Since reset, with handlers and overhead.
    pub cycles: u64,
    /// How far the chip's own time may be from that.
    pub slack: Slack,
    /// What the program has written to the console, and sent from its UARTs.
    pub output: Vec<u8>,
    pub(super) code: Code<'a>,
    image: Option<&'a Image>,
    pub(super) chip: Chip,
    /// Made by the first `run`.
    pub(super) translation: Option<Translation>,
    pub(super) stacks: Stacks,
    pub(super) peripherals: Peripherals,
    pub(super) controller: Controller,
    pub(super) random: Option<RandomPoints>,
    pub(super) activations: Vec<Activation>,
    pub(super) calls: Vec<Call>,
    pub(super) unmodelled: Vec<Unmodelled>,
    pub(super) overhead: Overhead,
    pub(super) is_asleep: bool,
    /// Until this cycle, there is nothing to do but run instructions.
    pub(super) deadline: u64,
    /// The part of `cycles` that is not the current activation's own.
    pub(super) foreign_cycles: u64,
    /// Of the latest instruction.
    previous: u32,
    pub(super) cycles_at_last_mark: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// At the certificate's stop address, or with no certificate, at any jump to itself that no interrupt can leave.
    Stop,
    /// At another such jump, as in `for (;;) {}`. Only that loop's marks can follow. Or in a sleep that
    /// nothing can end.
    Spin,
    CycleLimit,
}

impl<'a> Simulator<'a> {
    /// For any compiler's image. It gives no events, and every write to the console is output.
    pub fn new(chip: &Chip, flash: &[u8]) -> Self {
        Self::at_reset(chip, flash, None)
    }

    pub fn certified(chip: &Chip, image: &'a Image) -> Self {
        Self::at_reset(chip, &image.flash, Some(image))
    }

    fn at_reset(chip: &Chip, flash: &[u8], image: Option<&'a Image>) -> Self {
        let flash = &flash[..flash.len().min(chip.flash_bytes as usize)];
        let code = Code::new(chip, flash, image.map(|image| &image.certificate));
        let mut machine = Machine::new(chip, FILL);
        machine.code[..flash.len()].copy_from_slice(flash);
        running::pass(&mut machine, code.arriving(chip.code_start));
        let mut peripherals = Peripherals::new(chip);
        let eeprom = image.and_then(|image| image.programmed.get(&Space::Eeprom));
        peripherals.eeprom().iter_mut().zip(eeprom.into_iter().flatten()).for_each(|(cell, &byte)| *cell = byte);
        let stacks = Stacks::new(chip, &machine, image);
        if !chip.features.resets_sp {
            machine.set_stack_pointer(0);
        }
        Self {
            stacks,
            machine,
            address: chip.code_start,
            cycles: 0,
            slack: Slack::NONE,
            output: Vec::new(),
            code,
            image,
            chip: chip.clone(),
            peripherals,
            controller: Controller::new(chip),
            translation: None,
            random: None,
            activations: Vec::new(),
            calls: Vec::new(),
            unmodelled: Vec::new(),
            overhead: Overhead::default(),
            is_asleep: false,
            deadline: 0,
            foreign_cycles: 0,
            previous: 0,
            cycles_at_last_mark: 0,
        }
    }

    /// For another compiler's AVR image: its objects end at this address, and the stack must not run into them.
    pub fn guarding_data(mut self, end: u32) -> Self {
        self.stacks.guard(end);
        self
    }

    /// Replaces bytes of flash. Panics if the chip does not have them.
    pub fn load(&mut self, address: u32, bytes: &[u8]) {
        self.machine.code[address as usize..][..bytes.len()].copy_from_slice(bytes);
        self.code.patch(address as usize, bytes);
        self.translation = None;
    }

    /// Runs to a jump to itself that no interrupt can leave, or until `cycles` reaches the limit. It drops the events,
    /// and does not keep `cycles_at_last_mark`.
    pub fn run(&mut self, cycle_limit: u64) -> Result<Ending, Stuck> {
        loop {
            self.machine.events.clear();
            if let Some(ending) = self.ending() {
                return Ok(ending);
            }
            if self.cycles >= cycle_limit {
                return Ok(Ending::CycleLimit);
            }
            self.step_until(cycle_limit)?;
            self.hasten(cycle_limit);
        }
    }

    /// Runs one instruction, even a jump to itself, or else enters a handler, stalls, or sleeps for a while.
    pub fn step(&mut self) -> Result<(), Stuck> {
        self.step_until(self.cycles + LONGEST_NAP)
    }

    /// A step in which a sleep goes no further than a cycle count.
    pub fn step_until(&mut self, limit: u64) -> Result<(), Stuck> {
        self.execute(limit).map_err(|reason| self.stuck(&reason))
    }

    /// `Stop` or `Spin`, if the next instruction is a jump to itself that no interrupt can leave.
    #[inline]
    pub fn ending(&self) -> Option<Ending> {
        match self.image {
            _ if self.is_asleep => (!self.may_be_interrupted()).then_some(Ending::Spin),
            _ if !self.code.fetch(self.address).ok()?.spins => None,
            Some(image) if image.certificate.stop_address == self.address => Some(Ending::Stop),
            _ if self.may_be_interrupted() => None,
            Some(_) => Some(Ending::Spin),
            None => Some(Ending::Stop),
        }
    }

    /// What `main` returned, once the run has stopped.
    pub fn exit_value(&mut self) -> i16 {
        running::exit_value(&mut self.machine)
    }

    /// The most bytes that the hardware stack has held.
    pub fn stack_bytes(&self) -> u32 {
        self.stacks.deepest().0
    }

    /// The most bytes that the 8051's stack in external RAM has held.
    pub fn external_stack_bytes(&self) -> u32 {
        self.stacks.deepest().1
    }

    /// The cycles of the current activation's own instructions; outside any handler, those of the main program.
    pub fn own_cycles(&self) -> u64 {
        self.cycles - self.foreign_cycles
    }

    /// The calls that have not returned, the innermost last.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    pub fn overhead(&self) -> Overhead {
        self.overhead
    }

    /// `own_cycles` at the current activation's latest mark: what a `costs::Walker` predicts from its labels so far.
    pub fn cycles_at_last_mark(&self) -> u64 {
        self.cycles_at_last_mark
    }

    #[inline]
    fn execute(&mut self, limit: u64) -> Result<(), String> {
        if self.cycles >= self.deadline && self.attend(limit)? {
            return Ok(());
        }
        let (code, machine) = (&self.code, &mut self.machine);
        self.previous = self.address;
        let slot = code.fetch(self.address)?;
        let (opcode, seen) = (slot.instruction.opcode, machine.events.len());
        if let Some(registers) = self.image.and_then(|image| image.addresses.foreign.undeclared_at(self.address)) {
            foreign::show_undeclared(machine, registers);
        }
        machine.watch = slot.notes.map_or(Watch::WRITES, |notes| notes.watch);
        machine.next_address = slot.next;
        let is_reti = matches!(opcode, Opcode::Avr(avr::Opcode::Reti) | Opcode::Mcs51(mcs51::Opcode::Reti));
        let was_open = is_reti && self.controller.is_open(machine);
        let (peripherals, controller) = (&mut self.peripherals, &mut self.controller);
        let mut bus = Bus { machine, peripherals, controller, slot, start: self.cycles, touched: None };
        let flow = Flow::of(slot.instruction.run(&mut bus), opcode.family());
        let touched = bus.touched;
        if machine.events.len() > seen {
            for event in &machine.events[seen..] {
                if let Event::Write(Access { location, value, .. }) = *event
                    && location == Some(self.chip.console)
                {
                    self.output.push(value);
                }
            }
            if slot.notes.is_none() {
                machine.events.truncate(seen);
            }
        }
        self.cycles += slot.cycles(flow);
        self.slack += slot.slack(flow);
        let (mut leaving, mut ends_call) = (slot.leaving(flow), false);
        self.address = match flow {
            Flow::Next => slot.next,
            Flow::Skip => slot.after_next,
            Flow::Jump(target) => code.wrap(target),
            Flow::Call(target) => {
                let stack_pointer = machine.stack_pointer();
                machine.push_return_address(code.pointer(slot.next));
                // A call of the next instruction only makes room on the stack.
                if target != slot.next {
                    calls::enter(
                        &mut self.calls,
                        Call { address: self.address, return_address: slot.next, stack_pointer },
                    );
                }
                code.wrap(target)
            }
            Flow::Return => {
                let address = code.address(machine.pop_return_address());
                ends_call =
                    self.calls.last().is_some_and(|call| !call.is_interrupt() && call.return_address == address);
                calls::leave(&mut self.calls, address);
                leaving = code.returning(address);
                address
            }
        };
        if slot.moves_stack {
            self.stacks.observe(machine, Some(&slot.instruction))?;
        } else if slot.effect == Effect::Store {
            self.stacks.observe_external(machine, false)?;
        }
        let arriving = code.arriving(self.address);
        if is_reti {
            self.controller.release(machine, was_open);
        }
        self.follow_up(opcode, touched);
        // The interrupted code has passed its marks already. A handler goes on after a `reti` that it has called.
        let resumes = flow == Flow::Return && self.leave(is_reti && !ends_call);
        let machine = &mut self.machine;
        if !resumes && (!leaving.is_empty() || !arriving.is_empty()) {
            running::pass(machine, leaving);
            running::pass(machine, arriving);
            self.cycles_at_last_mark = self.cycles - self.foreign_cycles;
            self.stacks.observe_external(machine, true)?;
        }
        running::check_memory(machine)
    }

    /// What an instruction has done outside the machine.
    #[inline]
    fn follow_up(&mut self, opcode: Opcode, touched: Option<Location>) {
        match opcode {
            Opcode::Avr(avr::Opcode::Sei) => self.controller.held = 1,
            Opcode::Avr(avr::Opcode::Wdr) => {
                self.peripherals.feed_watchdog(self.cycles);
                self.deadline = 0;
            }
            Opcode::Avr(avr::Opcode::Sleep) => self.try_to_sleep(),
            _ => {}
        }
        if let Some(register) = touched {
            if !self.peripherals.models(register) && self.unmodelled.iter().all(|own| own.register != register) {
                self.unmodelled.push(Unmodelled { register, address: self.previous });
            }
            if self.peripherals.starts_sleep(register) {
                self.try_to_sleep();
            }
            self.output.append(self.peripherals.sent());
            self.deadline = self.deadline.min(self.peripherals.next_attention());
        }
        if self.controller.held > 0 {
            self.deadline = 0;
        }
    }

    #[cold]
    fn stuck(&self, reason: &str) -> Stuck {
        let function = self.image.and_then(|image| image.certificate.function_at(self.previous));
        let within = function.map(|function| format!(" in `{}`", function.name)).unwrap_or_default();
        Stuck { place: self.place(), reason: format!("{reason}, at {:#06x}{within}", self.previous) }
    }
}

impl Execution for Simulator<'_> {
    fn advance(&mut self, _: &mut dyn Inputs, events: &mut Vec<Event>) -> Result<(), Stuck> {
        let stop_address = self.image.map(|image| image.certificate.stop_address);
        let mut silence = Silence::default();
        while silence.goes_on(&self.machine) {
            if !self.machine.events.is_empty() {
                events.append(&mut self.machine.events);
                return Ok(());
            }
            if stop_address.is_none_or(|stop| stop == self.address) && self.ending() == Some(Ending::Stop) {
                events.push(Event::Exit(self.exit_value()));
                return Ok(());
            }
            self.execute(self.cycles + LONGEST_NAP).map_err(|reason| self.stuck(&reason))?;
        }
        Err(self.stuck(running::SILENT))
    }

    fn place(&self) -> Place {
        let notes = self.code.fetch(self.previous).ok().and_then(|slot| slot.notes);
        notes.map_or_else(Place::default, |notes| notes.place)
    }
}
