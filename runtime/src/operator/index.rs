//! Which rows of a join's two inputs have each join key.
//!
//! The index follows from the inputs' keys and only grows. It holds no values, so there is nothing
//! in it to mirror or to forget.

use std::hint::black_box;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use crate::cell::{Buckets, FITS_CACHE, Hashed, Slots};
use crate::id::{Row, SHARDS};
use crate::lattice::Key;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Left,
    Right,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }

    /// A row of this side and one of the other, as left and right.
    pub fn order(self, own: Row, other: Row) -> [Row; 2] {
        match self {
            Self::Left => [own, other],
            Self::Right => [other, own],
        }
    }
}

/// How many matches to collect before combining them.
const BATCH: usize = 1 << 13;

/// A lookup's tag with a row of the other side, by that row's shard.
pub(super) type Matches = Buckets<(u32, Row)>;

/// From this length on, a list is added to by way of the backlog, which is emptied at this length.
const LONG: usize = 32;
const BACKLOG: usize = 2048;

/// One key with its rows: first the left ones, and then the right.
struct Group<J> {
    key: J,
    lefts: u32,
    rows: SmallVec<[Row; 8]>,
}

impl<J> Group<J> {
    #[inline]
    fn of(&self, side: Side) -> &[Row] {
        let (left, right) = self.rows.split_at(self.lefts as usize);
        if side == Side::Left { left } else { right }
    }

    #[inline]
    fn add(&mut self, side: Side, row: Row) {
        self.rows.push(row);
        if side == Side::Left {
            let last = self.rows.len() - 1;
            self.rows.swap(self.lefts as usize, last);
            self.lefts += 1;
        }
    }
}

/// The left and the right rows of each join key.
struct Sides<J> {
    slots: Slots,
    keys: Vec<Group<J>>,
    /// For each side, rows that are yet to be added to the keys in these slots. Many workers adding to
    /// a few keys' lists would take those cache lines from each other at every row.
    backlog: [Vec<(u32, Row)>; 2],
}

impl<J: Key> Sides<J> {
    /// Brings into the cache, all at once, what looking up these hashes will read.
    fn fetch(&self, hashes: impl Iterator<Item = u32>) {
        let keys = hashes.filter_map(|hash| self.keys.get(self.slots.guess(hash)));
        black_box(keys.map(|group| group.lefts as usize ^ group.rows.capacity()).sum::<usize>());
    }

    /// Adds `insert` to one side of a key, and gives the key's rows on the other side, but for any in
    /// its backlog.
    #[inline]
    fn meet(&mut self, side: Side, hash: u32, key: J, insert: Option<Row>) -> &[Row] {
        let hashes = self.keys.iter().map(|group| Hashed::of(&group.key).hash);
        let slot = self.slots.find_or_add(hash, |slot| self.keys[slot].key == key, hashes);
        if slot == self.keys.len() {
            self.keys.push(Group { key, lefts: 0, rows: SmallVec::new() });
        }
        let group = &mut self.keys[slot];
        match insert {
            Some(row) if group.rows.len() < LONG => group.add(side, row),
            Some(row) => self.backlog[side as usize].push((slot as u32, row)),
            None => {}
        }
        group.of(side.other())
    }

    fn empty_backlog(&mut self, side: Side) {
        for (slot, row) in self.backlog[side as usize].drain(..) {
            self.keys[slot as usize].add(side, row);
        }
    }
}

pub(super) struct Index<J> {
    shards: Box<[Mutex<Sides<J>>]>,
}

/// By the shard of their keys.
pub(super) type Lookups<J> = Buckets<Lookup<J>>;

/// A changed row, to be looked up.
pub(super) struct Lookup<J> {
    pub hash: u32,
    pub key: J,
    /// The row, if it is not in the index yet.
    pub insert: Option<Row>,
    /// The caller's name for it.
    pub tag: u32,
}

impl<J: Key> Index<J> {
    pub fn new() -> Self {
        let empty = |_| {
            Mutex::new(Sides {
                slots: Slots::default(),
                keys: Vec::new(),
                backlog: Default::default(),
            })
        };
        Self { shards: (0..SHARDS).map(empty).collect() }
    }

    /// Finds the rows of the other side that have each lookup's key, and hands them to `combine`
    /// in batches, with no lock held.
    ///
    /// A row is inserted and matched under one lock, so of two new rows exactly one finds the other.
    pub fn find(
        &self,
        side: Side,
        lookups: &mut Lookups<J>,
        matches: &mut Matches,
        first_shard: usize,
        mut combine: impl FnMut(&mut Matches),
    ) {
        let mut waiting = 0;
        lookups.drain(&self.shards, first_shard, |mut index, lookups| {
            if index.keys.len() > FITS_CACHE {
                index.fetch(lookups.as_slice().iter().map(|lookup| lookup.hash));
            }
            for Lookup { hash, key, insert, tag } in lookups {
                if !index.backlog[side.other() as usize].is_empty() {
                    index.empty_backlog(side.other());
                }
                if index.backlog[side as usize].len() >= BACKLOG {
                    index.empty_backlog(side);
                }
                let others = index.meet(side, hash, key, insert);
                others.iter().for_each(|other| matches.push(other.shard(), (tag, *other)));
                waiting += others.len();
                if waiting >= BATCH {
                    MutexGuard::unlocked(&mut index, || combine(matches));
                    waiting = 0;
                }
            }
        });
        combine(matches);
    }
}
