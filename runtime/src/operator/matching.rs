//! One side of a join: its changed rows, matched against the other side.
//!
//! A changed element is copied out first, and the other side read afterwards. So if both change at
//! once, at least one of the two sides sees both new values.

use super::broadcast::{Broadcast, MAX_COPIED};
use super::copies::{Copied, Copies};
use super::index::{Index, Lookup, Lookups, Matches, Side};
use crate::cell::{Buckets, Cursor, Hashed, Offers, Shard};
use crate::hooks::Stamp;
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// How many changed rows to match at a time.
const BATCH: usize = 1 << 12;

/// How many changed rows of one shard are worth matching by themselves.
const ENOUGH_ALONE: usize = 32;

/// How often one shard is followed up in a row. It keeps a firing finite if a cycle is not.
const REPEATS: u32 = 64;

/// The join from the point of view of one side, `A`.
pub(super) struct Matching<'a, KA, A, KB, B, FK, FV> {
    pub side: Side,
    /// Whether this side is also the output.
    pub is_recursive: bool,
    pub own: &'a Cursor<KA, A>,
    pub other: &'a Cursor<KB, B>,
    pub key: FK,
    pub value: FV,
}

/// What one firing keeps from batch to batch.
struct Scratch<'a, J: Key, KA, A, KB, B> {
    changed: Copies<KA, A>,
    lookups: Lookups<J>,
    matches: Matches,
    /// How many changed rows it has matched.
    matched: usize,
    broadcast: Option<Broadcast<'a, J, KB, B>>,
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
        let lane = firing.task.index();
        if self.own.ready_lanes(|any| any == lane) == 0 {
            return;
        }
        let Some(claim) = index.claims(self.side).to_match() else {
            return firing.woken.push(firing.task);
        };
        let (changed, lookups, matches) = (Copies::new(), Lookups::new(), Matches::new());
        let scratch = &mut Scratch { changed, lookups, matches, matched: 0, broadcast: None };
        let mut shards = self.own.take_ready(lane).peekable();
        while let Some(shard) = shards.next() {
            let is_alone = scratch.changed.len() == 0 && offers.is_empty();
            self.read(shard, &mut scratch.changed, firing);
            let enough = if self.is_recursive && is_alone { ENOUGH_ALONE } else { BATCH };
            if scratch.changed.len() < enough && shards.peek().is_some() {
                continue;
            }
            self.match_changed(index, &on, scratch, offers, firing);
            // What leads only back to its own shard is followed up while that is in the cache.
            for repeats in 1..=REPEATS {
                if !(self.is_recursive && offers.stay_in(shard)) {
                    break;
                }
                offers.flush(firing);
                firing.repeats = firing.repeats.max(repeats);
                self.read(shard, &mut scratch.changed, firing);
                self.match_changed(index, &on, scratch, offers, firing);
            }
            // A lane that has been woken waits for this round to end, and its worker with it.
            if scratch.matched >= MAX_COPIED
                && self.own.ready_lanes(|any| any != lane) >= claim.holders()
            {
                self.own.put_back(lane, shards);
                return firing.woken.push(firing.task);
            }
        }
    }

    /// Offers again what follows from pairs of a row of this side and one of the other.
    pub fn pairs(&self, pairs: Vec<[Row; 2]>, offers: &mut Offers<K, L>, firing: &mut Firing) {
        let (mut copies, mut matches) = (Copies::new(), Matches::new());
        let mut pairs = Buckets::from_iter(pairs.into_iter().map(|pair| (pair[0].shard(), pair)));
        pairs.drain(&self.own.store.shards, 0, |mut shard, pairs| {
            for [own, other] in pairs {
                matches.push(other.shard(), (copies.push(&mut shard, own.slot(), false), other));
            }
        });
        self.combine(&copies, &mut matches, offers, firing);
    }

    /// Copies the changed rows of a shard.
    fn read(&self, shard: usize, changed: &mut Copies<KA, A>, firing: &mut Firing) {
        let visit = |shard: &mut Shard<KA, A>, slot, first| {
            if shard.value(slot).is_some() {
                changed.push(shard, slot, first);
            }
        };
        match A::TOTALLY_ORDERED && self.is_recursive {
            true => self.own.read_best(shard, &mut firing.woken, visit),
            false => self.own.read(shard, visit),
        }
    }

    fn match_changed<'a, J: Key>(
        &self,
        index: &'a Index<J>,
        on: impl Fn(&KA) -> J,
        scratch: &mut Scratch<'a, J, KA, A, KB, B>,
        offers: &mut Offers<K, L>,
        firing: &mut Firing,
    ) {
        let Scratch { changed, lookups, matches, matched, broadcast } = scratch;
        let before = std::mem::replace(matched, *matched + changed.len());
        // No copy is made while the other side has changes, so those never wait for more than a round.
        if before / MAX_COPIED < *matched / MAX_COPIED
            && broadcast.is_none()
            && self.other.ready_lanes(|_| true) == 0
        {
            *broadcast = Broadcast::new(index, self.side, &self.other.store);
        }
        for (tag, own) in (0..).zip(&changed.elements) {
            let Some(key) = firing.attempt(|| on(&own.key)) else { continue };
            let insert = own.first.then_some(own.row);
            if let Some(broadcast) = broadcast
                && let Some(found) = broadcast.meet(&key, insert)
            {
                for other in &broadcast.others.elements[found] {
                    let Some(offer) = self.offer(own, &other.key, other.value.as_ref(), firing)
                    else {
                        continue;
                    };
                    let cite = |used: &mut _| broadcast.others.cite(other, used);
                    self.send(offer, (changed, own), (other.row, cite), offers, firing);
                }
                offers.flush_if_full(firing);
            } else {
                let Hashed { shard, hash } = Hashed::of(&key);
                lookups.push(shard, Lookup { hash, key, insert, tag });
            }
        }
        index.find(self.side, lookups, matches, firing.first_shard(), |matches| {
            self.combine(changed, matches, offers, firing);
        });
        changed.clear();
    }

    fn combine(
        &self,
        copies: &Copies<KA, A>,
        matches: &mut Matches,
        offers: &mut Offers<K, L>,
        firing: &mut Firing,
    ) {
        matches.drain(&self.other.store.shards, firing.first_shard(), |mut shard, matches| {
            shard.fetch_stamped(matches.as_slice().iter().map(|(_, row)| row.slot()));
            for (tag, row) in matches {
                let (own, slot) = (&copies.elements[tag as usize], row.slot());
                let Some(offer) = self.offer(own, shard.key(slot), shard.value(slot), firing)
                else {
                    continue;
                };
                let cite = |used: &mut _| shard.cite(slot, used);
                self.send(offer, (copies, own), (row, cite), offers, firing);
            }
        });
        offers.flush_if_full(firing);
    }

    /// The key that a pair leads to, if any, and its value there.
    #[inline(always)]
    fn offer(
        &self,
        own: &Copied<KA, A>,
        key: &KB,
        value: Option<&B>,
        firing: &Firing,
    ) -> Option<(K, Option<L>)> {
        let target = firing.attempt(|| (self.key)(&own.key, key))??;
        let value = own.value.as_ref().zip(value).and_then(|(own_value, value)| {
            firing.attempt(|| (self.value)((&own.key, own_value), (key, value)))?
        });
        Some((target, value))
    }

    /// Adds a pair's offer, with the stamps and rows that it came from.
    #[inline(always)]
    fn send(
        &self,
        (key, value): (K, Option<L>),
        (copies, own): (&Copies<KA, A>, &Copied<KA, A>),
        (other, cite_other): (Row, impl FnOnce(&mut Vec<Stamp>)),
        offers: &mut Offers<K, L>,
        firing: &Firing,
    ) {
        // The left side's stamps go first, whichever side changed.
        match self.side {
            _ if value.is_none() || !offers.is_stamped() => {}
            Side::Left => {
                copies.cite(own, offers.used());
                cite_other(offers.used());
            }
            Side::Right => {
                cite_other(offers.used());
                copies.cite(own, offers.used());
            }
        }
        offers.push(firing, key, value, own.first.then(|| self.side.order(own.row, other)));
    }
}
