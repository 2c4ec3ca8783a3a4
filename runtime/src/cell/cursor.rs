//! Which rows of a table an operator has yet to read.
//!
//! A cursor holds rows and never values. The operator reads an element as it is when its turn
//! comes, so changes coalesce, and nothing stale is left waiting when an element loses a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::shard::Shard;
use super::store::Store;
use crate::id::{CellId, SHARDS, TaskId, bits};
use crate::lattice::Key;
use crate::propagator::Setup;
use crate::view::Shown;

/// One shard's part of a [`Cursor`].
pub(super) struct Unread {
    task: TaskId,
    /// The cursor's mask of shards with something to read, and this shard's bit in it.
    ready: (Arc<AtomicU64>, u64),
    queue: Vec<u32>,
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    queued: bool,
    /// Whether the operator has ever read a value here.
    met: bool,
}

impl Unread {
    pub fn announce(&self) -> TaskId {
        self.ready.0.fetch_or(self.ready.1, Ordering::AcqRel);
        self.task
    }

    #[inline]
    pub fn mark(&mut self, slot: usize) {
        if self.marks.len() <= slot {
            self.marks.resize(slot + 1, Mark::default());
        }
        if !std::mem::replace(&mut self.marks[slot].queued, true) {
            self.queue.push(slot as u32);
        }
    }
}

pub(crate) struct Cursor<K, V> {
    pub store: Arc<Store<K, V>>,
    /// Its position among each shard's cursors. They are added under one lock, so it is the same.
    position: usize,
    ready: Arc<AtomicU64>,
    /// The shards of each lane.
    lanes: Vec<u64>,
}

impl<K: Key, V: Shown> Cursor<K, V> {
    /// A cursor to which everything in the table is new.
    pub fn new(table: CellId, setup: &Setup) -> Self {
        let store: Arc<Store<K, V>> = setup.core.share_store(table);
        let (ready, mut lanes, mut position) = (Arc::default(), vec![0; setup.lanes], 0);
        for (number, mut shard) in store.each_shard().enumerate() {
            let lane = number * lanes.len() / SHARDS;
            lanes[lane] |= 1 << number;
            let ready = (Arc::clone(&ready), 1 << number);
            let mut unread =
                Unread { task: setup.id.task(lane), ready, queue: Vec::new(), marks: Vec::new() };
            shard.present().for_each(|(slot, ..)| unread.mark(slot));
            unread.announce();
            position = shard.cursors.len();
            shard.cursors.push(unread);
        }
        Self { store, position, ready, lanes }
    }

    /// The shards of `lane` that have changed. Each must then be [read](Self::read).
    pub fn take_ready(&self, lane: usize) -> impl Iterator<Item = usize> + use<K, V> {
        let own = self.lanes[lane];
        bits(self.ready.fetch_and(!own, Ordering::AcqRel) & own)
    }

    /// Visits the slots of a shard that have changed. The flag is true the first time that a slot
    /// is visited with a value.
    #[inline]
    pub fn read(&self, shard: usize, mut visit: impl FnMut(&mut Shard<K, V>, usize, bool)) {
        let mut shard = self.store.lock(shard);
        for slot in std::mem::take(&mut shard.cursors[self.position].queue) {
            let slot = slot as usize;
            let present = shard.value(slot).is_some();
            let mark = &mut shard.cursors[self.position].marks[slot];
            let first = present && !mark.met;
            *mark = Mark { queued: false, met: mark.met || present };
            visit(&mut shard, slot, first);
        }
    }
}
