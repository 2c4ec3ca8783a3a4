//! Items sorted by shard, so that each shard's lock is taken once for all of them.

use std::vec::Drain;

use parking_lot::{Mutex, MutexGuard};

use crate::id::{SHARDS, bits, bits_from};
use crate::lock::lock_soon;

pub(crate) struct Buckets<T> {
    items: [Vec<T>; SHARDS],
    occupied: u64,
}

impl<T> Buckets<T> {
    pub fn new() -> Self {
        Self { items: [const { Vec::new() }; SHARDS], occupied: 0 }
    }

    #[inline]
    pub fn push(&mut self, shard: usize, item: T) {
        if self.items[shard].len() == self.items[shard].capacity() {
            self.grow(shard);
        }
        self.items[shard].push(item);
        self.occupied |= 1 << shard;
    }

    /// Buckets are many and short-lived, so they grow faster than a `Vec` would.
    #[cold]
    fn grow(&mut self, shard: usize) {
        let bucket = &mut self.items[shard];
        bucket.reserve_exact((3 * bucket.len()).clamp(8, 1024).max(bucket.len()));
    }

    pub fn is_only(&self, shard: usize) -> bool {
        self.occupied == 1 << shard
    }

    pub fn of(&mut self, shard: usize) -> &mut Vec<T> {
        &mut self.items[shard]
    }

    /// Empties the buckets one by one, each with its shard locked.
    ///
    /// So that workers do not queue behind each other at every lock, each starts at another `first`
    /// shard, and leaves for later those that it finds locked.
    pub fn drain<'a, S>(
        &mut self,
        shards: &'a [Mutex<S>],
        first: usize,
        mut visit: impl FnMut(MutexGuard<'a, S>, Drain<'_, T>),
    ) {
        let mut busy = 0;
        for shard in bits_from(std::mem::take(&mut self.occupied), first) {
            match shards[shard].try_lock() {
                Some(locked) => visit(locked, self.items[shard].drain(..)),
                None => busy |= 1 << shard,
            }
        }
        bits(busy).for_each(|shard| visit(lock_soon(&shards[shard]), self.items[shard].drain(..)));
    }
}

impl<T> FromIterator<(usize, T)> for Buckets<T> {
    fn from_iter<I: IntoIterator<Item = (usize, T)>>(items: I) -> Self {
        let mut buckets = Self::new();
        items.into_iter().for_each(|(shard, item)| buckets.push(shard, item));
        buckets
    }
}
