//! Which columns of a wide table its queries have read together.
//!
//! Each set of columns has a counter in the catalog for each week. Those take no version, so a query is in no writer's way.

mod order;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::{Lake, Table};

/// The order of fewer columns than this gains less than it costs to keep count.
const WIDE: usize = 32;
/// How many counters a table keeps, and for how long after its last query.
const MAX_COUNTERS: usize = 4096;
const MAX_WEEKS: u64 = 12;
/// PostgreSQL indexes no longer name. Such a query reads much of its table anyway.
const MAX_NAME_BYTES: usize = 2000;
const WEEK: u64 = 7 * 86_400;

/// Sets of field ids, each with how often it has been read.
#[derive(Debug, Default)]
pub(crate) struct Workload(Vec<(Vec<i32>, f64)>);

/// How often this process has come to each counter.
#[derive(Default)]
pub(crate) struct Seen(Mutex<HashMap<u64, u64>>);

impl Table {
    pub(crate) async fn workload(&self) -> Result<Workload> {
        match self.origins()?.len() {
            ..WIDE => Ok(Workload::default()),
            _ => self.lake.workload(self.id).await,
        }
    }

    pub(crate) async fn forget_workload(&self) -> Result<()> {
        let (catalog, prefix) = (&self.lake.catalog, prefix(self.id));
        let names = catalog.sequences(&prefix).await?.into_iter().map(|(name, _)| name);
        Ok(catalog.remove_sequences(&Vec::from_iter(names)).await?)
    }
}

impl Lake {
    /// Counts a query that reads some fields of a table with so many columns.
    pub(crate) async fn record(&self, table: u64, mut ids: Vec<i32>, columns: usize) -> Result<()> {
        if columns < WIDE || !(2..columns).contains(&ids.len()) {
            return Ok(());
        }
        ids.sort_unstable();
        let week =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / WEEK;
        let ids = Vec::from_iter(ids.iter().map(|id| format!("{id:x}"))).join(",");
        let name = format!("{}{week}/{ids}", prefix(table));
        let hash = xxh3_64(name.as_bytes());
        let count = self.caches.seen.count(hash);
        // A process writes at its first, second and fourth time, and so on, for all since the last.
        if name.len() <= MAX_NAME_BYTES && count.is_power_of_two() {
            let is_new = self.catalog.reserve(&name, count.div_ceil(2)).await? == 1;
            if is_new && hash.is_multiple_of(256) {
                self.workload(table).await?;
            }
        }
        Ok(())
    }

    /// It removes the counters that are too old or too many.
    async fn workload(&self, table: u64) -> Result<Workload> {
        let (prefix, mut counters) = (prefix(table), Vec::new());
        for (name, count) in self.catalog.sequences(&prefix).await? {
            let (week, ids) = name[prefix.len()..].split_once('/').unwrap_or_default();
            let ids = Vec::from_iter(ids.split(',').flat_map(|id| i32::from_str_radix(id, 16)));
            counters.push((week.parse::<u64>().unwrap_or(0), count, ids, name));
        }
        counters.sort_by_key(|&(week, count, ..)| Reverse((week, count)));
        let last = counters.first().map_or(0, |(week, ..)| *week);
        let kept = counters.partition_point(|(week, ..)| last - week < MAX_WEEKS).min(MAX_COUNTERS);
        let spent = Vec::from_iter(counters.drain(kept..).map(|(.., name)| name));
        self.catalog.remove_sequences(&spent).await?;
        let mut sets = BTreeMap::<_, f64>::new();
        for (week, count, ids, _) in counters {
            *sets.entry(ids).or_default() += count as f64 / (1 + last - week) as f64;
        }
        Ok(Workload(sets.into_iter().collect()))
    }
}

impl Workload {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Seen {
    fn count(&self, counter: u64) -> u64 {
        let mut all = self.0.lock();
        if all.len() > 16 * MAX_COUNTERS {
            all.clear();
        }
        *all.entry(counter).and_modify(|count| *count += 1).or_insert(1)
    }
}

fn prefix(table: u64) -> String {
    format!("reads/{table}/")
}
