//! One pair of states that describes every arrival at a point.
//!
//! A state stands for all that its unknowns can be. The summary's own unknowns occur only as whole values, so an arrival
//! is described if it agrees with every other value, and gives each of those unknowns one value that fits.

use rustc_hash::FxHashSet;

use super::store::{Key, Store};
use crate::symbolic::{Samples, TermId, Terms};

/// Before and after the pass.
pub type Stores = [Store; 2];

pub struct Summary {
    pub stores: Stores,
    /// The unknowns that were made here.
    own: FxHashSet<TermId>,
}

impl Summary {
    pub fn new(terms: &Terms, mut stores: Stores) -> Self {
        unify(terms, &mut stores);
        Self { stores, own: FxHashSet::default() }
    }

    /// Makes it describe the arrival too, and says whether it had to change.
    pub fn widen(&mut self, terms: &Terms, mut arrival: Stores) -> Result<bool, String> {
        unify(terms, &mut arrival);
        let mut changed = false;
        // Each value, the arrival's in its place, and the bits that the place has.
        let mut cells: Vec<(&mut TermId, TermId, u16)> = Vec::new();
        for (old, new) in self.stores.iter_mut().zip(&arrival) {
            if (old.stack.len(), old.saved.len()) != (new.stack.len(), new.saved.len()) {
                return Err("two paths meet with different stacks".into());
            }
            old.values.retain(|key| {
                let is_known = new.values.get(key).is_some();
                changed |= !is_known;
                is_known
            });
            cells.extend(
                old.values.iter_mut().filter_map(|(key, value)| Some((value, new.values.get(key)?, key.mask()))),
            );
            let stacks = old.stack.iter_mut().chain(&mut old.saved).flatten();
            cells.extend(stacks.zip(new.stack.iter().chain(&new.saved).flatten()).map(|(old, &new)| (old, new, 0xFF)));
        }
        cells.sort_unstable_by_key(|(old, new, _)| (**old, *new));
        for same_old in cells.chunk_by_mut(|left, right| left.0 == right.0) {
            let (old, is_one_value) = (*same_old[0].0, same_old[0].1 == same_old[same_old.len() - 1].1);
            for class in same_old.chunk_by_mut(|left, right| left.1 == right.1) {
                let new = class[0].1;
                let is_described = match self.own.contains(&old) {
                    true => is_one_value && terms.possible(new) & !terms.possible(old) == 0,
                    false => terms.are_plainly_equal(old, new),
                };
                if !is_described {
                    let bits =
                        terms.possible(old) | terms.possible(new) | class.iter().fold(0xFFFF, |all, cell| all & cell.2);
                    let unknown =
                        terms.variable([1, 0xFF].into_iter().find(|mask| bits & !mask == 0).unwrap_or(0xFFFF));
                    self.own.insert(unknown);
                    class.iter_mut().for_each(|(value, ..)| **value = unknown);
                    changed = true;
                }
            }
        }
        Ok(changed)
    }
}

/// Where the second side holds a value that the first does not, gives all that provably equal it one spelling.
fn unify(terms: &Terms, stores: &mut Stores) {
    let mut known: Vec<TermId> = stores[0].values.iter().map(|(_, value)| value).collect();
    known.sort_unstable();
    known.dedup();
    let is_stranger = |&(_, value): &(Key, TermId)| known.binary_search(&value).is_err();
    let strangers: Vec<(Key, TermId)> = stores[1].values.iter().filter(is_stranger).collect();
    if strangers.is_empty() {
        return;
    }
    let mut sampled: Vec<(Samples, TermId)> = known.into_iter().map(|value| (terms.samples(value), value)).collect();
    sampled.sort_unstable();
    for (_, stranger) in strangers {
        let samples = terms.samples(stranger);
        let alike = sampled[sampled.partition_point(|it| it.0 < samples)..].iter().take_while(|it| it.0 == samples);
        let equal: Vec<TermId> = alike.map(|it| it.1).filter(|&value| terms.are_equal(value, stranger)).collect();
        let Some(&chosen) = equal.first() else { continue };
        let values = stores.iter_mut().flat_map(|store| store.values.iter_mut());
        values.filter(|(_, value)| **value == stranger || equal.contains(value)).for_each(|(_, value)| *value = chosen);
    }
}
