//! How a firing's results enter a cell.

use std::ops::Range;

use super::buckets::Buckets;
use super::contributors::Contributor;
use super::slots::Hashed;
use super::store::Store;
use super::writer::Writer;
use crate::hooks::{Pen, Stamp};
use crate::id::{Place, PropagatorId, Row};
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// How many offers to collect before merging them. More would only crowd the caches.
const BATCH: usize = 1 << 14;

/// Offers on their way to a table.
pub(crate) struct Offers<'a, K, V> {
    table: &'a Store<K, V>,
    offers: Buckets<Offer<K, V>>,
    len: usize,
    /// If the table is stamped, the grounds of each offer, in the same order.
    grounds: Buckets<Grounds>,
    used: Vec<Stamp>,
    /// Where the stamps of the next offer start.
    cited: usize,
}

struct Offer<K, V> {
    hash: u32,
    key: K,
    value: Option<V>,
}

struct Grounds {
    used: Range<u32>,
    /// The rows that it came from, if they have not led to this key before.
    from: Option<[Row; 2]>,
}

impl<'a, K: Key, V: Lattice> Offers<'a, K, V> {
    pub fn new(table: &'a Store<K, V>) -> Self {
        let (offers, grounds) = (Buckets::new(), Buckets::new());
        Self { table, offers, len: 0, grounds, used: Vec::new(), cited: 0 }
    }

    /// Where to put the stamps that the next offer rests on, beside those of the whole firing.
    pub fn used(&mut self) -> &mut Vec<Stamp> {
        &mut self.used
    }

    /// Adds an offer. One with no value still records that `from` leads to `key`.
    #[inline(always)]
    pub fn push(&mut self, firing: &Firing, key: K, value: Option<V>, from: Option<[Row; 2]>) {
        let (value, stamped) = (value.and_then(|value| firing.admit(value)), self.is_stamped());
        if value.is_none() && !(stamped && from.is_some()) {
            return self.used.truncate(self.cited);
        }
        let Hashed { shard, hash } = self.table.hash(&key);
        self.offers.push(shard, Offer { hash, key, value });
        self.len += 1;
        if stamped {
            let used = self.cited as u32..self.used.len() as u32;
            self.cited = self.used.len();
            self.grounds.push(shard, Grounds { used, from });
        }
    }

    pub fn is_stamped(&self) -> bool {
        self.table.layout.stamped
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether there are offers, and all go to this one shard of the table.
    pub fn stay_in(&self, shard: usize) -> bool {
        self.offers.is_only(shard)
    }

    pub fn flush_if_full(&mut self, firing: &mut Firing) {
        if self.len >= BATCH {
            self.flush(firing);
        }
    }

    /// Merges the offers. The caller must hold no shard's lock.
    pub fn flush(&mut self, firing: &mut Firing) {
        let (table, by) = (self.table, firing.task.propagator);
        let stamper = firing.core.stamper().filter(|_| table.layout.stamped);
        let mut winners = Vec::new();
        self.offers.drain(&table.shards, firing.first_shard(), |shard, offers| {
            let mut writer = Writer::new(shard, &mut firing.woken);
            let hashes = offers.as_slice().iter().map(|offer| offer.hash);
            writer.fetch_stamped(writer.guesses(hashes));
            let Some(stamper) = stamper else {
                for Offer { hash, key, value } in offers {
                    let slot = writer.locate(hash, key);
                    value.into_iter().for_each(|value| writer.merge_as(slot, value, None));
                }
                return;
            };
            for (offer, Grounds { used, from }) in
                offers.zip(self.grounds.of(writer.number).drain(..))
            {
                let slot = writer.locate(offer.hash, offer.key);
                if let Some(rows) = from {
                    writer.contributed(slot, Contributor { by, rows });
                }
                if let Some(value) = offer.value.filter(|value| writer.would_take(slot, value)) {
                    winners.push((slot, value, used));
                }
            }
            if winners.is_empty() {
                return;
            }
            // The lookups are done and most losers are out, so the stamper is held only briefly.
            stamper.with_pen(&mut |pen| {
                gather(pen, table.place(writer.row(winners[0].0)), by, &mut firing.used);
                let shared = firing.used.len();
                for (slot, value, used) in winners.drain(..) {
                    let place = table.place(writer.row(slot));
                    let mut used = &self.used[used.start as usize..used.end as usize];
                    if shared > 0 {
                        firing.used.truncate(shared);
                        firing.used.extend(used);
                        used = &firing.used;
                    }
                    writer.merge(slot, value, || pen.derived(place, by, used));
                }
                firing.used.truncate(shared);
            });
        });
        self.used.clear();
        (self.len, self.cited) = (0, 0);
    }
}

impl<K: Key, V: Lattice> Store<K, V> {
    /// Merges one offer that rests on all that the firing has read.
    #[inline]
    pub(crate) fn offer(&self, row: Row, value: V, firing: &mut Firing) {
        let Some(value) = firing.admit(value) else { return };
        let mut writer = self.writer(row.shard(), &mut firing.woken);
        writer.merge(row.slot(), value, || {
            let mut stamp = None;
            firing.core.stamper().into_iter().for_each(|stamper| {
                stamper.with_pen(&mut |pen| {
                    if std::mem::replace(&mut firing.has_written, true) {
                        gather(pen, self.place(row), firing.task.propagator, &mut firing.used);
                    }
                    stamp =
                        Some(pen.derived(self.place(row), firing.task.propagator, &firing.used));
                });
            });
            stamp.expect("a network with a stamped cell has a stamper, which lends its pen")
        });
    }
}

/// Replaces a firing's stamps by one, if they are too many to repeat for each of its writes.
fn gather(pen: &mut dyn Pen, first: Place, by: PropagatorId, used: &mut Vec<Stamp>) {
    const FEW: usize = 16;
    if used.len() > FEW {
        *used = vec![pen.gathered(first, by, used)];
    }
}
