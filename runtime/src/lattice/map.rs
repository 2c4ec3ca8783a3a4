//! A lattice per key, in one value.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{Invalid, Key, Lattice, shape, signature};

/// A lattice per key. It reads as a [`BTreeMap`]. A contradiction at one key leaves the others be.
///
/// A map is one value. For many keys that operators work on one by one, use a
/// [`Table`](crate::Table).
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent, bound = "K: Key, L: Lattice")]
pub struct Map<K, L>(BTreeMap<K, L>);

impl<K: Key, L: Lattice> Map<K, L> {
    /// The map with one key.
    pub fn of(key: K, value: L) -> Self {
        Self([(key, value)].into())
    }

    fn merge_at(&mut self, key: &K, value: &L) -> Option<L> {
        if let Some(held) = self.0.get_mut(key) {
            return held.merge(value);
        }
        self.0.insert(key.clone(), value.clone());
        Some(value.clone())
    }
}

impl<K: Key, L: Lattice> Lattice for Map<K, L> {
    fn name() -> String {
        format!("map<{}, {}>", shape::<K>(), signature::<L>())
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let new: BTreeMap<K, L> = other
            .iter()
            .filter_map(|(key, value)| self.merge_at(key, value).map(|new| (key.clone(), new)))
            .collect();
        (!new.is_empty()).then_some(Self(new))
    }

    fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(key, value)| self.get(key).is_some_and(|held| held.covers(value)))
    }

    fn is_contradiction(&self) -> bool {
        self.values().any(L::is_contradiction)
    }

    fn admit(&mut self) -> Result<(), Invalid> {
        self.0.values_mut().try_for_each(L::admit)
    }

    fn bottom() -> Option<Self> {
        Some(Self::default())
    }

    fn size(&self) -> usize {
        // One value stands for all, so that asking does not cost a walk over the map.
        self.len() * self.values().next().map_or(0, |value| value.size().max(1))
    }

    fn for_each_piece(&self, visit: &mut dyn FnMut(&Self)) {
        if self.is_empty() {
            visit(self);
        }
        for (key, value) in self.iter() {
            value.for_each_piece(&mut |piece| visit(&Self::of(key.clone(), piece.clone())));
        }
    }
}

impl<K, L> Default for Map<K, L> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K, L> Deref for Map<K, L> {
    type Target = BTreeMap<K, L>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Values with the same key are merged.
impl<K: Key, L: Lattice> FromIterator<(K, L)> for Map<K, L> {
    fn from_iter<I: IntoIterator<Item = (K, L)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (key, value) in entries {
            map.merge_at(&key, &value);
        }
        map
    }
}

impl<K: fmt::Debug, L: fmt::Debug> fmt::Debug for Map<K, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
