//! A table whose ids stay valid when other entries are removed.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;

/// The well-formedness of a program with fewer blocks is checked sooner than another thread wakes.
pub const BLOCKS_WORTH_SHARING: usize = 300;

/// Ids are never reused, so one id names the same thing until the table is made anew.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<K: EntityRef, V>(PrimaryMap<K, Option<V>>);

impl<K: EntityRef, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(PrimaryMap::new())
    }
}

impl<K: EntityRef, V> Table<K, V> {
    /// An empty table in which `insert` takes any id below `bound`.
    pub fn with_bound(bound: usize) -> Self {
        Self((0..bound).map(|_| None).collect())
    }

    pub fn push(&mut self, value: V) -> K {
        self.0.push(Some(value))
    }

    /// An id with no entry yet; `insert` supplies it.
    pub fn reserve(&mut self) -> K {
        self.0.push(None)
    }

    pub fn insert(&mut self, id: K, value: V) {
        self.0[id] = Some(value);
    }

    pub fn remove(&mut self, id: K) -> Option<V> {
        self.0[id].take()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(K, &V) -> bool) {
        for (id, entry) in self.0.iter_mut() {
            entry.take_if(|value| !keep(id, value));
        }
    }

    pub fn get(&self, id: K) -> Option<&V> {
        self.0.get(id)?.as_ref()
    }

    pub fn contains(&self, id: K) -> bool {
        self.get(id).is_some()
    }

    /// One more than the largest index ever issued.
    pub fn bound(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.0.iter().filter_map(|(id, entry)| Some((id, entry.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (K, &mut V)> {
        self.0.iter_mut().filter_map(|(id, entry)| Some((id, entry.as_mut()?)))
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.values().flatten()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.values_mut().flatten()
    }

    /// Checks the entries, side by side if that is worth waking a thread, and gives the objection to the first that fails.
    pub fn check_each<E: Send>(&self, shares: bool, check: impl Fn(K, &V) -> Result<(), E> + Sync) -> Result<(), E>
    where
        K: Send,
        V: Sync,
    {
        let entries: Vec<(K, &V)> = self.iter().collect();
        let together = if shares { 1 } else { entries.len().max(1) };
        let entries = entries.into_par_iter().with_min_len(together).with_max_len(together);
        entries.find_map_first(|(id, entry)| check(id, entry).err()).map_or(Ok(()), Err)
    }

    /// A table with the same ids.
    pub fn map<W>(&self, mut convert: impl FnMut(K, &V) -> W) -> Table<K, W> {
        Table(self.0.iter().map(|(id, entry)| entry.as_ref().map(|value| convert(id, value))).collect())
    }
}

impl<K: EntityRef, V> Index<K> for Table<K, V> {
    type Output = V;

    #[track_caller]
    fn index(&self, id: K) -> &V {
        self.0[id].as_ref().expect("the entry was removed")
    }
}

impl<K: EntityRef, V> IndexMut<K> for Table<K, V> {
    #[track_caller]
    fn index_mut(&mut self, id: K) -> &mut V {
        self.0[id].as_mut().expect("the entry was removed")
    }
}
