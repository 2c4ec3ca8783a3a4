//! From a key's hash to its position in a list.
//!
//! A large table is far larger than the caches, and a lookup's time is that of its cache misses.
//! That is why this is no library's table: an entry is four bytes in all, and the first probes of a
//! whole batch can be [started at once](Slots::guess).

use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use super::store::Member;
use crate::id::SHARDS;

/// A shard with up to this many keys is taken to be in the cache already.
pub(crate) const FITS_CACHE: usize = 128;

/// A key's shard, and its hash within that.
#[derive(Clone, Copy)]
pub(crate) struct Hashed {
    pub shard: usize,
    pub hash: u32,
}

impl Hashed {
    /// The seed is fixed, so that a simulated run can be repeated.
    pub fn of<K: Hash + Any>(key: &K) -> Self {
        if let Some(row) = Member::row_of(key) {
            return Self { shard: row.shard(), hash: 0 };
        }
        let hash = foldhash::quality::FixedState::default().hash_one(key);
        Self { shard: (hash >> 48) as usize % SHARDS, hash: hash as u32 }
    }
}

/// Open addressing with linear probing. With `2^n` entries, the low `n` bits of one are a slot plus
/// one, or zero if it is free, and its other bits are those of the key's hash.
#[derive(Default)]
pub(crate) struct Slots {
    entries: Vec<u32>,
}

impl Slots {
    /// The slot for which `is_key` holds.
    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(usize) -> bool) -> Option<usize> {
        self.probe(hash, is_key).ok()
    }

    /// The slot for which `is_key` holds, or else `len`, which the caller must then fill.
    /// `hashes` are those of the `len` keys so far.
    #[inline]
    pub fn find_or_add(
        &mut self,
        hash: u32,
        is_key: impl Fn(usize) -> bool,
        hashes: impl ExactSizeIterator<Item = u32>,
    ) -> usize {
        let len = hashes.len();
        match self.probe(hash, is_key) {
            Ok(slot) => return slot,
            Err(free) if len < self.entries.len() * 25 / 32 => self.set(free, hash, len),
            Err(_) => self.rebuild(hashes.chain([hash])),
        }
        len
    }

    /// The slot that a lookup would try first, or 0. It has no branch to mispredict, so in a loop
    /// the processor fetches for many keys at the same time.
    #[inline]
    pub fn guess(&self, hash: u32) -> usize {
        let entry = self.entries.get((hash & self.mask()) as usize).copied().unwrap_or(0);
        let slot = (entry & self.mask()).saturating_sub(1);
        std::hint::select_unpredictable((entry ^ hash) <= self.mask(), slot, 0) as usize
    }

    /// The key's slot, or the free entry where it belongs.
    #[inline]
    fn probe(&self, hash: u32, is_key: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mask = self.mask();
        let mut at = (hash & mask) as usize;
        while let Some(&entry) = self.entries.get(at).filter(|&&entry| entry != 0) {
            let slot = (entry & mask) as usize - 1;
            if (entry ^ hash) <= mask && is_key(slot) {
                return Ok(slot);
            }
            at = (at + 1) & mask as usize;
        }
        Err(at)
    }

    #[inline]
    fn mask(&self) -> u32 {
        (self.entries.len() as u32).wrapping_sub(1)
    }

    #[inline]
    fn set(&mut self, at: usize, hash: u32, slot: usize) {
        self.entries[at] = hash & !self.mask() | (slot as u32 + 1);
    }

    #[cold]
    fn rebuild(&mut self, hashes: impl Iterator<Item = u32>) {
        let size = (2 * std::mem::take(&mut self.entries).len()).max(4);
        // Pages from `calloc` would fault twice, when first probed and when first written.
        self.entries.resize(size, black_box(0));
        for (slot, hash) in hashes.enumerate() {
            if let Err(free) = self.probe(hash, |_| false) {
                self.set(free, hash, slot);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Slots;

    #[test]
    fn every_key_keeps_its_slot_however_the_hashes_collide() {
        let hashers: [fn(u32) -> u32; 4] =
            [|key| key.wrapping_mul(0x9e37_79b9), |_| 0, |_| u32::MAX, |key| key << 20];
        for hash in hashers {
            let (mut slots, mut keys) = (Slots::default(), Vec::new());
            for key in (0..2000).map(|step| step * 7 % 700) {
                let known = keys.iter().position(|&held| held == key);
                assert_eq!(slots.find(hash(key), |slot| keys[slot] == key), known);
                let hashes = keys.iter().map(|&key| hash(key));
                let slot = slots.find_or_add(hash(key), |slot| keys[slot] == key, hashes);
                assert_eq!(slot, known.unwrap_or(keys.len()));
                keys.extend(known.is_none().then_some(key));
                assert!(slots.guess(hash(key + 1)) < keys.len());
            }
        }
    }
}
