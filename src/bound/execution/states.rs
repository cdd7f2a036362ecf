//! The states that wait at blocks, and how they are merged.

use takt_semantics::data::FunctionId;
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Function, Value};

use crate::bound::domain::{Memory, Values};
use crate::bound::model::Plan;
use crate::bound::model::nesting::CycleId;
use crate::bound::timers::Timers;

/// The positions of a state that has returned, and of one that has ended the program.
pub const RETURNED: u32 = u32::MAX - 1;
pub const STOPPED: u32 = u32::MAX;

/// How many of the states at a block a newcomer is compared with.
const MAX_COMPARED: usize = 8;
/// The most states that wait at a block. Each may hold a copy of the memory.
const MAX_WAITING: usize = 2048;

/// All of a state but the values of its function.
#[derive(Clone, Default)]
pub struct Path {
    pub memory: Memory,
    pub timers: Timers,
    /// States of different cases are not merged.
    pub case: u32,
    /// The most bytes that variable-length arrays hold of the stack.
    pub allocated: u32,
}

#[derive(Clone)]
pub struct Arrival {
    /// In the order of the function's blocks.
    pub position: u32,
    /// The block's carried values, or the function's results.
    pub values: Vec<Values>,
    pub path: Path,
}

impl Arrival {
    pub fn is_same(&self, other: &Self) -> bool {
        self.values == other.values
            && self.path.allocated == other.path.allocated
            && self.path.memory.is_same(&other.path.memory)
    }

    /// Takes in the values and the memory of another state, and says whether that has changed anything.
    pub fn combine(
        &mut self,
        other: &Self,
        plan: &Plan,
        combine: impl Fn(&Values, &Values, Width) -> Values,
        work: &mut u64,
    ) -> bool {
        let mut is_changed = self.path.memory.combine(&other.path.memory, &combine, work);
        for (index, (own, theirs)) in self.values.iter_mut().zip(&other.values).enumerate() {
            if own != theirs {
                let combined = combine(own, theirs, width_at(plan, self.position, index));
                is_changed |= std::mem::replace(own, combined) != *own;
                *work += 3;
            }
        }
        *work += 2;
        is_changed
    }

    pub fn merge(&mut self, other: &Self, plan: &Plan, work: &mut u64) {
        self.combine(other, plan, Values::union, work);
        self.path.timers.add(&other.path.timers);
        self.path.allocated = self.path.allocated.max(other.path.allocated);
    }

    /// One state for all of these, which are at one block.
    pub fn merged(states: &[Self], plan: &Plan, work: &mut u64) -> Option<Self> {
        let (first, rest) = states.split_first()?;
        let mut all = first.clone();
        rest.iter().for_each(|state| all.merge(state, plan, work));
        Some(all)
    }
}

pub fn width_at(plan: &Plan, position: u32, index: usize) -> Width {
    match plan.nesting.order.get(position as usize) {
        Some(&block) => plan.sliced.widths[plan.blocks[block].carried[index]],
        None => plan.sliced.results[index],
    }
}

/// States by falling position, so that the next to run is the last.
#[derive(Default)]
pub struct Arrivals(pub Vec<Arrival>);

impl Arrivals {
    /// Adds a state. It is merged with an equal one, or with any of its case if the block has `width` of those.
    pub fn add(&mut self, arrival: Arrival, width: usize, plan: &Plan, work: &mut u64) {
        let end = self.0.partition_point(|other| other.position >= arrival.position);
        let start = self.0[..end].partition_point(|other| other.position > arrival.position);
        let is_full = width == 1 || end - start >= width;
        let mut recent = self.0[start..end].iter_mut().rev().take(MAX_COMPARED);
        let is_like = |other: &Arrival| other.path.case == arrival.path.case && (is_full || other.is_same(&arrival));
        match recent.find(|other| end - start >= MAX_WAITING || is_like(other)) {
            Some(other) => other.merge(&arrival, plan, work),
            None => {
                *work += 1 + (self.0.len() - end) as u64 / 8;
                self.0.insert(end, arrival);
            }
        }
    }
}

/// The states of one pass through a loop's body, or through a function.
pub struct Agenda {
    pub within: Option<CycleId>,
    pub pending: Arrivals,
    /// At the head of the loop again.
    pub returning: Arrivals,
    pub leaving: Arrivals,
}

/// One call of a function.
pub struct Activation<'a> {
    pub id: FunctionId,
    pub plan: &'a Plan,
    pub function: &'a Function,
    /// Those of the path that is being followed. Only the values that it has defined or carried mean anything.
    pub registers: Vec<Values>,
    /// What to put back in the registers for the other ways out of the branches on that path.
    pub undo: Vec<(Value, Values)>,
    /// Where its slots start in the memory.
    pub first_slot: usize,
    /// The loops whose bodies have run as often as a fact allows.
    pub spent: Vec<CycleId>,
}
