//! Saving a map to disk: first at once, then key by key from many threads, and opening it again.

pub mod ours;
pub mod redb;

use std::time::{Duration, Instant};
use std::{panic, thread};

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure};

const WRITERS: usize = 16;

/// How many of the entries are written one at a time.
const SINGLE: usize = 100 * WRITERS;

type Entry = (String, u64);

/// Those that are saved at once, and the others.
fn split(entries: &[Entry]) -> (&[Entry], &[Entry]) {
    entries.split_at(entries.len() - SINGLE)
}

/// A folder on the disk that has the build, since that for temporary files may be in memory.
pub fn folder() -> Result<tempfile::TempDir> {
    let program = std::env::current_exe()?;
    Ok(tempfile::tempdir_in(program.parent().ok_or("the program is in no folder")?)?)
}

/// Shares the entries out among the writers, and gives the time that has passed for each entry.
fn save_singly(entries: &[Entry], save: impl Fn(&Entry) -> Result<()> + Sync) -> Result<Duration> {
    let started = Instant::now();
    thread::scope(|scope| {
        let shares = entries.chunks(SINGLE / WRITERS);
        let writers =
            Vec::from_iter(shares.map(|share| scope.spawn(|| share.iter().try_for_each(&save))));
        let mut outcomes = writers.into_iter().map(thread::ScopedJoinHandle::join);
        outcomes.try_for_each(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    Ok(started.elapsed() / SINGLE as u32)
}

pub fn answers(entries: &[Entry]) -> Checksums {
    let weigh = |entries: &[Entry]| -> Checksum {
        (1..).zip(entries).map(|(weight, (_, value))| value.wrapping_mul(weight)).collect()
    };
    let (first, all) = (weigh(split(entries).0), weigh(entries));
    Checksums::from([(Figure::Initial, first), (Figure::Insert, all), (Figure::Reopen, all)])
}
