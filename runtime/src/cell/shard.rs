//! The elements under one lock.

use std::hint::black_box;

use super::contributors::Contributor;
use super::cursor::Unread;
use super::listeners::Listeners;
use super::slots::{FITS_CACHE, Hashed, Slots};
use super::stamped::Stamped;
use super::store::Member;
use crate::hooks::Stamp;
use crate::id::{MAX_SLOTS, Row};
use crate::lattice::{Key, Lattice};

pub(crate) struct Shard<K, V> {
    pub(super) number: usize,
    /// The slot of each key. A family needs none.
    index: Slots,
    /// A slot is never freed or moved, so operators can refer to elements by their rows.
    pub(super) elements: Vec<(K, Option<V>)>,
    pub(super) stamped: Option<Box<Stamped<V>>>,
    pub(super) listeners: Listeners<V>,
    pub(super) cursors: Vec<Unread>,
}

impl<K: Key, V> Shard<K, V> {
    pub(super) fn new(number: usize, stamped: bool, keys: impl IntoIterator<Item = K>) -> Self {
        let elements: Vec<_> = keys.into_iter().map(|key| (key, None)).collect();
        Self {
            number,
            index: Slots::default(),
            stamped: stamped.then(|| Box::new(Stamped::new(elements.len()))),
            elements,
            listeners: Listeners::new(),
            cursors: Vec::new(),
        }
    }

    pub(super) fn find(&self, hash: u32, key: &K) -> Option<usize> {
        match Member::row_of(key) {
            Some(row) => Some(row.slot()),
            None => self.index.find(hash, |slot| self.key(slot) == key),
        }
    }

    /// The slot of `key`, which is added with no value if it is new.
    #[inline(always)]
    pub(super) fn locate(&mut self, hash: u32, key: K) -> usize {
        if let Some(row) = Member::row_of(&key) {
            return row.slot();
        }
        let hashes = self.elements.iter().map(|(key, _)| Hashed::of(key).hash);
        let slot = self.index.find_or_add(hash, |slot| self.elements[slot].0 == key, hashes);
        if slot == self.elements.len() {
            assert!(slot < MAX_SLOTS, "a table has at most 2^26 keys in each of its 64 shards");
            self.elements.push((key, None));
            self.stamped.iter_mut().for_each(|stamped| stamped.add_slot());
        }
        slot
    }
}

impl<K, V> Shard<K, V> {
    /// The slots that looking up these hashes will try first.
    pub(super) fn guesses(
        &self,
        hashes: impl Iterator<Item = u32> + Clone,
    ) -> impl Iterator<Item = usize> + Clone {
        hashes.map(|hash| self.index.guess(hash))
    }

    /// Brings these elements into the cache, all at once.
    pub(super) fn fetch(&self, slots: impl Iterator<Item = usize>) {
        if self.len() > FITS_CACHE {
            let elements = slots.filter_map(|slot| self.elements.get(slot));
            black_box(elements.filter(|(_, value)| value.is_some()).count());
        }
    }

    /// Brings these elements into the cache, with their stamps if they have any.
    pub fn fetch_stamped(&self, slots: impl Iterator<Item = usize> + Clone) {
        self.fetch(slots.clone());
        if let Some(stamped) = self.stamped.as_ref().filter(|_| self.len() > FITS_CACHE) {
            stamped.fetch(slots);
        }
    }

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
        self.stamped.iter().flat_map(move |kept| kept.writes(slot, &self.elements[slot].1))
    }

    /// What a stamped element was told, newest first.
    pub(super) fn told(&self, slot: usize) -> impl Iterator<Item = (Stamp, &V)> {
        self.stamped.iter().flat_map(move |kept| kept.told_to(slot, &self.elements[slot].1))
    }

    pub(super) fn contributed(&mut self, slot: usize, contributor: Contributor) {
        if let Some(stamped) = &mut self.stamped {
            stamped.contributors.push(slot, contributor);
        }
    }
}

impl<K, V: Lattice> Shard<K, V> {
    /// Appends the stamps that an element's value rests on.
    #[inline]
    pub fn cite(&mut self, slot: usize, into: &mut Vec<Stamp>) {
        if let Some(stamped) = &mut self.stamped {
            stamped.cite(slot, into);
        }
    }
}
