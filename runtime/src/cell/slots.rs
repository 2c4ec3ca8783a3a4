//! From a key's hash to its position in a list.
//!
//! A large table is far larger than the caches, and a lookup's time is that of its cache misses.
//! This is not hashbrown because of those: an entry is four bytes in all, and the first probes of a
//! whole batch can be [started at once](Slots::touch).

use std::any::Any;
use std::hash::{BuildHasher, Hash};

use super::store::Member;
use crate::id::SHARDS;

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

/// How many entries are compared at once. They fill half a cache line.
const WIDTH: usize = 8;

/// Its entries are filled from the first.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u32; WIDTH]);

impl Bucket {
    fn len(&self) -> usize {
        self.0.iter().map(|&entry| u32::from(entry != 0)).sum::<u32>() as usize
    }
}

/// Open addressing, by buckets. With room for `2^n` entries, the low `n` bits of one are a slot
/// plus one, and its other bits are those of the key's hash. A free one is zero.
#[derive(Default)]
pub(crate) struct Slots {
    buckets: Box<[Bucket]>,
}

impl Slots {
    /// The slot for which `is_key` holds. Here and below, it may be asked of one that is out of range.
    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(usize) -> bool) -> Option<usize> {
        self.probe(hash, is_key).ok()
    }

    /// The slot for which `is_key` holds, or else the next, which the caller must then fill.
    /// `hashes` are those of the keys so far.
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
            Err(bucket) if len < self.buckets.len() * (WIDTH - 2) => self.add(bucket, hash, len),
            Err(_) => self.rebuild(hashes.chain([hash])),
        }
        len
    }

    /// Brings a key's bucket into the cache. It has no branch to mispredict, so in a loop the
    /// processor fetches for many keys at the same time.
    #[inline]
    pub fn touch(&self, hash: u32) -> u32 {
        self.buckets.get(self.home(hash)).map_or(0, |bucket| bucket.0[0])
    }

    /// Nearly always the key's slot, if it has one. Otherwise it is some slot, or 0. It has no branch
    /// either.
    #[inline]
    pub fn guess(&self, hash: u32) -> usize {
        let bucket = self.buckets.get(self.home(hash));
        bucket.map_or(0, |bucket| self.matching(bucket, hash)).saturating_sub(1) as usize
    }

    /// The key's slot, or the bucket where it belongs.
    #[inline]
    fn probe(&self, hash: u32, is_key: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let (mask, mut at) = (self.mask(), self.home(hash));
        while let Some(bucket) = self.buckets.get(at) {
            if let Some(likely) = self.matching(bucket, hash).checked_sub(1) {
                if is_key(likely as usize) {
                    return Ok(likely as usize);
                }
                let matching = bucket.0.iter().filter(|&&entry| entry != 0 && entry ^ hash <= mask);
                let mut slots = matching.map(|entry| (entry & mask) as usize - 1);
                if let Some(slot) = slots.find(|&slot| is_key(slot)) {
                    return Ok(slot);
                }
            }
            if bucket.0[WIDTH - 1] == 0 {
                break;
            }
            at = (at + 1) & (self.buckets.len() - 1);
        }
        Err(at)
    }

    /// The low bits of the entries that have the hash's high bits, all or-ed together.
    #[inline]
    fn matching(&self, bucket: &Bucket, hash: u32) -> u32 {
        let mask = self.mask();
        let matches = |&entry: &u32| entry & u32::from((entry ^ hash) & !mask == 0).wrapping_neg();
        bucket.0.iter().map(matches).fold(0, |all, entry| all | entry) & mask
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        (hash & self.mask()) as usize / WIDTH
    }

    #[inline]
    fn mask(&self) -> u32 {
        ((self.buckets.len() * WIDTH) as u32).wrapping_sub(1)
    }

    #[inline]
    fn add(&mut self, bucket: usize, hash: u32, slot: usize) {
        let entry = hash & !self.mask() | (slot as u32 + 1);
        let bucket = &mut self.buckets[bucket];
        bucket.0[bucket.len()] = entry;
    }

    #[cold]
    fn rebuild(&mut self, hashes: impl Iterator<Item = u32>) {
        let size = (2 * std::mem::take(&mut self.buckets).len()).max(1);
        self.buckets = vec![Bucket::default(); size].into();
        // Counting beside the buckets spares a wait for each one's last write.
        let mut lens = vec![0_u8; size];
        for (slot, hash) in hashes.enumerate() {
            let mut at = self.home(hash);
            while usize::from(lens[at]) == WIDTH {
                at = (at + 1) & (size - 1);
            }
            self.buckets[at].0[usize::from(lens[at])] = hash & !self.mask() | (slot as u32 + 1);
            lens[at] += 1;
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
                assert_eq!(slots.find(hash(key), |slot| keys.get(slot) == Some(&key)), known);
                let hashes = keys.iter().map(|&key| hash(key));
                let slot = slots.find_or_add(hash(key), |slot| keys.get(slot) == Some(&key), hashes);
                assert_eq!(slot, known.unwrap_or(keys.len()));
                keys.extend(known.is_none().then_some(key));
            }
        }
    }
}
