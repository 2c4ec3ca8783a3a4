//! How a firing's results enter a cell.

use super::buckets::Buckets;
use super::slots::Hashed;
use super::stamp_batch::{Citations, Grounds, StampBatch, gather};
use super::store::Store;
use super::writer::Writer;
use crate::hooks::Stamp;
use crate::id::Row;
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
    citations: Citations,
}

pub(super) struct Offer<K, V> {
    pub hash: u32,
    pub key: K,
    pub value: Option<V>,
}

impl<'a, K: Key, V: Lattice> Offers<'a, K, V> {
    pub fn new(table: &'a Store<K, V>) -> Self {
        let (offers, grounds) = (Buckets::new(), Buckets::new());
        Self { table, offers, len: 0, grounds, citations: Citations::default() }
    }

    /// Where to put the stamps that the next offer rests on, beside those of the whole firing.
    pub fn used(&mut self) -> &mut Vec<Stamp> {
        &mut self.citations.next
    }

    /// Adds an offer. One with no value still records that `from` leads to `key`.
    #[inline(always)]
    pub fn push(&mut self, firing: &Firing, key: K, value: Option<V>, from: Option<[Row; 2]>) {
        let (value, stamped) = (value.and_then(|value| firing.admit(value)), self.is_stamped());
        if value.is_none() && !(stamped && from.is_some()) {
            return self.used().clear();
        }
        let Hashed { shard, hash } = self.table.hash(&key);
        self.offers.push(shard, Offer { hash, key, value });
        self.len += 1;
        if stamped {
            self.grounds.push(shard, Grounds { used: self.citations.take(), from });
        }
        self.used().clear();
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
        let (table, first_shard) = (self.table, firing.first_shard());
        let Firing { core, task, used, woken, .. } = firing;
        let mut batch = (core.stamper().filter(|_| self.is_stamped())).map(|stamper| {
            StampBatch::new(stamper, table.layout.id, task.propagator, used, &self.citations)
        });
        self.offers.drain(&table.shards, first_shard, |shard, offers| {
            let writer = &mut Writer::new(shard, woken);
            writer.fetch_stamped(writer.guesses(offers.as_slice().iter().map(|offer| offer.hash)));
            if let Some(batch) = &mut batch {
                return batch.merge(writer, offers.zip(self.grounds.of(writer.number).drain(..)));
            }
            for Offer { hash, key, value } in offers {
                let slot = writer.locate(hash, key);
                value.into_iter().for_each(|value| writer.merge_as(slot, value, None));
            }
        });
        self.citations.clear();
        self.len = 0;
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
