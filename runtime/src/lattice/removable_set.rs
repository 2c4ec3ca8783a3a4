//! A set with removal.

use serde::{Deserialize, Serialize};

use super::{Key, Lattice, Map, Max};

/// A set from which members can be removed. A removal undoes only the insertions that it has
/// seen, so an insertion wins over a concurrent removal.
///
/// Each writer must make its changes one after another, under a name of its own. A removed member
/// leaves a marker behind. Membership can fall, so compute with it in a view.
///
/// ```
/// # use propnet_runtime::lattice::{Lattice, RemovableSet};
/// let mut here = RemovableSet::default();
/// let mut there = here.insert("oslo", 'x');
/// there.insert("bergen", 'x');
/// here.remove(&'x');
/// assert!(!here.contains(&'x'));
/// here.merge(&there);
/// assert!(here.contains(&'x'));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = crate, name = "removable-set")]
#[serde(transparent, bound = "T: Key")]
pub struct RemovableSet<T> {
    /// A count per member and writer. An insertion makes it odd, and a removal even.
    turns: Map<T, Map<String, Max<u64>>>,
}

impl<T: Key> RemovableSet<T> {
    /// Adds a member, and returns the delta to tell.
    pub fn insert(&mut self, writer: &str, member: T) -> Self {
        let turn = self.turns.get(&member).and_then(|turns| turns.get(writer)).map_or(0, |n| n.0);
        self.apply(member, Map::of(writer.to_owned(), Max(turn.saturating_add(1) | 1)))
    }

    /// Undoes the insertions of `member` that this copy holds, and returns the delta to tell.
    pub fn remove(&mut self, member: &T) -> Self {
        let Some(turns) = self.turns.get(member) else { return Self::default() };
        let undone =
            turns.iter().map(|(by, turn)| (by.clone(), Max(turn.0.saturating_add(1) & !1)));
        self.apply(member.clone(), undone.collect())
    }

    /// Whether an insertion of `member` stands.
    pub fn contains(&self, member: &T) -> bool {
        self.turns.get(member).is_some_and(|turns| turns.values().any(|turn| turn.0 % 2 == 1))
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.turns.keys().filter(|member| self.contains(member))
    }

    fn apply(&mut self, member: T, turns: Map<String, Max<u64>>) -> Self {
        let delta = Self { turns: Map::of(member, turns) };
        self.merge(&delta);
        delta
    }
}

impl<T> Default for RemovableSet<T> {
    fn default() -> Self {
        Self { turns: Map::default() }
    }
}
