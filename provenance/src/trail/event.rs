//! What a record says.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Subject, Version, Write};
use crate::Ruling;

/// What was done. It displays in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Operation {
    /// A value, or a list of names, was read.
    Get,
    /// A value was written.
    Put,
    /// A value was deleted.
    Delete,
    /// A value's time ran out.
    Expire,
    /// The subject came to be, or was there when a policy began.
    Add,
    /// The subject ceased to be.
    Drop,
    /// A policy was enabled.
    Enable,
    /// A policy was disabled.
    Disable,
    /// Writes were taken back.
    Retract,
    /// A retraction was undone.
    Restore,
    /// The values of retracted writes were erased.
    Purge,
    /// Values were read from the history.
    Review,
}

impl Operation {
    /// Whether it is a put or a delete.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Put | Self::Delete)
    }

    pub(super) fn is_rule(self) -> bool {
        matches!(self, Self::Enable | Self::Disable | Self::Retract | Self::Restore | Self::Purge)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One thing that happened. It holds no values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What was done.
    pub operation: Operation,
    /// To what.
    pub subject: Subject,
    /// Its version, accessor and marker. Only a put or a delete has the rest.
    pub write: Write,
    /// The write that it read, replaced or ended.
    pub seen: Option<Write>,
    /// A write that no one asked to have recorded, and that is here only to commit with others.
    pub hidden: bool,
    /// A policy's text, or a remark.
    pub note: Option<String>,
    /// The ruling that was made.
    pub ruling: Option<Box<Ruling>>,
}

impl Event {
    /// An event with nothing more to say.
    pub fn new(
        operation: Operation,
        subject: Subject,
        version: Version,
        by: Option<Arc<str>>,
    ) -> Self {
        let write = Write { accessor: by, ..Write::new(version, 0) };
        Self { operation, subject, write, seen: None, hidden: false, note: None, ruling: None }
    }

    /// The [`Expire`](Operation::Expire) or the [`Drop`](Operation::Drop) with which a write's time ends,
    /// if it has an end. It is the same on every host that notices.
    pub fn lapse(operation: Operation, subject: &Subject, write: &Write) -> Option<Self> {
        let hash = digest(&SHA256, &[&write.version.to_bytes(), subject.as_bytes()].concat());
        let writer = u64::from_be_bytes(*hash.as_ref().first_chunk()?) & !1;
        let version =
            Version::new(write.expires?, writer | u64::from(operation == Operation::Drop));
        Some(Self {
            seen: Some(write.clone()),
            ..Self::new(operation, subject.clone(), version, None)
        })
    }

    /// The same, with a [`note`](Self::note).
    #[must_use]
    pub fn noted(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    /// Its version.
    pub fn version(&self) -> Version {
        self.write.version
    }
}

/// An event that is yet to be recorded, with its values.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) event: Event,
    /// The value that was replaced, and the new one.
    pub(super) values: [Option<Bytes>; 2],
}

impl Draft {
    /// A put or a delete. `before` is the value of the write that it has [seen](Event::seen).
    pub fn with_values(event: Event, before: Option<Bytes>, after: Option<Bytes>) -> Self {
        Self { event, values: [before, after] }
    }

    /// How many bytes its values have.
    pub fn weight(&self) -> usize {
        self.values.iter().flatten().map(Bytes::len).sum()
    }
}

impl From<Event> for Draft {
    fn from(event: Event) -> Self {
        Self::with_values(event, None, None)
    }
}
