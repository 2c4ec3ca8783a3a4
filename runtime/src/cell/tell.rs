//! How writes from outside the network enter a cell.

use super::buckets::Buckets;
use super::codec::decode_all;
use super::slots::Hashed;
use super::store::Store;
use super::writer::Writer;
use crate::hooks::{ParcelError, Stamp, Teller, Verdict};
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// Some of what a source says.
pub(crate) struct Batch<K, V> {
    entries: Vec<(K, V)>,
    /// The numbers of the entries, if they are records: the first of each run, and its length.
    numbers: Vec<(u64, u32)>,
}

impl<K, V> Batch<K, V> {
    pub fn with_capacity(entries: usize) -> Self {
        Self { entries: Vec::with_capacity(entries), numbers: Vec::new() }
    }

    /// Either every entry of a batch has a number, or none has.
    #[inline]
    pub fn push(&mut self, number: Option<u64>, key: K, value: V) {
        self.entries.push((key, value));
        match (number, self.numbers.last_mut()) {
            (None, _) => {}
            (Some(_), Some((first, len))) if first.checked_add(u64::from(*len)) == number => {
                *len += 1;
            }
            (Some(number), _) => self.numbers.push((number, 1)),
        }
    }
}

impl<K: Key, V: Lattice> Store<K, V> {
    /// Tells the records of a [`Deposit`](crate::hooks::Deposit).
    pub(super) fn tell_encoded(
        &self,
        teller: Teller,
        records: &[u8],
        firing: &mut Firing,
    ) -> Result<(), ParcelError> {
        let records = decode_all::<(Option<u64>, K, V)>(records)?;
        if records.windows(2).any(|pair| pair[0].0.is_some() != pair[1].0.is_some()) {
            return Err(ParcelError::value("only some of the records are numbered"));
        }
        let mut batch = Batch::with_capacity(records.len());
        for (number, key, mut value) in records {
            self.check(&key)?;
            value.admit().map_err(ParcelError::value)?;
            batch.push(number, key, value);
        }
        self.tell(teller, batch, firing);
        Ok(())
    }

    /// Merges what a source says. A stamped cell also keeps it, to fill elements again later.
    pub(crate) fn tell(&self, teller: Teller, batch: Batch<K, V>, firing: &mut Firing) {
        let Batch { entries, numbers } = batch;
        let Some(stamper) = firing.core.stamper().filter(|_| self.layout.stamped) else {
            return self.locate_each(entries, firing, |writer, slot, value| {
                writer.merge_as(slot, value, None);
            });
        };

        // Stamps are given in the order told, which keeps a source's records sorted.
        let mut rows = vec![Row::default(); entries.len()];
        let mut writes = Buckets::new();
        let entries = entries.into_iter().zip(0_u32..).map(|((key, value), at)| (key, (at, value)));
        self.locate_each(entries, firing, |writer, slot, (at, value)| {
            let row = writer.row(slot);
            rows[at as usize] = row;
            writes.push(row.shard(), (slot as u32, at, value));
        });
        let mut stamps = Vec::with_capacity(rows.len());
        stamper.with_pen(&mut |pen| {
            if numbers.is_empty() {
                pen.told(self.layout.id, teller, None, &rows, &mut stamps);
            }
            for &(first, len) in &numbers {
                let rows = &rows[stamps.len()..][..len as usize];
                pen.told(self.layout.id, teller, Some(first), rows, &mut stamps);
            }
        });
        writes.drain(&self.shards, 0, |shard, writes| {
            let mut writer = Writer::new(shard, &mut firing.woken);
            for (slot, at, value) in writes {
                let (stamp, verdict) = stamps[at as usize];
                writer.tell(slot as usize, value, stamp, verdict);
            }
        });
    }

    /// Visits each item with the slot of its key, with each shard locked once.
    pub(super) fn locate_each<T>(
        &self,
        items: impl IntoIterator<Item = (K, T)>,
        firing: &mut Firing,
        mut visit: impl FnMut(&mut Writer<K, V>, usize, T),
    ) {
        let hashed = items.into_iter().map(|(key, item)| {
            let Hashed { shard, hash } = self.hash(&key);
            (shard, (hash, key, item))
        });
        Buckets::from_iter(hashed).drain(&self.shards, 0, |shard, items| {
            let mut writer = Writer::new(shard, &mut firing.woken);
            writer.fetch(writer.guesses(items.as_slice().iter().map(|item| item.0)));
            for (hash, key, item) in items {
                let slot = writer.locate(hash, key);
                visit(&mut writer, slot, item);
            }
        });
    }
}

impl<K, V: Lattice> Writer<'_, K, V> {
    /// Does with a told value what the verdict says.
    #[inline]
    pub(super) fn tell(&mut self, slot: usize, value: V, stamp: Stamp, verdict: Verdict) {
        if verdict == Verdict::Discard {
            return;
        }
        let (row, stands, shard) = (self.row(slot), verdict == Verdict::Merge, &mut **self);
        let (Some(stamped), element) = (&mut shard.stamped, &shard.elements[slot].1) else {
            return;
        };
        stamped.unsaved.iter_mut().for_each(|unsaved| unsaved.added(row));
        if stands && element.is_none() && !stamped.told.has_any(slot) {
            stamped.keep_in_place(slot);
        } else {
            stamped.keep_told(slot, element, stamp, value.clone());
        }
        if stands {
            self.merge(slot, value, || stamp);
        }
    }
}
