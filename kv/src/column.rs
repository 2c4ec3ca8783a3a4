//! What reading gives.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use propnet_provenance::trail::{Entry, Subject};
use serde::{Deserialize, Serialize};

use crate::{Resource, Version};

/// A column and its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// Which column it is.
    pub resource: Resource,
    /// Its value.
    pub value: Bytes,
    /// The version of the write that set it.
    pub version: Version,
    /// How many times it had been written by then. A delete counts.
    pub revision: u64,
    /// When its TTL ends.
    pub expires: Option<SystemTime>,
}

impl Column {
    /// What an entry gives at a time, if that is a value.
    pub(crate) fn of(column: &Subject, entry: &Entry, then: Version) -> Option<Self> {
        let time = |micros| SystemTime::UNIX_EPOCH + Duration::from_micros(micros);
        Some(Self {
            value: entry.value_at(then)?.clone(),
            resource: Resource::of(column),
            version: entry.write.version,
            revision: entry.write.revision,
            expires: entry.write.expires.map(time),
        })
    }

    pub(crate) fn weight(&self) -> usize {
        self.value.len() + self.resource.names(self.resource.row_key()).map(str::len).sum::<usize>()
    }
}

/// A row or a column as it was. See [`Store::as_of`](crate::Store::as_of).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Past {
    /// The columns that had a value, by name.
    pub columns: Vec<Column>,
    /// Those of which there is no telling, since they were written later with no policy to record it.
    pub unknown: Vec<Resource>,
}

/// The columns of a family or a row, for [`Store::scan`](crate::Store::scan).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Scan {
    pub(crate) resource: Resource,
    pub(crate) prefix: String,
    pub(crate) after: Option<Resource>,
}

impl Scan {
    /// All of them.
    pub fn of(resource: Resource) -> Self {
        Self { resource, prefix: String::new(), after: None }
    }

    /// Only the family's rows whose keys start so, or the row's columns whose names do.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Only what comes after this row or column, to go on from where an earlier scan ended.
    pub fn after(self, resource: Resource) -> Self {
        Self { after: Some(resource), ..self }
    }
}
