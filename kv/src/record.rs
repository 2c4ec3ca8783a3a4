//! What the history gives.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Operation, Policy, Resource, Version};

/// One access, or one change of a schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Its version, which has its [time](Version::time).
    pub version: Version,
    /// Who it was. No one causes an expiry.
    pub accessor: Option<String>,
    /// A get, a put, a delete, an expiry, an add or a drop.
    pub operation: Operation,
    /// What it was done to.
    pub resource: Resource,
    /// The value that a put or a delete replaced.
    pub before: Option<Bytes>,
    /// The value that a put wrote.
    pub value: Option<Bytes>,
    /// A write's marker.
    pub marker: Option<String>,
    /// The version of the write that it read, replaced or ended.
    pub seen: Option<Version>,
    /// What has become of a write since, if anything but that others have followed it.
    pub state: Option<State>,
    /// `present` for an add of what was there when the policy began.
    pub note: Option<String>,
    /// Whether its values are left out, for want of the grant to read the data.
    pub concealed: bool,
}

impl Record {
    pub(crate) fn weight(&self) -> usize {
        self.before.iter().chain(&self.value).map(Bytes::len).sum()
    }
}

/// What has become of a write. It displays in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum State {
    /// Its TTL ran out.
    Expired,
    /// It has been taken back.
    Retracted,
    /// It has been taken back for good, and its value is erased.
    Purged,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A change of policy, a ruling, or a reading of values from the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// Its version, which has its [time](Version::time).
    pub version: Version,
    /// Who it was.
    pub accessor: Option<String>,
    /// An enable, a disable, a retract, a restore, a purge or a review.
    pub operation: Operation,
    /// The policy, the writes or the query, in words.
    pub target: String,
    /// The id of the retraction that it makes, undoes or purges.
    pub id: Option<String>,
    /// The reason that was given.
    pub reason: Option<String>,
}

/// A policy that is in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Enabled {
    /// The policy.
    pub policy: Policy,
    /// The version of the record that enabled it.
    pub version: Version,
    /// Who did.
    pub accessor: Option<String>,
}
