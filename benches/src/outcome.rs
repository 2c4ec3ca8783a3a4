//! What a trial measures.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Result;

/// Something measured, of which less is better. Memory is in bytes, and the rest in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Figure {
    /// From nothing to the first complete answer.
    Initial,
    Update,
    Insert,
    Delete,
    Read,
    RoundTrip,
    /// From a closed store to all of it in memory.
    Reopen,
    /// The process's peak resident set.
    Memory,
}

pub type Figures = BTreeMap<Figure, f64>;

/// The number and the wrapping sum of some values that stand for an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub count: u64,
    pub sum: u64,
}

/// The answer at the end of each timed phase.
pub type Checksums = BTreeMap<Figure, Checksum>;

impl FromIterator<u64> for Checksum {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        values.into_iter().fold(Self::default(), |Self { count, sum }, value| Self {
            count: count + 1,
            sum: sum.wrapping_add(value),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub figures: Figures,
    pub checksums: Checksums,
}

impl Outcome {
    /// The outcome of a trial that has one phase.
    pub fn of(figure: Figure, time: Duration, checksum: impl FnOnce() -> Checksum) -> Self {
        let mut outcome = Self::default();
        outcome.record(figure, time, checksum);
        outcome
    }

    /// Ends a phase. The checksum comes last, so that it adds to neither its time nor its memory.
    pub fn record(&mut self, figure: Figure, time: Duration, checksum: impl FnOnce() -> Checksum) {
        self.figures.insert(figure, time.as_secs_f64());
        self.figures.extend(peak_memory().map(|bytes| (Figure::Memory, bytes)));
        self.checksums.insert(figure, checksum());
    }
}

fn peak_memory() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = peak.strip_suffix("kB")?.trim().parse().ok()?;
    Some(kibibytes * 1024.0)
}

pub fn expect<T: PartialEq + std::fmt::Debug>(what: &str, found: T, known: T) -> Result<()> {
    if found == known { Ok(()) } else { Err(format!("{what} is {found:?}, not {known:?}").into()) }
}
