//! The elements under one lock.

use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;

use super::chains::Chains;
use super::cursor::Unread;
use super::inbox::Inbox;
use super::store::{Member, hash_of};
use super::support::Support;
use crate::hooks::Stamp;
use crate::id::{MAX_INDEX, PropagatorId, Row, TaskId};
use crate::lattice::{Key, Lattice};

pub(crate) struct Shard<K, V> {
    number: usize,
    /// The slot of each key. A family needs none.
    index: HashTable<u32>,
    /// A slot is never freed or moved, so operators can refer to elements by their rows.
    pub(super) elements: Vec<(K, Option<V>)>,
    pub(super) stamped: Option<Box<Stamped<V>>>,
    pub(super) on_any_slot: Listeners<V>,
    pub(super) on_slot: Vec<Listeners<V>>,
    pub(super) cursors: Vec<Unread>,
}

pub(super) type Listeners<V> = SmallVec<[Listener<V>; 2]>;

pub(super) enum Listener<V> {
    Task(TaskId),
    Inbox(Arc<Inbox<V>>),
}

/// What a stamped cell keeps so that an element can lose writes and be filled again.
pub(super) struct Stamped<V> {
    pub supports: Vec<Support<V>>,
    /// Everything that was told, also where it changed nothing.
    pub told: Chains<(Stamp, V)>,
    pub contributors: Chains<Contributor>,
}

/// Who has made an offer to an element, and can make it again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Contributor {
    pub by: PropagatorId,
    /// For a keyed operator, the rows of its inputs that lead here.
    pub rows: [Row; 2],
}

impl Contributor {
    pub fn closure(by: PropagatorId) -> Self {
        Self { by, rows: Default::default() }
    }
}

impl<K: Key, V> Shard<K, V> {
    pub(super) fn new(number: usize, stamped: bool, keys: impl IntoIterator<Item = K>) -> Self {
        let elements: Vec<_> = keys.into_iter().map(|key| (key, None)).collect();
        let stamped = stamped.then(|| {
            let supports = elements.iter().map(|_| Support::Empty).collect();
            Box::new(Stamped { supports, told: Chains::default(), contributors: Chains::default() })
        });
        Self {
            number,
            index: HashTable::new(),
            elements,
            stamped,
            on_any_slot: Listeners::new(),
            on_slot: Vec::new(),
            cursors: Vec::new(),
        }
    }

    pub(super) fn find(&self, key: &K) -> Option<usize> {
        if let Some(row) = Member::row_of(key) {
            return Some(row.slot());
        }
        let found = self.index.find(hash_of(key), |&slot| self.key(slot as usize) == key);
        found.map(|&slot| slot as usize)
    }

    /// The slot of `key`, which is added with no value if it is new.
    pub(super) fn locate(&mut self, key: K) -> usize {
        if let Some(row) = Member::row_of(&key) {
            return row.slot();
        }
        let key_at = |slot: u32| &self.elements[slot as usize].0;
        match self.index.entry(hash_of(&key), |&at| *key_at(at) == key, |&at| hash_of(key_at(at))) {
            Entry::Occupied(found) => *found.get() as usize,
            Entry::Vacant(vacant) => {
                let slot = self.elements.len();
                assert!(slot < MAX_INDEX, "a table can have about four billion keys");
                vacant.insert(slot as u32);
                self.elements.push((key, None));
                if let Some(stamped) = &mut self.stamped {
                    stamped.supports.push(Support::Empty);
                }
                slot
            }
        }
    }
}

impl<K, V> Shard<K, V> {
    pub fn row(&self, slot: usize) -> Row {
        Row::new(self.number, slot)
    }

    /// How many slots there are, with a value or without.
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn key(&self, slot: usize) -> &K {
        &self.elements[slot].0
    }

    pub fn value(&self, slot: usize) -> Option<&V> {
        self.elements[slot].1.as_ref()
    }

    /// The elements that have a value, with their slots.
    pub fn present(&self) -> impl Iterator<Item = (usize, &K, &V)> {
        let elements = self.elements.iter().enumerate();
        elements.filter_map(|(slot, (key, value))| Some((slot, key, value.as_ref()?)))
    }

    /// The stamped writes of an element.
    pub(super) fn writes(&self, slot: usize) -> impl Iterator<Item = (Stamp, &V)> {
        self.stamped.iter().flat_map(move |kept| kept.supports[slot].writes(&self.elements[slot].1))
    }

    pub(super) fn contributed(&mut self, slot: usize, contributor: Contributor) {
        if let Some(stamped) = &mut self.stamped {
            stamped.contributors.push(slot, contributor);
        }
    }

    /// Who listens to one slot, or to any.
    pub(super) fn listeners_mut(&mut self, slot: Option<usize>) -> &mut Listeners<V> {
        let Some(slot) = slot else { return &mut self.on_any_slot };
        if self.on_slot.len() <= slot {
            self.on_slot.resize_with(slot + 1, Listeners::new);
        }
        &mut self.on_slot[slot]
    }

    /// The inboxes that hear of a change to `slot`.
    pub(super) fn inboxes(&self, slot: usize) -> impl Iterator<Item = &Arc<Inbox<V>>> {
        let listeners = self.on_any_slot.iter().chain(self.on_slot.get(slot).into_iter().flatten());
        listeners.filter_map(Listener::inbox)
    }
}

impl<K, V: Lattice> Shard<K, V> {
    /// Appends the stamps that an element's value rests on.
    pub fn cite(&mut self, slot: usize, into: &mut Vec<Stamp>) {
        if let Some(stamped) = &mut self.stamped {
            stamped.supports[slot].cite(into);
        }
    }
}

impl<V> Listener<V> {
    pub fn task(&self) -> Option<TaskId> {
        match self {
            Self::Task(task) => Some(*task),
            Self::Inbox(_) => None,
        }
    }

    pub fn inbox(&self) -> Option<&Arc<Inbox<V>>> {
        match self {
            Self::Task(_) => None,
            Self::Inbox(inbox) => Some(inbox),
        }
    }
}
