//! One redb file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{Builder, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use super::StoreError;
use super::disk::{Batch, Pair, Stored, after, fill_page};
use super::shadow::Shadow;
use crate::fault::panic_message;

/// Raise it with any change to the tables, to [records](super::record) or to what a stamper shelves.
const VERSION: u32 = 1;

/// Every format has this table, with its version.
const FORMAT: TableDefinition<(), u32> = TableDefinition::new("propnet format");
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");

const CACHE_BYTES: usize = 32 << 20;

pub(super) type Outcome<T> = Result<T, redb::Error>;
type Snapshot = Arc<ReadOnlyTable<&'static [u8], &'static [u8]>>;

#[derive(Debug)]
pub(super) struct Database {
    /// The entries as last committed, kept so that a read opens no transaction.
    entries: Mutex<Option<Snapshot>>,
    redb: redb::Database,
}

/// Runs redb on a file, and puts its errors in our words. Damage can make it panic.
pub(super) fn attempt<T>(path: &Path, work: impl FnOnce() -> Outcome<T>) -> Stored<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let outcome = outcome.map_err(|panic| StoreError::damaged(path, panic_message(&*panic)))?;
    outcome.map_err(|error| match error {
        redb::Error::Io(error) => StoreError::io(path, &error),
        redb::Error::DatabaseAlreadyOpen => StoreError::InUse { path: path.to_owned() },
        redb::Error::Corrupted(reason) => StoreError::damaged(path, reason),
        redb::Error::TableDoesNotExist(_) => {
            StoreError::damaged(path, "it is empty, or not propnet's")
        }
        error => StoreError::Io { path: path.to_owned(), reason: error.to_string() },
    })
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// Checks every checksum of a file, and its version, and leaves it as it is.
pub(super) fn verify(path: &Path) -> Stored<()> {
    let found = attempt(path, || {
        let shadow = Shadow::new(File::open(path)?)?;
        let redb = builder().set_check_integrity_on_open(true).create_with_backend(shadow)?;
        Ok(redb.begin_read()?.open_table(FORMAT)?.get(())?.map(|version| version.value()))
    })?;
    match found {
        Some(VERSION) => Ok(()),
        Some(found @ VERSION..) => {
            Err(StoreError::Newer { path: path.to_owned(), found, known: VERSION })
        }
        _ => Err(StoreError::damaged(path, "it has no version")),
    }
}

impl Database {
    pub fn create(path: &Path) -> Outcome<Self> {
        let redb = builder().create(path)?;
        let transaction = redb.begin_write()?;
        transaction.open_table(FORMAT)?.insert((), VERSION)?;
        transaction.open_table(ENTRIES)?;
        transaction.commit()?;
        Ok(Self { entries: Mutex::default(), redb })
    }

    pub fn open(path: &Path) -> Outcome<Self> {
        Ok(Self { entries: Mutex::default(), redb: builder().open(path)? })
    }

    fn entries(&self) -> Outcome<Snapshot> {
        let mut kept = self.entries.lock();
        let entries = match kept.take() {
            Some(entries) => entries,
            None => Arc::new(self.redb.begin_read()?.open_table(ENTRIES)?),
        };
        Ok(Arc::clone(kept.insert(entries)))
    }

    pub fn get(&self, key: &[u8]) -> Outcome<Option<Vec<u8>>> {
        Ok(self.entries()?.get(key)?.map(|value| value.value().to_vec()))
    }

    pub fn page(&self, from: &[u8], prefix: &[u8]) -> Outcome<Vec<Pair>> {
        let entries = self.entries()?;
        let copies = entries
            .range(from..)?
            .map(|entry| entry.map(|(key, value)| (key.value().to_vec(), value.value().to_vec())));
        Ok(fill_page(copies, prefix)?)
    }

    pub fn commit(&self, batch: &Batch) -> Outcome<()> {
        let mut transaction = self.redb.begin_write()?;
        // In one phase, redb could not tell a damaged commit from an unfinished one, and would go
        // back to the one before without a word.
        transaction.set_two_phase_commit(true);
        let mut entries = transaction.open_table(ENTRIES)?;
        for prefix in &batch.cleared {
            entries.retain_in(&prefix[..]..&after(prefix)[..], |_, _| false)?;
        }
        for (key, value) in &batch.edits {
            match value {
                Some(value) => entries.insert(&key[..], &value[..])?,
                None => entries.remove(&key[..])?,
            };
        }
        drop(entries);
        transaction.commit()?;
        *self.entries.lock() = None;
        Ok(())
    }

    /// Gives back the free space at the end of the file, and closes it.
    pub fn finish(mut self) -> Outcome<()> {
        *self.entries.get_mut() = None;
        self.redb.compact(redb::CompactionMode::Balanced)?;
        Ok(self.redb.close()?)
    }
}
