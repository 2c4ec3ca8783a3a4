//! How far long work has come.

use std::sync::atomic::{AtomicU64, Ordering};

/// Counts work as it is done. A scan reports to the one that is an extension of its session.
#[derive(Debug, Default)]
pub struct Progress {
    bytes_expected: AtomicU64,
    bytes_read: AtomicU64,
    rows_read: AtomicU64,
    rows_written: AtomicU64,
}

/// A reading of [`Progress`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The size of the files that are to be read, as far as is known yet.
    pub bytes_expected: u64,
    /// How much of that has been read or passed over.
    pub bytes_read: u64,
    /// Rows that have come from files.
    pub rows_read: u64,
    /// Rows that have gone to tables.
    pub rows_written: u64,
}

impl Progress {
    /// Notes that there is this much more to read.
    pub fn expect(&self, bytes: u64) {
        self.bytes_expected.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Notes what has been read.
    pub fn read(&self, bytes: u64, rows: u64) {
        self.bytes_read.fetch_add(bytes, Ordering::Relaxed);
        self.rows_read.fetch_add(rows, Ordering::Relaxed);
    }

    /// Notes what has been written.
    pub fn wrote(&self, rows: u64) {
        self.rows_written.fetch_add(rows, Ordering::Relaxed);
    }

    /// The totals so far. They never fall.
    pub fn tally(&self) -> Tally {
        let [bytes_expected, bytes_read, rows_read, rows_written] =
            [&self.bytes_expected, &self.bytes_read, &self.rows_read, &self.rows_written]
                .map(|count| count.load(Ordering::Relaxed));
        Tally { bytes_expected, bytes_read, rows_read, rows_written }
    }
}
