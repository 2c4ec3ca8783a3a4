//! Which rows of a table an operator has yet to read.
//!
//! A cursor holds rows and never values. The operator reads an element as it is when its turn
//! comes, so changes coalesce, and nothing stale is left waiting when an element loses a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use smallvec::SmallVec;

use super::bitmap::Bitmap;
use super::shard::Shard;
use super::store::Store;
use crate::id::{CellId, SHARDS, TaskId, bits_from};
use crate::lattice::{Key, Lattice};
use crate::lock::lock_soon;
use crate::propagator::Setup;
use crate::view::Shown;

/// How many unread values are compared to find the best eighth. With fewer, all are read.
const SAMPLE: usize = 16;

/// Once in this many reads, all are read. So where best first is the wrong order, as it is for
/// longest paths, it takes no more than that many times the rounds.
const FULL_READ: u32 = 64;

/// One shard's part of a [`Cursor`].
pub(super) struct Unread {
    task: TaskId,
    /// The cursor's mask of shards with something to read, and this shard's bit in it.
    ready: (Arc<AtomicU64>, u64),
    queue: Vec<u32>,
    queued: Bitmap,
    /// The slots where the operator has ever read a value.
    met: Bitmap,
    partial_reads: u32,
}

impl Unread {
    pub fn announce(&self) -> TaskId {
        self.ready.0.fetch_or(self.ready.1, Ordering::AcqRel);
        self.task
    }

    #[inline]
    pub fn mark(&mut self, slot: usize) {
        if self.queued.insert(slot) {
            self.queue.push(slot as u32);
        }
    }
}

pub(crate) struct Cursor<K, V> {
    pub store: Arc<Store<K, V>>,
    /// Its position among each shard's cursors. They are added under one lock, so it is the same.
    position: usize,
    ready: Arc<AtomicU64>,
    lanes: Box<[Lane]>,
}

#[derive(Default)]
struct Lane {
    shards: u64,
    /// Where it starts to read, which is where it last broke off.
    first: AtomicUsize,
}

impl<K: Key, V: Shown> Cursor<K, V> {
    /// A cursor to which everything in the table is new.
    pub fn new(table: CellId, setup: &Setup) -> Self {
        let store: Arc<Store<K, V>> = setup.core.share_store(table);
        let mut lanes = Box::from_iter((0..setup.lanes).map(|_| Lane::default()));
        let (ready, mut position) = (Arc::default(), 0);
        for (number, mut shard) in store.each_shard().enumerate() {
            let lane = number * lanes.len() / SHARDS;
            lanes[lane].shards |= 1 << number;
            let mut unread = Unread {
                task: setup.id.task(lane),
                ready: (Arc::clone(&ready), 1 << number),
                queue: Vec::new(),
                queued: Bitmap::default(),
                met: Bitmap::default(),
                partial_reads: 0,
            };
            shard.present().for_each(|(slot, ..)| unread.mark(slot));
            unread.announce();
            position = shard.cursors.len();
            shard.cursors.push(unread);
        }
        Self { store, position, ready, lanes }
    }

    /// How many lanes have something to read, among those that `chosen` picks.
    pub fn ready_lanes(&self, chosen: impl Fn(usize) -> bool) -> usize {
        let ready = self.ready.load(Ordering::Acquire);
        (0..self.lanes.len())
            .filter(|&lane| chosen(lane) && self.lanes[lane].shards & ready != 0)
            .count()
    }

    /// Undoes taking these shards. The caller must wake their lane.
    pub fn put_back(&self, lane: usize, shards: impl Iterator<Item = usize>) {
        let mut shards = shards.peekable();
        self.lanes[lane].first.store(shards.peek().copied().unwrap_or(0), Ordering::Relaxed);
        self.ready.fetch_or(shards.fold(0, |mask, shard| mask | 1 << shard), Ordering::AcqRel);
    }

    /// The shards of `lane` that have changed. Each must then be [read](Self::read).
    pub fn take_ready(&self, lane: usize) -> impl Iterator<Item = usize> + use<K, V> {
        let Lane { shards, first } = &self.lanes[lane];
        bits_from(
            self.ready.fetch_and(!shards, Ordering::AcqRel) & shards,
            first.load(Ordering::Relaxed),
        )
    }

    /// Visits the slots of a shard that have changed. The flag is true the first time that a slot
    /// is visited with a value.
    pub fn read(&self, shard: usize, visit: impl FnMut(&mut Shard<K, V>, usize, bool)) {
        let mut shard = lock_soon(&self.store.shards[shard]);
        let slots = std::mem::take(&mut shard.cursors[self.position].queue);
        self.visit(&mut shard, slots, visit);
    }

    #[inline]
    fn visit(
        &self,
        shard: &mut Shard<K, V>,
        slots: Vec<u32>,
        mut visit: impl FnMut(&mut Shard<K, V>, usize, bool),
    ) {
        for slot in slots.into_iter().map(|slot| slot as usize) {
            let present = shard.value(slot).is_some();
            let unread = &mut shard.cursors[self.position];
            unread.queued.remove(slot);
            let first = present && unread.met.insert(slot);
            visit(shard, slot, first);
        }
    }
}

impl<K: Key, V: Lattice> Cursor<K, V> {
    /// As [`read`](Self::read), but of many changes it may visit only those to the highest values.
    /// It then adds to `woken` the task that must read the others.
    pub fn read_best(
        &self,
        shard: usize,
        woken: &mut Vec<TaskId>,
        visit: impl FnMut(&mut Shard<K, V>, usize, bool),
    ) {
        let shard = &mut *lock_soon(&self.store.shards[shard]);
        let (unread, elements) = (&mut shard.cursors[self.position], &shard.elements);
        let value = |slot: &u32| elements[*slot as usize].1.as_ref();
        let queue = &unread.queue;
        let bar = (queue.len() >= SAMPLE && unread.partial_reads + 1 < FULL_READ)
            .then(|| high_value(queue.iter().step_by(queue.len() / SAMPLE).filter_map(value)));
        let (slots, lower) = match bar.flatten() {
            Some(bar) => {
                queue.iter().partition(|slot| value(slot).is_none_or(|value| value.covers(bar)))
            }
            None => (std::mem::take(&mut unread.queue), Vec::new()),
        };
        unread.queue = lower;
        if unread.queue.is_empty() {
            unread.partial_reads = 0;
        } else {
            unread.partial_reads += 1;
            woken.push(unread.announce());
        }
        self.visit(shard, slots, visit);
    }
}

/// The lowest of the highest eighth of the first [`SAMPLE`] values.
fn high_value<'a, V: Lattice>(values: impl Iterator<Item = &'a V>) -> Option<&'a V> {
    let mut highest = SmallVec::<[&V; SAMPLE]>::new();
    for value in values.take(SAMPLE) {
        highest.insert(highest.partition_point(|higher| higher.covers(value)), value);
    }
    highest.get(highest.len() / 8).copied()
}
