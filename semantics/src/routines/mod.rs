//! The routines of an image, from its decoded bytes: what each takes of the stacks, and where interrupts are off.
//!
//! A routine is all that runs from the target of a call up to its return, tail calls included. It is followed once for
//! each state of the interrupt flag in which it is called. Every branch is taken both ways, unless that flag decides it.

mod follow;
mod tracker;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::chip::Chip;
use crate::image::{Code, Image};
use crate::isa::{Physical, RegisterSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoutineId(u32);
entity_impl!(RoutineId, "routine");

/// Bytes of the hardware stack, and of the 8051's stack in external RAM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    pub internal: u32,
    pub external: u32,
}

impl Depth {
    /// As a number of bytes: no bound.
    pub const UNBOUNDED: u32 = u32::MAX;

    fn zip(self, other: Self, combine: fn(u32, u32) -> u32) -> Self {
        Self { internal: combine(self.internal, other.internal), external: combine(self.external, other.external) }
    }

    pub fn max(self, other: Self) -> Self {
        self.zip(other, u32::max)
    }

    pub fn min(self, other: Self) -> Self {
        self.zip(other, u32::min)
    }

    pub fn is_bounded(self) -> bool {
        self.internal != Self::UNBOUNDED && self.external != Self::UNBOUNDED
    }
}

impl Add for Depth {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u32::saturating_add)
    }
}

/// Whether an interrupt can be taken before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gate {
    Closed,
    /// The instruction before has turned interrupts on, so this one runs first.
    Opening,
    Open,
}

/// The address of an instruction, and the gate before it.
pub type Point = (u32, Gate);

/// One way in which an instruction can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// `None` for a return, or for a call that does not return.
    pub to: Option<Point>,
    /// Of the instruction itself.
    pub cycles: u32,
    /// The callee, and what the stacks hold at its first instruction.
    pub call: Option<(RoutineId, Depth)>,
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub entry: Point,
    pub steps: BTreeMap<Point, SmallVec<[Step; 2]>>,
    /// The most that it takes itself, beyond its return address.
    pub own: Depth,
    /// The same with all that it may call.
    pub deepest: Depth,
    /// An instruction after which a stack pointer is not known. `own` takes it to be unchanged.
    pub irregular: Option<(u32, Depth)>,
    /// Whether it calls a routine that is active.
    pub closes_cycle: bool,
    /// The gates after its returns.
    exits: SmallVec<[Gate; 2]>,
    /// The registers that it or a callee may leave changed, and whether one may save the interrupt flag in an object.
    written: RegisterSet,
    stores: bool,
}

impl Routine {
    pub fn calls(&self) -> impl Iterator<Item = (u32, RoutineId, Depth)> {
        let calls =
            self.steps.iter().flat_map(|(&(address, _), steps)| steps.iter().map(move |step| (address, step.call)));
        calls.filter_map(|(address, call)| call.map(|(callee, held)| (address, callee, held)))
    }

    pub fn contains(&self, address: u32) -> bool {
        self.steps.range((address, Gate::Closed)..=(address, Gate::Open)).next().is_some()
    }
}

pub struct Routines {
    pub all: PrimaryMap<RoutineId, Routine>,
    pub reset: RoutineId,
    /// From the slot of each vector that has a handler.
    pub handlers: Vec<(u8, RoutineId)>,
    /// What start-up puts in the hardware stack pointer, if anything.
    pub base: Option<u16>,
}

impl Routines {
    /// Compiled code keeps `zero` at zero. With no handlers the gate is taken to stay closed.
    pub fn of(image: &Image, chip: &Chip, zero: Option<Physical>) -> Self {
        let code = Code::new(chip, &image.flash, Some(&image.certificate));
        let mut routines = follow::all(image, chip, &code, zero);
        routines.add_callees();
        routines
    }

    /// A depth that still grows after the rounds that any path without a cycle needs does so for ever.
    fn add_callees(&mut self) {
        let calls: Vec<(RoutineId, RoutineId, Depth)> = self
            .all
            .iter()
            .rev()
            .flat_map(|(id, routine)| routine.calls().map(move |(_, callee, held)| (id, callee, held)))
            .collect();
        // Such a path enters each routine once, and needs a further round only for a call against the order.
        let against = calls.iter().filter(|(caller, callee, _)| callee <= caller);
        let rounds = against.map(|&(_, callee, _)| callee).collect::<BTreeSet<RoutineId>>().len();
        for routine in self.all.values_mut() {
            routine.deepest = routine.own.max(routine.irregular.map(|(_, unknown)| unknown).unwrap_or_default());
        }
        for round in 0.. {
            let mut has_grown = false;
            for &(caller, callee, held) in &calls {
                let (old, is_late) = (self.all[caller].deepest, round > rounds);
                let new = old.max(held + self.all[callee].deepest);
                has_grown |= new != old;
                let unbounded = |old: u32, new: u32| if new == old { old } else { Depth::UNBOUNDED };
                self.all[caller].deepest = if is_late { old.zip(new, unbounded) } else { new };
            }
            if !has_grown {
                return;
            }
        }
    }
}
