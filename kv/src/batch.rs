//! Writes that commit together.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Error, Resource, Result, Version, limits};

/// Puts and deletes of columns, for [`Store::apply`](crate::Store::apply). They happen in order, all or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Batch {
    pub(crate) changes: Vec<Change<Resource>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change<C> {
    pub column: C,
    /// A delete has none.
    pub value: Option<Bytes>,
    pub ttl: Option<Duration>,
}

/// A write that has been made, and is on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Written {
    /// The column.
    pub resource: Resource,
    /// The write's version, which its record has too.
    pub version: Version,
    /// How many times the column has been written, with this one.
    pub revision: u64,
    /// Whether a policy has had it recorded.
    pub recorded: bool,
}

impl Batch {
    /// A batch with no writes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a column.
    pub fn put(self, column: &Resource, value: impl AsRef<[u8]>) -> Self {
        self.with(column, Some(value.as_ref()), None)
    }

    /// Sets a column for a time, after which it has no value.
    pub fn put_for(self, column: &Resource, value: impl AsRef<[u8]>, ttl: Duration) -> Self {
        self.with(column, Some(value.as_ref()), Some(ttl))
    }

    /// Deletes a column. If it has no value, nothing is written.
    pub fn delete(self, column: &Resource) -> Self {
        self.with(column, None, None)
    }

    fn with(mut self, column: &Resource, value: Option<&[u8]>, ttl: Option<Duration>) -> Self {
        self.changes.push(Change {
            column: column.clone(),
            value: value.map(Bytes::copy_from_slice),
            ttl,
        });
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (writes, most) = (self.changes.len(), limits::BATCH_WRITES);
        if writes > most {
            return Err(Error::Invalid(format!(
                "a batch has {writes} writes, and the limit is {most}"
            )));
        }
        let mut bytes = 0;
        for Change { column, value, ttl } in &self.changes {
            let value = value.as_ref().map_or(0, Bytes::len);
            limits::check("a value", value, limits::VALUE_BYTES)?;
            column.check()?;
            if ttl.is_some_and(|ttl| ttl.is_zero() || ttl > limits::TTL) {
                return Err(Error::Invalid(
                    "a TTL is more than zero, and at most 100 years".to_owned(),
                ));
            }
            bytes += value + column.names(column.row_key()).map(str::len).sum::<usize>();
        }
        limits::check("a batch", bytes, limits::BATCH_BYTES)
    }
}
