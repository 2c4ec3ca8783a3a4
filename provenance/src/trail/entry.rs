//! What a register holds.

use std::sync::Arc;

use bytes::Bytes;
use propnet_runtime::Lattice;
use serde::{Deserialize, Serialize};

use super::Version;

/// All that is known of a put or a delete, but for the value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Write {
    /// Of two writes to a register, the one with the later version wins.
    pub version: Version,
    /// One more than that of the write which it replaced.
    pub revision: u64,
    /// When its value lapses, in microseconds since the Unix epoch.
    pub expires: Option<u64>,
    /// Who made it, if that was recorded.
    pub accessor: Option<Arc<str>>,
    /// What it was marked with, if that was recorded.
    pub marker: Option<Arc<str>>,
}

impl Write {
    /// A write that never lapses, and of which nothing was recorded.
    pub fn new(version: Version, revision: u64) -> Self {
        Self { version, revision, expires: None, accessor: None, marker: None }
    }

    /// Whether its value has lapsed by then.
    pub fn has_expired(&self, then: Version) -> bool {
        self.expires.is_some_and(|expires| expires <= then.micros())
    }
}

/// A write and its value.
///
/// A merge keeps the later version. Of two with one version, it keeps the one with no value, so that what
/// has expired or been erased does not come back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The write.
    pub write: Write,
    /// There is none for a delete, or once it has been swept away or erased.
    pub value: Option<Bytes>,
}

impl Entry {
    /// A write with its value.
    pub fn new(write: Write, value: Option<Bytes>) -> Self {
        Self { write, value }
    }

    /// Its value, unless that has lapsed by then.
    pub fn value_at(&self, then: Version) -> Option<&Bytes> {
        self.value.as_ref().filter(|_| !self.write.has_expired(then))
    }

    /// The winner of two entries, either of which may be missing.
    pub fn later(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by_key(Self::rank)
    }

    fn rank(&self) -> (Version, bool) {
        (self.write.version, self.value.is_none())
    }
}

impl Lattice for Entry {
    const TOTALLY_ORDERED: bool = true;

    fn name() -> String {
        "versioned entry".to_owned()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        (!self.covers(other)).then(|| {
            self.clone_from(other);
            other.clone()
        })
    }

    fn covers(&self, other: &Self) -> bool {
        self.rank() >= other.rank()
    }
}
