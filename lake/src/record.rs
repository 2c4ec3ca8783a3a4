//! What the catalog holds of a table.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use propnet_catalog::{Record, Stored, Version};
use serde::{Deserialize, Serialize};

use crate::Location;

/// A table's id, by its name.
#[derive(Serialize, Deserialize)]
pub(crate) struct Name(pub u64);

impl Record for Name {
    const KIND: &str = "table name";
}

/// A table, by its id. Every change rewrites it, and expects it to be as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    pub name: String,
    pub dropped: bool,
    pub location: Location,
    /// Whether it is in a warehouse that moves with the catalog.
    pub in_warehouse: bool,
    /// There is none before its first commit, or once it has been dropped and vacuumed.
    pub metadata: Option<String>,
    pub commits: u64,
    /// How often files that nothing refers to have been removed. A writer's may have been among them.
    pub sweeps: u64,
    /// How often rows have been erased. Column caches go by it.
    #[serde(default)]
    pub purges: u64,
    pub reserve: Vec<Spare>,
}

impl Record for TableRecord {
    const KIND: &str = "table";
}

/// A file in the reserve: rows that are not in the table, but may be wanted again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spare {
    pub path: String,
    pub size: u64,
    pub rows: u64,
    pub first_row: u64,
    pub last_row: u64,
    pub micros: u64,
}

/// One commit to a table, by the table's id and the commit's number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub operation: String,
    pub micros: u64,
    pub snapshot: Option<i64>,
    /// There is none once it has expired.
    pub metadata: Option<String>,
}

impl Record for Commit {
    const KIND: &str = "table version";
}

/// A version of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableVersion {
    /// The catalog's version that made it.
    pub version: Version,
    /// When it was made, by its writer's clock. It is later than the version before.
    pub time: SystemTime,
    /// What was done, such as `insert`.
    pub operation: String,
    /// Whether its files have been removed.
    pub expired: bool,
}

impl From<Stored<Commit>> for TableVersion {
    fn from(Stored { created: version, value, .. }: Stored<Commit>) -> Self {
        let time = UNIX_EPOCH + Duration::from_micros(value.micros);
        Self { version, time, operation: value.operation, expired: value.metadata.is_none() }
    }
}

pub(crate) fn table_key(id: u64) -> String {
    format!("{id:08}")
}

pub(crate) fn commit_key(id: u64, number: u64) -> String {
    format!("{id:08}/{number:012}")
}

pub(crate) fn micros(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}
