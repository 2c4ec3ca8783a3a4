//! A set that only grows.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{Key, Lattice, shape};

/// A set that only grows. It reads as a [`BTreeSet`].
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent, bound = "T: Key")]
pub struct Set<T>(BTreeSet<T>);

impl<T: Key> Set<T> {
    /// The set with one member.
    pub fn of(member: T) -> Self {
        Self::from([member])
    }
}

impl<T: Key> Lattice for Set<T> {
    fn name() -> String {
        format!("set<{}>", shape::<T>())
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let new: Self = other.0.difference(&self.0).cloned().collect();
        self.0.extend(new.iter().cloned());
        (!new.is_empty()).then_some(new)
    }

    fn covers(&self, other: &Self) -> bool {
        self.is_superset(other)
    }

    fn bottom() -> Option<Self> {
        Some(Self::default())
    }

    fn size(&self) -> usize {
        self.len()
    }

    fn for_each_piece(&self, visit: &mut dyn FnMut(&Self)) {
        if self.is_empty() {
            visit(self);
        }
        self.iter().for_each(|member| visit(&Self::of(member.clone())));
    }
}

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T> Deref for Set<T> {
    type Target = BTreeSet<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: Key, const N: usize> From<[T; N]> for Set<T> {
    fn from(members: [T; N]) -> Self {
        Self(members.into())
    }
}

impl<T: Key> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}

impl<T> IntoIterator for Set<T> {
    type Item = T;
    type IntoIter = std::collections::btree_set::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Set<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
