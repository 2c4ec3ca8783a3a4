//! The stamps that a walk has reached.

use std::ops::RangeInclusive;

use super::records::{FIRST_RECORD, Records};

/// Partial results have dense stamps, so they get a bit each.
pub(super) struct Marks {
    partial: Vec<u64>,
    pub records: Records,
}

impl Marks {
    /// Marks for a firing with this many partial results. Stamps beyond those are never marked.
    pub fn new(partial_results: u64, records: Records) -> Self {
        Self { partial: vec![0; partial_results.div_ceil(64) as usize], records }
    }

    #[inline]
    pub fn has(&self, stamp: u64) -> bool {
        match stamp {
            FIRST_RECORD.. => self.records.contains(stamp),
            _ => self
                .partial
                .get((stamp / 64) as usize)
                .is_some_and(|word| word >> (stamp % 64) & 1 == 1),
        }
    }

    #[inline]
    pub fn add(&mut self, stamp: u64) {
        if stamp >= FIRST_RECORD {
            self.records.insert(stamp);
        } else if let Some(word) = self.partial.get_mut((stamp / 64) as usize) {
            *word |= 1 << (stamp % 64);
        }
    }

    /// False only if it has none of these.
    pub fn may_have(&self, stamps: &RangeInclusive<u64>) -> bool {
        let (first, last) = ((stamps.start() / 64) as usize, (stamps.end() / 64) as usize);
        let words = self.partial.iter().take(last.saturating_add(1)).skip(first);
        words.copied().any(|word| word != 0) || self.records.any_in(stamps.clone())
    }
}
