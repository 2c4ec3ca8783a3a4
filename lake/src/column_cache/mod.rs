//! Column chunks in memory that all of a user's processes share.
//!
//! An entry is a file in a folder in shared memory, with some chunks of one column of one data file, decompressed.
//!
//! - **Never stale.** A table's files never change, and no name is used twice.
//! - **Never half written.** An entry gets its name once it is whole, and is not written to again.
//! - **Safe from kills.** Readers take no lock, and one that has mapped an entry keeps it when it is removed. Writers
//!   lock the folder, which the system undoes at their death, and count an entry before they write it.
//! - **Forgets.** A table counts its purges. Under the lock, the cache drops the table's entries when it hears of
//!   a higher count, and takes none from a query that knows of a lower one.

mod entry;
mod ledger;
mod shelf;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use self::shelf::Shelf;
use crate::error::{Error, Result};
use crate::{Location, Table};

/// The number in the folder's name is that of the format, so releases that differ in it share nothing.
const FOLDER: &str = "propnet-columns-1";
/// How long a query waits for the lock, and how long a purge does.
const MOMENT: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(30);

/// Keeps the columns of lake tables that are read most, in memory that all of a user's processes share.
///
/// It outlasts them, until it is [cleared](Self::clear) or the machine stops.
#[derive(Clone, Debug)]
pub struct ColumnCache {
    folder: PathBuf,
    limit: u64,
    shelf: Arc<OnceLock<Option<Shelf>>>,
}

/// The answer of [`ColumnCache::usage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// How many entries it has.
    pub entries: u64,
    /// The memory that they take.
    pub bytes: u64,
}

/// A table, and how many purges it has had.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scope {
    table: u64,
    purges: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(u128);

/// One scan's use of the cache. Nothing that goes wrong with that fails the scan.
#[derive(Debug)]
pub(crate) struct Visit {
    cache: ColumnCache,
    scope: Scope,
    /// A scan counts as one use of an entry, however many of its tasks come to that.
    counted: Mutex<HashSet<Key>>,
}

impl ColumnCache {
    /// The user's cache on this machine, which this process fills up to `limit` bytes. With 0 it is not read.
    ///
    /// It is in `/dev/shm`, unless the variable `PROPNET_CACHE_DIR` names another folder.
    pub fn new(limit: u64) -> Self {
        let shared = Some(PathBuf::from("/dev/shm")).filter(|own| own.is_dir());
        let named =
            env::var_os("PROPNET_CACHE_DIR").filter(|own| !own.is_empty()).map(PathBuf::from);
        Self::within(named.or(shared).unwrap_or_else(env::temp_dir), limit)
    }

    /// The same in another folder, which should be in memory.
    pub fn within(folder: impl AsRef<Path>, limit: u64) -> Self {
        let folder =
            folder.as_ref().join(format!("{FOLDER}-{}", rustix::process::geteuid().as_raw()));
        Self { folder, limit, shelf: Arc::default() }
    }

    /// The folder with its entries.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How much it holds.
    ///
    /// # Errors
    ///
    /// If its folder cannot be read, or is not the user's alone.
    pub fn usage(&self) -> Result<CacheUsage> {
        self.if_there(Shelf::usage)
    }

    /// Drops all its entries. Queries that are reading some go on.
    ///
    /// # Errors
    ///
    /// As for [`usage`](Self::usage), or if a process that is paused holds its lock.
    pub fn clear(&self) -> Result<()> {
        self.if_there(|shelf| shelf.lock(PATIENCE)?.clear())
    }

    /// Drops a table's entries.
    pub(crate) async fn forget(&self, scope: Scope) -> Result<()> {
        let cache = self.clone();
        let forget = move || cache.if_there(|shelf| shelf.lock(PATIENCE)?.forget(scope));
        tokio::task::spawn_blocking(forget).await.map_err(Error::refused)?
    }

    /// There is none if it is off or cannot be used.
    pub(crate) fn visit(&self, scope: Scope) -> Option<Visit> {
        let shelf = self.shelf()?;
        // The purge may have been made on another machine.
        if scope.purges > 0 && scope.purges > shelf.purges(scope) {
            shelf.lock(MOMENT).and_then(|own| own.forget(scope)).ok()?;
        }
        Some(Visit { cache: self.clone(), scope, counted: Mutex::default() })
    }

    /// Says why it cannot be used, if it is on.
    ///
    /// # Errors
    ///
    /// If its folder cannot be made, or is not the user's alone.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        match self.limit {
            0 => Ok(()),
            _ => Shelf::open(&self.folder).map(drop).map_err(|error| self.failure(&error)),
        }
    }

    fn shelf(&self) -> Option<&Shelf> {
        let open = || {
            let opened = Shelf::open(&self.folder);
            opened.inspect_err(|error| tracing::warn!("{}", self.failure(error))).ok()
        };
        (self.limit > 0).then(|| self.shelf.get_or_init(open).as_ref())?
    }

    /// A folder that is another user's has none of this one's entries.
    fn if_there<T: Default>(&self, work: impl FnOnce(&Shelf) -> io::Result<T>) -> Result<T> {
        if !Shelf::is_there(&self.folder) {
            return Ok(T::default());
        }
        Shelf::open(&self.folder)
            .and_then(|shelf| work(&shelf))
            .map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::refused(format!(
            "the column cache in {} cannot be used: {error}",
            self.folder.display()
        ))
    }
}

impl Table {
    /// A copy of a home has the same tables in other folders, and they go their own way.
    pub(crate) fn cache_scope(&self) -> Result<Scope> {
        let table = xxh3_64(format!("{} {}", self.uuid()?, self.folder).as_bytes());
        Ok(Scope { table, purges: self.record.purges })
    }
}

impl Key {
    pub fn of(file: &Location, numbers: [usize; 3]) -> Self {
        let mut hash = Xxh3::new();
        hash.update(file.url().as_bytes());
        numbers.iter().for_each(|&own| hash.update(&(own as u64).to_le_bytes()));
        Self(hash.digest128())
    }
}

impl Visit {
    /// Counts a use of an entry, and gives its so many chunks if it is there.
    pub fn get(&self, key: Key, chunks: usize) -> Option<Vec<Bytes>> {
        let shelf = self.cache.shelf()?;
        if self.counted.lock().insert(key) {
            shelf.ledger.count(key);
        }
        entry::read(&shelf.path(self.scope, key), chunks)
    }

    /// Whether an entry of about this size is worth [offering](Self::offer).
    pub fn wants(&self, key: Key, bytes: u64) -> bool {
        self.cache.shelf().is_some_and(|shelf| shelf.wants(key, bytes, self.cache.limit))
    }

    pub async fn offer(&self, entries: Vec<(Key, Vec<Bytes>)>) {
        let (cache, scope) = (self.cache.clone(), self.scope);
        let admit = move || match cache.shelf() {
            Some(shelf) => shelf.lock(MOMENT)?.admit(scope, &entries, cache.limit),
            None => Ok(()),
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(admit).await {
            tracing::debug!("{}", self.cache.failure(&error));
        }
    }
}
