//! Items sorted by shard, so that each shard's lock is taken once for all of them.

use crate::id::{SHARDS, bits};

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
        self.items[shard].push(item);
        self.occupied |= 1 << shard;
    }

    pub fn is_only(&self, shard: usize) -> bool {
        self.occupied == 1 << shard
    }

    pub fn of(&mut self, shard: usize) -> &mut Vec<T> {
        &mut self.items[shard]
    }

    /// Empties the buckets one by one, starting at shard `first`. Workers start at different
    /// shards, so that they do not queue behind each other at every lock.
    pub fn drain(&mut self, first: usize, mut visit: impl FnMut(usize, std::vec::Drain<'_, T>)) {
        let occupied = std::mem::take(&mut self.occupied).rotate_right(first as u32);
        for shard in bits(occupied).map(|bit| (bit + first) % SHARDS) {
            visit(shard, self.items[shard].drain(..));
        }
    }
}

impl<T> FromIterator<(usize, T)> for Buckets<T> {
    fn from_iter<I: IntoIterator<Item = (usize, T)>>(items: I) -> Self {
        let mut buckets = Self::new();
        items.into_iter().for_each(|(shard, item)| buckets.push(shard, item));
        buckets
    }
}
