//! YCSB's workload A: half reads and half updates, of rows that are chosen by Zipf's law.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;
use std::{panic, thread};

use crate::Result;
use crate::outcome::{Checksums, Figure, Outcome};
use crate::random::Random;
use crate::store::folder;

const ROWS: u64 = 1_000_000;
const LOADED_AT_ONCE: u64 = 10_000;
const CLIENTS: usize = 16;
const OPERATIONS: usize = 160_000;
const SKEW: f64 = 0.99;

/// A write is on disk when its call returns.
pub trait Contender: Sync {
    /// Sets each row to its own number.
    fn load(&self, rows: Range<u64>) -> Result<()>;
    fn update(&self, row: u64, number: u64) -> Result<()>;
    fn read(&self, row: u64) -> Result<u64>;
}

/// Each row, and whether it is updated.
fn operations() -> Vec<(u64, bool)> {
    let weights = (1..=ROWS).scan(0.0, |sum, rank| {
        *sum += (rank as f64).powf(-SKEW);
        Some(*sum)
    });
    let (weights, mut random) = (Vec::from_iter(weights), Random::new(7));
    let operation = |_| {
        let point = random.next() as f64 / u64::MAX as f64 * weights[weights.len() - 1];
        let rank = weights.partition_point(|&sum| sum < point);
        // The popular rows are scattered over the keys.
        (Random::new(rank as u64).next() % ROWS, random.below(2) == 0)
    };
    (0..OPERATIONS).map(operation).collect()
}

/// Every update of a row gives it the same number, so their order does not matter.
pub fn answers() -> Checksums {
    let updated = operations().into_iter().filter_map(|(row, updates)| updates.then_some(row));
    let updated = HashSet::<u64>::from_iter(updated);
    let numbers = (0..ROWS).map(|row| if updated.contains(&row) { 3 * row } else { row });
    Checksums::from([(Figure::Update, numbers.collect())])
}

pub fn run<C: Contender>(open: fn(&Path) -> Result<C>) -> Result<Outcome> {
    let (folder, operations) = (folder()?, operations());
    let store = open(folder.path())?;
    let mut starts = (0..ROWS).step_by(LOADED_AT_ONCE as usize);
    starts.try_for_each(|start| store.load(start..start + LOADED_AT_ONCE))?;

    let perform = |&(row, updates): &(u64, bool)| match updates {
        true => store.update(row, 3 * row),
        false => store.read(row).map(drop),
    };
    let started = Instant::now();
    thread::scope(|scope| {
        let shares = operations.chunks(OPERATIONS / CLIENTS);
        let clients =
            Vec::from_iter(shares.map(|share| scope.spawn(|| share.iter().try_for_each(perform))));
        let mut outcomes = clients.into_iter().map(thread::ScopedJoinHandle::join);
        outcomes.try_for_each(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    let time = started.elapsed();
    let checksum = (0..ROWS).map(|row| store.read(row)).collect::<Result<_>>()?;
    Ok(Outcome::of(Figure::Update, time, || checksum))
}
