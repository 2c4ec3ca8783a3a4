//! Bringing a new link up to date, by sending only what the peer lacks.
//!
//! Each end hashes its elements after its inbox has opened. So whatever changes meanwhile is sent,
//! or asked for, as on any link, and the two ends need not hash at the same moment. Only data is
//! hashed, since hosts with equal data often hold it under different stamps.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::codec::{decode_all, encode};
use super::digest::{Comparison, Item};
use super::inbox::Subscription;
use super::support::absorb;
use crate::hooks::ParcelError;
use crate::id::Row;
use crate::lattice::{Key, Lattice};

/// A value with more parts than this is compared piece by piece.
const LARGE: usize = 64;

pub(super) struct CatchUp {
    seed: u64,
    leads: bool,
    /// It is set up when it is first needed, by when retractions have been applied.
    comparison: Option<Comparison>,
}

impl CatchUp {
    pub fn new(seed: u64, leads: bool) -> Self {
        Self { seed, leads, comparison: None }
    }

    /// The next steps for the peer, in about `limit` bytes at most.
    pub fn take<K: Key, V: Lattice>(
        &mut self,
        changes: &Subscription<K, V>,
        limit: usize,
    ) -> Result<Vec<u8>, ParcelError> {
        let mut bytes = Vec::new();
        if self.leads || self.comparison.is_some() {
            let comparison = self.comparison(changes)?;
            while bytes.len() < limit
                && let Some(step) = comparison.next_step()
            {
                encode(&mut bytes, &step)?;
            }
        }
        Ok(bytes)
    }

    /// Takes the peer's steps, and puts what it lacks into the inbox.
    pub fn put<K: Key, V: Lattice>(
        &mut self,
        changes: &Subscription<K, V>,
        steps: &[u8],
    ) -> Result<(), ParcelError> {
        let malformed = |error: ParcelError| ParcelError::Digests(error.to_string());
        for step in decode_all(steps).map_err(malformed)? {
            let outcome = self.comparison(changes)?.handle(step);
            let mut lacked = outcome.map_err(|reason| ParcelError::Digests(reason.to_owned()))?;
            lacked.sort_unstable();
            for pieces in lacked.chunk_by(|a, b| a.0 == b.0) {
                let (row, hashes) = (pieces[0].0, pieces.iter().map(|piece| piece.1));
                if !self.offer_pieces(changes, row, hashes)? {
                    changes.inbox.push_whole(row);
                }
            }
        }
        Ok(())
    }

    fn comparison<K: Key, V: Lattice>(
        &mut self,
        changes: &Subscription<K, V>,
    ) -> Result<&mut Comparison, ParcelError> {
        if let Some(comparison) = self.comparison.take() {
            return Ok(self.comparison.insert(comparison));
        }
        let (mut items, mut buffer) = (Vec::new(), Vec::new());
        for shard in changes.store.each_shard() {
            for (slot, key, value) in shard.present() {
                let add = |hash, _: &V| items.push(Item::new(hash, shard.row(slot)));
                self.hash(key, value, &mut buffer, add)?;
            }
        }
        Ok(self.comparison.insert(Comparison::new(items, self.leads)))
    }

    /// Visits an element with its hash or, if it is large, each piece with its own.
    fn hash<V: Lattice>(
        &self,
        key: &impl Key,
        value: &V,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(u64, &V),
    ) -> Result<(), ParcelError> {
        let mut outcome = Ok(());
        let mut hash = |piece: &V| {
            buffer.clear();
            match encode(buffer, &(key, piece)) {
                Ok(()) => visit(xxh3_64_with_seed(buffer, self.seed), piece),
                Err(error) => outcome = Err(error),
            }
        };
        if value.size() > LARGE {
            value.for_each_piece(&mut hash);
        } else {
            hash(value);
        }
        outcome
    }

    /// Offers some pieces of a large element, each under the stamps that it came with. Gives false
    /// if that is not enough, as when the pieces have changed since they were hashed.
    fn offer_pieces<K: Key, V: Lattice>(
        &self,
        changes: &Subscription<K, V>,
        row: Row,
        hashes: impl Iterator<Item = u64>,
    ) -> Result<bool, ParcelError> {
        let (shard, slot) = (changes.store.lock(row.shard()), row.slot());
        let Some(value) = shard.value(slot).filter(|value| value.size() > LARGE) else {
            return Ok(false);
        };
        let (mut missing, mut lacked) = (HashSet::from_iter(hashes), None);
        self.hash(shard.key(slot), value, &mut Vec::new(), |hash, piece| {
            if missing.remove(&hash) {
                absorb(&mut lacked, piece.clone());
            }
        })?;
        let Some(lacked) = lacked.filter(|_| missing.is_empty()) else { return Ok(false) };
        if !changes.store.layout.stamped {
            changes.inbox.push_delta(row, lacked, None);
            return Ok(true);
        }
        let mut offered = None;
        for (stamp, write) in shard.writes(slot) {
            let mut part = None;
            write.for_each_piece(&mut |piece| {
                if lacked.covers(piece) {
                    absorb(&mut part, piece.clone());
                }
            });
            if let Some(part) = part {
                absorb(&mut offered, part.clone());
                changes.inbox.push_delta(row, part, Some(stamp));
            }
        }
        Ok(offered.is_some_and(|offered| offered.covers(&lacked)))
    }
}
