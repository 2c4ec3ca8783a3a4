//! Telling whether two records were made from the same ones, without listing those.

use std::io;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Edges;
use super::records::FIRST_RECORD;

/// Sums edges as they come. A record's fingerprint is the wrapping sum of the [terms](Self::term) of
/// all that it was made from.
#[derive(Debug, Default)]
pub struct Fingerprints(HashMap<u64, u64>);

impl Fingerprints {
    /// Notes an edge.
    pub fn note(&mut self, made: u64, used: u64) {
        let term = self.term(used);
        let sum = self.0.entry(made).or_default();
        *sum = sum.wrapping_add(term);
    }

    /// What a record or a partial result adds to the fingerprint of what is made from it.
    pub fn term(&self, used: u64) -> u64 {
        match used {
            FIRST_RECORD.. => xxh3_64(&used.to_le_bytes()),
            _ => self.0.get(&used).copied().unwrap_or(0),
        }
    }
}

impl Edges {
    /// A number for each record that was made. It is the same in two firings that made it from the
    /// same records, however they shared out the work.
    pub fn fingerprints(&self) -> io::Result<HashMap<u64, u64>> {
        let (mut sums, mut cursor) = (Fingerprints::default(), self.cursor());
        for summary in self.pages.iter().rev() {
            cursor.read(summary)?.pairs().for_each(|(made, used)| sums.note(made, used));
        }
        sums.0.retain(|&stamp, _| stamp >= FIRST_RECORD);
        Ok(sums.0)
    }
}
