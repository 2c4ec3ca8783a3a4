//! One side of a join: its changed rows, matched against the other side.
//!
//! A changed element is copied out first, and the other side read afterwards. So if both change at
//! once, at least one of the two sides sees both new values.

use std::ops::Range;

use super::index::{Index, Lookup, Lookups, Matches, Side};
use crate::cell::{Buckets, Cursor, Hashed, Offers, Shard, Store};
use crate::hooks::Stamp;
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// How many changed rows to match at a time.
const BATCH: usize = 1 << 12;

/// How many changed rows of one shard are worth matching by themselves.
const LARGE: usize = 32;

/// How often one shard is followed up in a row. It keeps a firing finite if a cycle is not.
const REPEATS: usize = 64;

/// The join from the point of view of one side, `A`.
pub(super) struct Matching<'a, KA, A, KB, B, FK, FV> {
    pub side: Side,
    /// Whether this side is also the output.
    pub is_recursive: bool,
    pub own: &'a Cursor<KA, A>,
    pub other: &'a Store<KB, B>,
    pub key: FK,
    pub value: FV,
}

/// Copies of one side's elements.
struct Copies<K, V> {
    elements: Vec<Copied<K, V>>,
    stamps: Vec<Stamp>,
}

struct Copied<K, V> {
    row: Row,
    key: K,
    value: V,
    stamps: Range<u32>,
    /// Whether the join has not met this row before, nor so any pair with it.
    first: bool,
}

impl<K: Key, V: Lattice> Copies<K, V> {
    fn new() -> Self {
        Self { elements: Vec::new(), stamps: Vec::new() }
    }

    fn clear(&mut self) {
        self.elements.clear();
        self.stamps.clear();
    }

    /// Copies an element, if it has a value, and returns the copy's tag.
    fn push(&mut self, shard: &mut Shard<K, V>, slot: usize, first: bool) -> Option<u32> {
        let value = shard.value(slot)?.clone();
        let start = self.stamps.len() as u32;
        shard.cite(slot, &mut self.stamps);
        let (row, key, stamps) =
            (shard.row(slot), shard.key(slot).clone(), start..self.stamps.len() as u32);
        self.elements.push(Copied { row, key, value, stamps, first });
        Some(self.elements.len() as u32 - 1)
    }
}

impl<KA, A, KB, B, K, L, FK, FV> Matching<'_, KA, A, KB, B, FK, FV>
where
    KA: Key,
    A: Lattice,
    KB: Key,
    B: Lattice,
    K: Key,
    L: Lattice,
    FK: Fn(&KA, &KB) -> Option<K>,
    FV: Fn((&KA, &A), (&KB, &B)) -> Option<L>,
{
    /// Offers what follows from this lane's changed rows.
    pub fn changes<J: Key>(
        &self,
        index: &Index<J>,
        on: impl Fn(&KA) -> J,
        offers: &mut Offers<K, L>,
        firing: &mut Firing,
    ) {
        let mut shards = self.own.take_ready(firing.task.index()).peekable();
        if shards.peek().is_none() {
            return;
        }
        let (mut copies, mut lookups, mut matches) =
            (Copies::new(), Lookups::new(), Matches::new());
        while let Some(shard) = shards.next() {
            let is_alone = copies.elements.is_empty() && offers.is_empty();
            self.read(shard, &on, &mut copies, &mut lookups, firing);
            let enough = if self.is_recursive && is_alone { LARGE } else { BATCH };
            if copies.elements.len() < enough && shards.peek().is_some() {
                continue;
            }
            for repeat in 0.. {
                index.find(
                    self.side,
                    &mut lookups,
                    &mut matches,
                    firing.first_shard(),
                    |matches| {
                        self.combine(&copies, matches, offers, firing);
                    },
                );
                copies.clear();
                // What leads only back to its own shard is followed up while that is in the cache.
                if !(self.is_recursive && offers.stay_in(shard) && repeat < REPEATS) {
                    break;
                }
                offers.flush(firing);
                self.read(shard, &on, &mut copies, &mut lookups, firing);
            }
        }
    }

    /// Copies the changed rows of a shard, and adds a lookup for each.
    fn read<J: Key>(
        &self,
        shard: usize,
        on: impl Fn(&KA) -> J,
        copies: &mut Copies<KA, A>,
        lookups: &mut Lookups<J>,
        firing: &mut Firing,
    ) {
        let mut woken = std::mem::take(&mut firing.woken);
        let visit = |shard: &mut Shard<KA, A>, slot, first| {
            if let Some(tag) = copies.push(shard, slot, first)
                && let Some(key) = firing.attempt(|| on(shard.key(slot)))
            {
                let (hashed, insert) = (Hashed::of(&key), first.then(|| shard.row(slot)));
                lookups.push(hashed.shard, Lookup { hash: hashed.hash, key, insert, tag });
            }
        };
        match A::TOTALLY_ORDERED && self.is_recursive {
            true => self.own.read_best(shard, &mut woken, visit),
            false => self.own.read(shard, visit),
        }
        firing.woken = woken;
    }

    /// Offers again what follows from pairs of a row of this side and one of the other.
    pub fn pairs(&self, pairs: Vec<[Row; 2]>, offers: &mut Offers<K, L>, firing: &mut Firing) {
        let (mut copies, mut matches) = (Copies::new(), Matches::new());
        let mut pairs = Buckets::from_iter(pairs.into_iter().map(|pair| (pair[0].shard(), pair)));
        pairs.drain(&self.own.store.shards, 0, |mut shard, pairs| {
            for [own, other] in pairs {
                if let Some(tag) = copies.push(&mut shard, own.slot(), false) {
                    matches.push(other.shard(), (tag, other));
                }
            }
        });
        self.combine(&copies, &mut matches, offers, firing);
    }

    fn combine(
        &self,
        copies: &Copies<KA, A>,
        matches: &mut Matches,
        offers: &mut Offers<K, L>,
        firing: &mut Firing,
    ) {
        matches.drain(&self.other.shards, firing.first_shard(), |mut shard, matches| {
            shard.fetch(matches.as_slice().iter().map(|(_, row)| row.slot()));
            for (tag, row) in matches {
                let (own, slot) = (&copies.elements[tag as usize], row.slot());
                let other = shard.key(slot);
                let Some(Some(key)) = firing.attempt(|| (self.key)(&own.key, other)) else {
                    continue;
                };
                let value = shard.value(slot).and_then(|value| {
                    firing.attempt(|| (self.value)((&own.key, &own.value), (other, value)))?
                });
                if value.is_some() && offers.is_stamped() {
                    // The left side's stamps go first, whichever side changed.
                    let stamps = &copies.stamps[own.stamps.start as usize..own.stamps.end as usize];
                    let (before, after) = match self.side {
                        Side::Left => (stamps, &[][..]),
                        Side::Right => (&[][..], stamps),
                    };
                    before.iter().for_each(|&stamp| offers.used().push(stamp));
                    shard.cite(slot, offers.used());
                    after.iter().for_each(|&stamp| offers.used().push(stamp));
                }
                offers.push(firing, key, value, own.first.then(|| self.side.order(own.row, row)));
            }
        });
        offers.flush_if_full(firing);
    }
}
