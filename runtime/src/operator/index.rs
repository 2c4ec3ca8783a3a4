//! Which rows of a join's two inputs have each join key.
//!
//! The index follows from the inputs' keys and only grows. It holds no values, so there is nothing
//! in it to mirror or to forget.

use std::hint::black_box;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::claims::Claims;
use crate::cell::{Buckets, FITS_CACHE, Hashed, Slots};
use crate::id::{Row, SHARDS};
use crate::lattice::Key;
use crate::lock::lock_soon;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn other(self) -> Self {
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
        // Lanes share these lists, and growing another thread's memory waits for its allocator.
        let len = self.rows.len();
        if len == self.rows.capacity() && (16..1024).contains(&len) {
            self.rows.reserve_exact(7 * len);
        }
        self.rows.push(row);
        if side == Side::Left {
            self.rows.swap(self.lefts as usize, len);
            self.lefts += 1;
        }
    }
}

/// The left and the right rows of each join key.
struct Sides<J> {
    slots: Slots,
    groups: Vec<Group<J>>,
    /// How many rows each side has.
    rows: [usize; 2],
}

impl<J: Key> Sides<J> {
    /// Brings into the cache, all at once, what looking up these hashes will read.
    fn fetch(&self, hashes: impl Iterator<Item = u32>) {
        if self.groups.len() > FITS_CACHE {
            let groups = hashes.filter_map(|hash| self.groups.get(self.slots.guess(hash)));
            black_box(
                groups.map(|group| group.lefts as usize ^ group.rows.capacity()).sum::<usize>(),
            );
        }
    }

    #[inline]
    fn locate(&mut self, hash: u32, key: J) -> usize {
        let hashes = self.groups.iter().map(|group| Hashed::of(&group.key).hash);
        let slot = self.slots.find_or_add(hash, |slot| self.groups[slot].key == key, hashes);
        if slot == self.groups.len() {
            self.groups.push(Group { key, lefts: 0, rows: SmallVec::new() });
        }
        slot
    }

    #[inline]
    fn add(&mut self, side: Side, slot: usize, row: Row) {
        self.groups[slot].add(side, row);
        self.rows[side as usize] += 1;
    }
}

pub(super) struct Index<J> {
    shards: Box<[Mutex<Sides<J>>]>,
    claims: [Claims; 2],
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
        let empty =
            |_| Mutex::new(Sides { slots: Slots::default(), groups: Vec::new(), rows: [0; 2] });
        Self { shards: (0..SHARDS).map(empty).collect(), claims: Default::default() }
    }

    pub fn claims(&self, side: Side) -> &Claims {
        &self.claims[side as usize]
    }

    /// The number of keys, and of one side's rows.
    pub fn size(&self, side: Side) -> usize {
        let shards = self.shards.iter().map(Mutex::lock);
        shards.map(|sides| sides.groups.len() + sides.rows[side as usize]).sum()
    }

    /// Visits each key, with its place in the index and its rows on one side.
    pub fn visit(&self, side: Side, mut visit: impl FnMut(Row, &J, &[Row])) {
        for (shard, sides) in self.shards.iter().map(lock_soon).enumerate() {
            for (slot, group) in sides.groups.iter().enumerate() {
                visit(Row::new(shard, slot), &group.key, group.of(side));
            }
        }
    }

    /// Adds rows to the keys in these shards and slots, and matches nothing.
    pub fn add_all(&self, side: Side, rows: &mut Buckets<(u32, Row)>) {
        rows.drain(&self.shards, 0, |mut sides, rows| {
            rows.for_each(|(slot, row)| sides.add(side, slot as usize, row));
        });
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
        lookups.drain(&self.shards, first_shard, |mut sides, lookups| {
            sides.fetch(lookups.as_slice().iter().map(|lookup| lookup.hash));
            for Lookup { hash, key, insert, tag } in lookups {
                let slot = sides.locate(hash, key);
                insert.into_iter().for_each(|row| sides.add(side, slot, row));
                let others = sides.groups[slot].of(side.other());
                others.iter().for_each(|other| matches.push(other.shard(), (tag, *other)));
                waiting += others.len();
                if waiting >= BATCH {
                    MutexGuard::unlocked(&mut sides, || combine(matches));
                    waiting = 0;
                }
            }
        });
        combine(matches);
    }
}
