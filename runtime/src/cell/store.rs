//! The elements of one cell, in shards.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::contributors::Contributor;
use super::shard::Shard;
use super::slots::Hashed;
use crate::hooks::ParcelError;
use crate::id::{CellId, NEIGHBOURS, Place, Row, SHARDS, TaskId};
use crate::lattice::Key;
use crate::view::Shown;

/// The key of a family's member. It gives the row without a lookup.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Member(pub(crate) u32);

impl Member {
    /// The row that `key` names, if it is a member. The test is folded away at compile time.
    pub(super) fn row_of<K: Any>(key: &K) -> Option<Row> {
        Self::of(key).map(|member| Row::of_member(member.0))
    }

    fn of<K: Any>(key: &K) -> Option<&Self> {
        (key as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a store needs to know of its cell.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub id: CellId,
    /// The size of a family. A table has none.
    pub members: Option<u32>,
    pub stamped: bool,
}

pub struct Store<K, V> {
    pub(crate) layout: Layout,
    pub(crate) shards: Box<[Mutex<Shard<K, V>>]>,
    /// The shard of a key, if that does not follow from all of it.
    cluster: Option<fn(&K) -> usize>,
    /// The closures that may write to any key.
    pub(super) writers: Mutex<Vec<TaskId>>,
}

impl<K: Key, V: Shown> Store<K, V> {
    pub(crate) fn table(layout: Layout) -> Self {
        Self::with_keys(layout, SHARDS, |_| [])
    }

    fn with_keys<I>(layout: Layout, shards: usize, keys: impl Fn(usize) -> I) -> Self
    where
        I: IntoIterator<Item = K>,
    {
        let shard = |number| Mutex::new(Shard::new(number, layout.stamped, keys(number)));
        Self {
            layout,
            shards: (0..shards).map(shard).collect(),
            cluster: None,
            writers: Mutex::default(),
        }
    }

    #[inline(always)]
    pub(super) fn hash(&self, key: &K) -> Hashed {
        let hashed = Hashed::of(key);
        let shard = match self.cluster {
            None => hashed.shard,
            Some(shard_of) if std::mem::needs_drop::<K>() => shard_of(key),
            // Lending a copy lets the key itself stay in registers.
            Some(shard_of) => shard_of(&key.clone()),
        };
        Hashed { shard, ..hashed }
    }

    /// Fails if the store cannot have a key that a peer has sent. Only a family refuses any.
    pub(super) fn check(&self, key: &K) -> Result<(), ParcelError> {
        match Member::of(key).is_none_or(|member| Some(member.0) < self.layout.members) {
            true => Ok(()),
            false => Err(ParcelError::Value(format!("the family has no member {key:?}"))),
        }
    }

    pub(crate) fn find(&self, key: &K) -> Option<Row> {
        let Hashed { shard, hash } = self.hash(key);
        self.lock(shard).find(hash, key).map(|slot| Row::new(shard, slot))
    }

    /// The row of `key`, which is added with no value if it is new.
    pub(crate) fn locate(&self, key: K) -> Row {
        let Hashed { shard, hash } = self.hash(&key);
        Row::new(shard, self.lock(shard).locate(hash, key))
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        let Hashed { shard, hash } = self.hash(key);
        let shard = self.lock(shard);
        shard.value(shard.find(hash, key)?).cloned()
    }

    pub(crate) fn snapshot(&self) -> BTreeMap<K, V> {
        let mut entries = Vec::new();
        for shard in self.each_shard() {
            entries.extend(shard.present().map(|(_, key, value)| (key.clone(), value.clone())));
        }
        entries.into_iter().collect()
    }

    /// Wakes `task` at each change of one row, or of any. Gives false if that row is empty.
    pub(crate) fn wake_on_change(&self, row: Option<Row>, task: TaskId) -> bool {
        let mut is_empty = false;
        self.in_scope(row, |shard, slot| {
            shard.listeners.add_task(slot, shard.elements.len(), task);
            is_empty = slot.is_some_and(|slot| shard.value(slot).is_none());
        });
        !is_empty
    }

    /// Notes that a closure writes to one row or to any, and so can be asked to offer again.
    pub(crate) fn written_by(&self, row: Option<Row>, by: TaskId) {
        match row {
            _ if !self.layout.stamped => {}
            Some(row) => self.lock(row.shard()).contributed(row.slot(), Contributor::closure(by)),
            None => self.writers.lock().push(by),
        }
    }
}

impl<A: Key, B: Key, V: Shown> Store<(A, B), V> {
    /// A key goes to the shard that its first half has in any other table, and in a join's index.
    pub(crate) fn clustered(layout: Layout) -> Self {
        Self { cluster: Some(|(first, _)| Hashed::of(first).shard), ..Self::table(layout) }
    }
}

impl<V: Shown> Store<Member, V> {
    pub(crate) fn family(layout: Layout) -> Self {
        let len = layout.members.unwrap_or(0) as usize;
        let members = |shard| {
            let blocks = (shard * NEIGHBOURS..len).step_by(SHARDS * NEIGHBOURS);
            let slots = blocks.map(|first| NEIGHBOURS.min(len - first)).sum();
            (0..slots).map(move |slot| Member(Row::new(shard, slot).member()))
        };
        Self::with_keys(layout, SHARDS.min(len.div_ceil(NEIGHBOURS)), members)
    }
}

impl<K, V> Store<K, V> {
    pub(crate) fn lock(&self, shard: usize) -> MutexGuard<'_, Shard<K, V>> {
        self.shards[shard].lock()
    }

    /// Locks the shards one after another.
    pub(crate) fn each_shard(&self) -> impl Iterator<Item = MutexGuard<'_, Shard<K, V>>> {
        self.shards.iter().map(Mutex::lock)
    }

    pub(crate) fn place(&self, row: Row) -> Place {
        Place { cell: self.layout.id, row }
    }

    /// Visits the shard and slot of one row, or every shard.
    #[inline]
    pub(super) fn in_scope(
        &self,
        row: Option<Row>,
        mut visit: impl FnMut(&mut Shard<K, V>, Option<usize>),
    ) {
        match row {
            Some(row) => visit(&mut self.lock(row.shard()), Some(row.slot())),
            None => self.each_shard().for_each(|mut shard| visit(&mut shard, None)),
        }
    }
}
