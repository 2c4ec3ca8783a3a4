//! redb alone: with a transaction for each update, and with one for all the updates that are waiting.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::{iter, thread};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::ycsb::Contender;
use super::{key, number, value};
use crate::Result;

const ROWS: TableDefinition<&str, &[u8]> = TableDefinition::new("usertable");

#[derive(Clone)]
pub struct Single(Arc<Database>);

/// A row, its number, and who waits for it.
type Update = (u64, u64, mpsc::SyncSender<()>);

pub struct Grouped(Single, mpsc::Sender<Update>);

impl Single {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Database::create(folder.join("store.redb"))?.into()))
    }

    fn save(&self, rows: impl IntoIterator<Item = (u64, u64)>) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let mut table = transaction.open_table(ROWS)?;
        for (row, number) in rows {
            table.insert(&*key(row), &value(number)[..])?;
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

impl Contender for Single {
    fn load(&self, rows: Range<u64>) -> Result<()> {
        self.save(rows.map(|row| (row, row)))
    }

    fn update(&self, row: u64, number: u64) -> Result<()> {
        self.save([(row, number)])
    }

    fn read(&self, row: u64) -> Result<u64> {
        let table = self.0.begin_read()?.open_table(ROWS)?;
        number(table.get(&*key(row))?.ok_or("a row has no value")?.value())
    }
}

impl Grouped {
    pub fn open(folder: &Path) -> Result<Self> {
        let (database, (sender, updates)) = (Single::open(folder)?, mpsc::channel::<Update>());
        let writer = database.clone();
        thread::spawn(move || -> Result<()> {
            loop {
                let group = Vec::from_iter(iter::once(updates.recv()?).chain(updates.try_iter()));
                writer.save(group.iter().map(|&(row, number, _)| (row, number)))?;
                group.into_iter().try_for_each(|(.., waiter)| waiter.send(()))?;
            }
        });
        Ok(Self(database, sender))
    }
}

impl Contender for Grouped {
    fn load(&self, rows: Range<u64>) -> Result<()> {
        self.0.load(rows)
    }

    fn update(&self, row: u64, number: u64) -> Result<()> {
        let (waiter, saved) = mpsc::sync_channel(1);
        self.1.send((row, number, waiter))?;
        Ok(saved.recv()?)
    }

    fn read(&self, row: u64) -> Result<u64> {
        self.0.read(row)
    }
}
