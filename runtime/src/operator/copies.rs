//! Elements copied out of a table, to be worked on with no lock held.

use std::ops::Range;

use crate::cell::Shard;
use crate::hooks::Stamp;
use crate::id::Row;
use crate::lattice::{Key, Lattice};

pub(super) struct Copies<K, V> {
    pub elements: Vec<Copied<K, V>>,
    stamps: Vec<Stamp>,
}

pub(super) struct Copied<K, V> {
    pub row: Row,
    pub key: K,
    pub value: Option<V>,
    stamps: Range<u32>,
    /// Whether the join has not met this row before, nor so any pair with it.
    pub first: bool,
}

impl<K: Key, V: Lattice> Copies<K, V> {
    pub fn new() -> Self {
        Self { elements: Vec::new(), stamps: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn clear(&mut self) {
        self.elements.clear();
        self.stamps.clear();
    }

    /// Gives the copy's position.
    #[inline(always)]
    pub fn push(&mut self, shard: &mut Shard<K, V>, slot: usize, first: bool) -> u32 {
        let start = self.stamps.len() as u32;
        shard.cite(slot, &mut self.stamps);
        self.elements.push(Copied {
            row: shard.row(slot),
            key: shard.key(slot).clone(),
            value: shard.value(slot).cloned(),
            stamps: start..self.stamps.len() as u32,
            first,
        });
        self.elements.len() as u32 - 1
    }

    /// Appends the stamps that a copy's value rests on.
    #[inline]
    pub fn cite(&self, copy: &Copied<K, V>, into: &mut Vec<Stamp>) {
        match &self.stamps[copy.stamps.start as usize..copy.stamps.end as usize] {
            &[only] => into.push(only),
            several => into.extend(several),
        }
    }
}
