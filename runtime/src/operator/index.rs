//! Which rows of a join's two inputs have each join key.
//!
//! The index follows from the inputs' keys and only grows. It holds no values, so there is nothing
//! in it to mirror or to forget.

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use crate::cell::{Buckets, shard_of};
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
type Sides<J> = HashMap<J, [SmallVec<[Row; 4]>; 2]>;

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
        Self { shards: (0..SHARDS).map(|_| Mutex::default()).collect() }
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
        let lookups = lookups.into_iter().map(|lookup| (shard_of(&lookup.key), lookup));
        Buckets::from_iter(lookups).drain(first_shard, |shard, lookups| {
            let mut index = self.shards[shard].lock();
            for Lookup { key, insert, tag } in lookups {
                let rows = index.entry(key).or_default();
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
