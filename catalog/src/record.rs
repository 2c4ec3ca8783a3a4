//! What a catalog holds.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::script::Row;

/// A kind of record. It is stored as JSON, under a key.
pub trait Record: Serialize + DeserializeOwned + Send + 'static {
    /// The name of the kind, which no other type may have.
    const KIND: &str;

    /// Raise this when earlier releases would misread the record. They then refuse it.
    const FORMAT: u32 = 1;
}

/// The number of a transaction. Versions ascend across all that a catalog holds, from 1.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Version(pub u64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A record as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stored<R> {
    /// Its key.
    pub key: String,
    /// The transaction that wrote it last.
    pub version: Version,
    /// The transaction that wrote it first.
    pub created: Version,
    /// The record.
    pub value: R,
}

impl<R: Record> Stored<R> {
    /// The columns that [`decode`](Self::decode) takes.
    pub(crate) const SELECT: &str =
        "SELECT key, version, created, format, body FROM propnet_records";

    pub(crate) fn decode(row: &Row) -> Result<Self, Error> {
        let (key, found, known) = (row.text(0).to_owned(), row.integer(3), R::FORMAT.into());
        let what = || format!("the catalog's {} {key:?}", R::KIND);
        if found > known {
            return Err(Error::Newer { what: what(), found, known });
        }
        let value = serde_json::from_str(row.text(4))
            .map_err(|error| Error::Damaged { what: what(), cause: error.to_string() })?;
        let [version, created] = [1, 2].map(|column| Version(row.integer(column) as u64));
        Ok(Self { key, version, created, value })
    }
}
