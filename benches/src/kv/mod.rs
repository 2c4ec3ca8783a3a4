//! The key-value store. Every row has one column, of 100 bytes.

pub mod fronted;
pub mod history;
pub mod ours;
pub mod redb;
pub mod remote;
pub mod ycsb;

use std::ops::Range;
use std::time::{Duration, Instant};

use propnet::kv::{Resource, Store};

use crate::Result;
use crate::outcome::Checksum;

type Value = [u8; 100];

fn key(row: u64) -> String {
    format!("user{row}")
}

fn column(row: u64) -> Resource {
    Resource::column("ycsb", "usertable", &key(row), "field0")
}

/// A value that starts with a number.
fn value(number: u64) -> Value {
    std::array::from_fn(|at| number.to_le_bytes()[at % 8])
}

fn number(value: &[u8]) -> Result<u64> {
    Ok(u64::from_le_bytes(*value.first_chunk().ok_or("a value is cut short")?))
}

fn audit(store: &Store) -> Result<()> {
    Ok(store.enable(&"enable_dataprov_access /ycsb/usertable".parse()?).map(drop)?)
}

fn read(store: &Store, row: u64) -> Result<u64> {
    number(&store.get(&column(row))?.ok_or("a row has no value")?.value)
}

fn read_all(store: &Store, rows: u64) -> Result<Checksum> {
    (0..rows).map(|row| read(store, row)).collect()
}

/// The mean time of some steps, one after another.
fn mean(steps: Range<u64>, step: impl FnMut(u64) -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    steps.clone().try_for_each(step)?;
    Ok(started.elapsed() / (steps.end - steps.start) as u32)
}
