//! How writes from outside the network enter a cell.

use super::buckets::Buckets;
use super::store::{Store, shard_of};
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// One thing that a source says.
pub(crate) struct Told<K, V> {
    pub record: Option<u64>,
    pub key: K,
    pub value: V,
}

impl<K: Key, V: Lattice> Store<K, V> {
    /// Merges what `source` says. A stamped cell also keeps it, to fill elements again later.
    pub(crate) fn tell(
        &self,
        source: &str,
        told: impl Iterator<Item = Told<K, V>>,
        firing: &mut Firing,
    ) {
        let (keys, told): (Vec<_>, Vec<_>) =
            told.map(|told| (told.key, (told.record, told.value))).unzip();
        let rows = self.locate_all(keys);

        // Stamps are given in the order told, which keeps a source's records sorted.
        let mut stamps = Vec::new();
        if let Some(stamper) = firing.core.stamper().filter(|_| self.layout.stamped) {
            stamper.with_pen(&mut |pen| {
                let records = told.iter().zip(&rows);
                stamps.extend(records.map(|((record, _), &row)| {
                    let stamp = pen.told(self.place(row), source, *record);
                    (stamp, pen.stands(stamp))
                }));
            });
        }

        let mut stamps = stamps.into_iter();
        let writes = told.into_iter().zip(rows);
        let mut writes: Buckets<_> = writes
            .map(|((_, value), row)| (row.shard(), (row.slot(), value, stamps.next())))
            .collect();
        writes.drain(0, |shard, writes| {
            let mut writer = self.writer(shard, &mut firing.woken);
            for (slot, value, stamp) in writes {
                if let (Some(stamped), Some((stamp, _))) = (&mut writer.stamped, stamp) {
                    stamped.told.push(slot, (stamp, value.clone()));
                }
                if stamp.is_none_or(|(_, stands)| stands) {
                    writer.merge_as(slot, value, stamp.map(|(stamp, _)| stamp));
                }
            }
        });
    }

    /// The row of each key, with each shard locked once.
    pub(super) fn locate_all(&self, keys: Vec<K>) -> Vec<Row> {
        let mut rows = vec![Row::default(); keys.len()];
        let keys = keys.into_iter().enumerate();
        let mut keys: Buckets<_> = keys.map(|(at, key)| (shard_of(&key), (at, key))).collect();
        keys.drain(0, |shard, keys| {
            let mut shard = self.lock(shard);
            for (at, key) in keys {
                let slot = shard.locate(key);
                rows[at] = shard.row(slot);
            }
        });
        rows
    }
}
