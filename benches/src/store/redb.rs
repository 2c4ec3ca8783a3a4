//! redb alone, with its own defaults. To open it is to read it all into a map, as ours does.

use std::collections::HashMap;
use std::time::Instant;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::{Entry, folder, save_singly, split};
use crate::Result;
use crate::bulk::checksum;
use crate::outcome::{Figure, Outcome};

const ENTRIES: TableDefinition<&str, u64> = TableDefinition::new("entries");

pub fn run(entries: &[Entry]) -> Result<Outcome> {
    let (folder, (first, rest)) = (folder()?, split(entries));
    let path = folder.path().join("store.redb");
    let sum = |found: HashMap<String, u64>| checksum(entries, |key| found.get(key).copied());

    let database = Database::create(&path)?;
    let started = Instant::now();
    save(&database, first)?;
    let (time, found) = (started.elapsed(), load(&database)?);
    let mut outcome = Outcome::of(Figure::Initial, time, || sum(found));

    let time = save_singly(rest, |entry| save(&database, std::slice::from_ref(entry)))?;
    let found = load(&database)?;
    outcome.record(Figure::Insert, time, || sum(found));

    drop(database);
    let started = Instant::now();
    let found = load(&Database::open(&path)?)?;
    outcome.record(Figure::Reopen, started.elapsed(), || sum(found));
    Ok(outcome)
}

fn save(database: &Database, entries: &[Entry]) -> Result<()> {
    let transaction = database.begin_write()?;
    let mut table = transaction.open_table(ENTRIES)?;
    for (key, value) in entries {
        table.insert(key.as_str(), value)?;
    }
    drop(table);
    Ok(transaction.commit()?)
}

fn load(database: &Database) -> Result<HashMap<String, u64>> {
    let table = database.begin_read()?.open_table(ENTRIES)?;
    let entries =
        table.iter()?.map(|entry| entry.map(|(key, value)| (key.value().into(), value.value())));
    Ok(entries.collect::<std::result::Result<_, _>>()?)
}
