//! Which functions can run in the middle of which.
//!
//! A *context* is the main program or a handler, with all that it may call. Context 0 is the main program, and the
//! handlers follow in the order of the roots.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::data::FunctionId;
use crate::roots::Roots;

#[derive(Clone, Debug, Default)]
pub struct Contexts {
    /// The contexts that may run each function. Sorted.
    runners: SecondaryMap<FunctionId, SmallVec<[usize; 2]>>,
    /// For each context, those that may start while it runs.
    interrupters: Vec<Vec<usize>>,
    banks: Vec<u8>,
}

impl Contexts {
    pub fn of<Callees: IntoIterator<Item = FunctionId>>(
        entry: FunctionId,
        roots: &Roots,
        callees: impl Fn(FunctionId) -> Callees,
    ) -> Self {
        let mut contexts = Self::default();
        let of_main: Vec<FunctionId> = roots.kept_functions().chain([entry]).collect();
        let starts = [of_main].into_iter().chain(roots.handler_functions().map(|id| vec![id]));
        for (context, mut pending) in starts.enumerate().filter(|_| !roots.handlers.is_empty()) {
            while let Some(id) = pending.pop() {
                if contexts.runners[id].last() != Some(&context) {
                    contexts.runners[id].push(context);
                    pending.extend(callees(id));
                }
            }
        }
        let mut numbers: SecondaryMap<FunctionId, Option<usize>> = SecondaryMap::new();
        (1..).zip(roots.handler_functions()).for_each(|(context, id)| numbers[id] = Some(context));
        contexts.interrupters.push((1..=roots.handlers.len()).collect());
        contexts.banks.push(0);
        for handler in &roots.handlers {
            let mut listed: Vec<usize> = handler.interrupted_by.iter().filter_map(|&id| numbers[id]).collect();
            listed.sort_unstable();
            contexts.interrupters.push(listed);
            contexts.banks.push(handler.bank);
        }
        contexts
    }

    /// Empty in a program without handlers.
    pub fn runners(&self, id: FunctionId) -> &[usize] {
        &self.runners[id]
    }

    pub fn functions(&self, context: usize) -> impl Iterator<Item = FunctionId> {
        self.runners.iter().filter(move |(_, runners)| runners.contains(&context)).map(|(id, _)| id)
    }

    /// The contexts that this one may start in the middle of.
    pub fn victims(&self, context: usize) -> impl Iterator<Item = usize> {
        (0..self.interrupters.len()).filter(move |&victim| self.interrupters[victim].contains(&context))
    }

    pub fn is_interruptible(&self, context: usize) -> bool {
        !self.interrupters[context].is_empty()
    }

    /// Whether an interrupt can lead to `inner` while `outer` is active.
    pub fn may_interrupt(&self, inner: FunctionId, outer: FunctionId) -> bool {
        let mut interrupters = self.runners[outer].iter().flat_map(|&context| &self.interrupters[context]);
        interrupters.any(|context| self.runners[inner].contains(context))
    }

    /// Whether an interrupt can enter the function a second time.
    pub fn is_shared(&self, id: FunctionId) -> bool {
        self.may_interrupt(id, id)
    }

    /// Whether `context` can enter the function while it is active.
    pub fn reenters(&self, context: usize, id: FunctionId) -> bool {
        let runners = &self.runners[id];
        runners.contains(&context) && runners.iter().any(|&victim| self.interrupters[victim].contains(&context))
    }

    /// The 8051's register bank in a context.
    pub fn bank(&self, context: usize) -> u8 {
        self.banks[context]
    }

    /// The bank in which a function runs, if it is always the same.
    pub fn bank_of(&self, id: FunctionId) -> Option<u8> {
        let mut banks = self.runners[id].iter().map(|&context| self.banks[context]);
        let first = banks.next().unwrap_or(0);
        banks.all(|bank| bank == first).then_some(first)
    }
}
