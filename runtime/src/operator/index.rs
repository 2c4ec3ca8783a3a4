//! Which rows of a join's two inputs have each join key.
//!
//! The index follows from the inputs' keys and only grows. It holds no values, so there is nothing
//! in it to mirror or to forget.

use std::hint::black_box;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use crate::cell::{Buckets, Hashed, Slots};
use crate::id::{Row, SHARDS};
use crate::lattice::Key;

#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

impl Side {
    /// A row of this side and one of the other, as left and right.
    pub fn order(self, own: Row, other: Row) -> [Row; 2] {
        match self {
            Self::Left => [own, other],
            Self::Right => [other, own],
        }
    }
}

/// How many matches to collect before combining them.
const BATCH: usize = 1 << 16;

/// A lookup's tag with a row of the other side, by that row's shard.
pub(super) type Matches = Buckets<(u32, Row)>;

/// The left and the right rows of each join key.
struct Sides<J> {
    slots: Slots,
    keys: Vec<(J, [SmallVec<[Row; 4]>; 2])>,
}

impl<J: Key> Sides<J> {
    /// Brings into the cache, all at once, what looking up these hashes will read.
    fn fetch(&self, side: usize, hashes: impl Iterator<Item = u32>) {
        let keys = hashes.filter_map(|hash| self.keys.get(self.slots.guess(hash)));
        black_box(keys.filter_map(|(_, rows)| rows[side].last()).fold(0, |all, row| all ^ row.0));
    }

    fn rows(&mut self, hash: u32, key: J) -> &mut [SmallVec<[Row; 4]>; 2] {
        let hashes = self.keys.iter().map(|(key, _)| Hashed::of(key).hash);
        let slot = self.slots.find_or_add(hash, |slot| self.keys.get(slot).is_some_and(|held| held.0 == key), hashes);
        if slot == self.keys.len() {
            self.keys.push((key, Default::default()));
        }
        &mut self.keys[slot].1
    }
}

pub(super) struct Index<J> {
    shards: Box<[Mutex<Sides<J>>]>,
}

/// A changed row, to be looked up.
pub(super) struct Lookup<J> {
    pub key: J,
    /// The row, if it is not in the index yet.
    pub insert: Option<Row>,
    /// The caller's name for it.
    pub tag: u32,
}

impl<J: Key> Index<J> {
    pub fn new() -> Self {
        let empty = |_| Mutex::new(Sides { slots: Slots::default(), keys: Vec::new() });
        Self { shards: (0..SHARDS).map(empty).collect() }
    }

    /// Finds the rows of the other side that have each lookup's key, and hands them to `combine`
    /// in batches, with no lock held.
    ///
    /// A row is inserted and matched under one lock, so of two new rows exactly one finds the other.
    pub fn find(
        &self,
        side: Side,
        lookups: Vec<Lookup<J>>,
        first_shard: usize,
        mut combine: impl FnMut(&mut Matches),
    ) {
        let own = side as usize;
        let (mut matches, mut waiting) = (Matches::new(), 0);
        let lookups = lookups.into_iter().map(|lookup| {
            let Hashed { shard, hash } = Hashed::of(&lookup.key);
            (shard, (hash, lookup))
        });
        Buckets::from_iter(lookups).drain(first_shard, |shard, lookups| {
            let mut index = self.shards[shard].lock();
            index.fetch(Side::Right as usize, lookups.as_slice().iter().map(|lookup| lookup.0));
            for (hash, Lookup { key, insert, tag }) in lookups {
                let rows = index.rows(hash, key);
                rows[own].extend(insert);
                let others = &rows[1 - own];
                others.iter().for_each(|other| matches.push(other.shard(), (tag, *other)));
                waiting += others.len();
                if waiting >= BATCH {
                    MutexGuard::unlocked(&mut index, || combine(&mut matches));
                    waiting = 0;
                }
            }
        });
        combine(&mut matches);
    }
}
