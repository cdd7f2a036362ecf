//! The user's assembly. Only the image knows its branches, so it may take any of them.

use takt_semantics::data::FunctionId;
use takt_semantics::foreign::Statement;

use super::states::{Arrival, Arrivals, Path, RETURNED};
use super::{Cause, Engine, Halt};
use crate::bound::domain::Values;

impl Engine<'_> {
    /// `id` is the function that models the statement.
    pub(super) fn run_assembly(
        &mut self,
        id: FunctionId,
        statement: &Statement,
        mut path: Path,
    ) -> Result<Vec<Arrival>, Halt> {
        if self.model.calls_back(statement) {
            return self.abandon(id, Cause::Callback(id), path);
        }
        self.objects_of(id, true).into_iter().for_each(|index| path.memory.forget(index));
        let Some((origins, branch)) = self.clock.branches_in_assembly(&path.timers, path.allocated) else {
            return self.abandon(id, Cause::Tangle(id), path);
        };
        self.work += 8 * origins.len().pow(2) as u64;
        if !branch.is_empty() {
            self.outcome.has_forked = true;
            let (any, is_unbounded) = self.clock.up_to(&origins, &branch, None);
            let fact = self.facts.assembly(statement.place).filter(|_| is_unbounded);
            let stated = fact.map(|(fact, most)| {
                self.outcome.facts.insert(fact);
                self.clock.with_turns(&origins, &branch, most)
            });
            if is_unbounded && stated.is_none() {
                self.give_up(Cause::Assembly(id))?;
            }
            path.timers = self.clock.then(&path.timers, &origins, &stated.unwrap_or(any));
        }
        let plan = &self.model.plans[id];
        let values = vec![Values::Any; if plan.returns_values { plan.sliced.results.len() } else { 0 }];
        let mut ends = Arrivals::default();
        for &handler in statement.onward() {
            self.outcome.has_forked = true;
            for end in self.call(handler, Arrival { position: 0, values: Vec::new(), path: path.clone() })? {
                ends.add(end, self.mode.width, plan, &mut self.work);
            }
        }
        ends.add(Arrival { position: RETURNED, values, path }, self.mode.width, plan, &mut self.work);
        Ok(ends.0)
    }
}
