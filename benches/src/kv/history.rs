//! A long history of a few rows, and then `LAST` on those.

use propnet::kv::{Batch, Query, Store};

use super::{audit, column, mean, number, value};
use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};
use crate::store::folder;

pub const USUAL: u64 = 1_000_000;
pub const SHORT: u64 = 10;
const QUERIES: u64 = 10_000;

fn rows(records: u64) -> u64 {
    records.min(1000)
}

pub fn answers(records: u64) -> Checksums {
    let last = Checksum::from_iter(records - rows(records)..records);
    Checksums::from([(Figure::Insert, last), (Figure::Read, last)])
}

pub fn run(records: u64) -> Result<Outcome> {
    let (folder, rows) = (folder()?, rows(records));
    let store = Store::open(&folder)?;
    audit(&store)?;
    let put = mean(0..records / rows, |round| {
        let put = |batch: Batch, row| batch.put(&column(row), value(round * rows + row));
        Ok(store.apply((0..rows).fold(Batch::new(), put)).map(drop)?)
    })?;

    // Opened anew, it has none of the history in memory.
    drop(store);
    let store = Store::open(&folder)?;
    let last = |row| {
        let record =
            store.query(&Query::last(column(row))).next().ok_or("there is no record")??;
        number(&record.value.unwrap_or_default())
    };
    let query = mean(0..QUERIES, |n| last(n % rows).map(drop))?;
    let checksum = (0..rows).map(last).collect::<Result<_>>()?;
    let mut outcome = Outcome::of(Figure::Insert, put / rows as u32, || checksum);
    outcome.record(Figure::Read, query, || checksum);
    Ok(outcome)
}
