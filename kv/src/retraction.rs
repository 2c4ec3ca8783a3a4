//! Taking writes back.

use serde::{Deserialize, Serialize};

use crate::Resource;

/// Which writes to take back, for [`Store::retract`](crate::Store::retract). Later ones are left alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Retraction {
    pub(crate) resource: Resource,
    pub(crate) accessor: Option<String>,
    pub(crate) marker: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) dry_run: bool,
}

impl Retraction {
    /// The writes at or under a resource. The [root](Resource::root) needs an accessor or a marker too.
    pub fn of(resource: Resource) -> Self {
        Self { resource, accessor: None, marker: None, reason: None, dry_run: false }
    }

    /// Only those that are recorded as this accessor's.
    pub fn by(self, accessor: impl Into<String>) -> Self {
        Self { accessor: Some(accessor.into()), ..self }
    }

    /// Only those that are recorded with this marker.
    pub fn marked(self, marker: impl Into<String>) -> Self {
        Self { marker: Some(marker.into()), ..self }
    }

    /// Gives a reason, which is recorded.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Only counts them.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

/// How a retraction bears on a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reach {
    /// It takes the write back.
    Write,
    /// It takes back the one that the write replaced, whose value is in the write's record.
    Replaced,
}

/// What a retraction, a restore or a purge has done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The retraction's id. A dry run has none.
    pub id: Option<String>,
    /// How many columns, of those that this host knows, have a write that it took back, gave back or erased.
    pub columns: u64,
    /// Why it has not reached every host yet, if it has not. They apply it when they are back.
    pub pending: Option<String>,
}
