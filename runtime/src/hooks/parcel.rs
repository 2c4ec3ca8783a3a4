//! What crosses a link for one cell.

use serde::{Deserialize, Serialize};

/// Some changes of one cell, for one peer. Parcels must arrive in the order they were taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parcel {
    /// The sender's epoch.
    pub epoch: u64,
    /// A MessagePack pair for each element: its key, and a list of its writes.
    #[serde(with = "serde_bytes")]
    pub elements: Vec<u8>,
    /// For a stamped cell, what its [`Courier`](super::Courier) sends with those writes.
    #[serde(with = "serde_bytes")]
    pub enclosure: Vec<u8>,
    /// A MessagePack key for each element that the receiver should offer again.
    #[serde(with = "serde_bytes")]
    pub wanted: Vec<u8>,
    /// Whether the receiver's courier should [start afresh](super::Courier::start_afresh).
    pub afresh: bool,
    /// Whether the receiver should offer every element again. It stands for `wanted` where the
    /// receiver may see no keys.
    pub wants_all: bool,
    /// The sender's next steps in a [comparison](Opening::Compare).
    #[serde(with = "serde_bytes")]
    pub digests: Vec<u8>,
}

impl Parcel {
    pub(crate) fn is_empty(&self) -> bool {
        [&self.elements, &self.wanted, &self.digests].iter().all(|part| part.is_empty())
            && !self.wants_all
    }
}

/// What a source has told one cell, for other hosts to keep as if it had told them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deposit {
    /// The cell's name.
    pub cell: String,
    /// The source's path.
    pub source: String,
    /// A MessagePack triple for each input: its record's number or nil, its key and its value.
    #[serde(with = "serde_bytes")]
    pub records: Vec<u8>,
}

/// How a link brings a cell up to date. Both ends must choose the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Opening {
    /// It sends all that the cell holds.
    SendAll,
    /// The ends compare digests, and send the difference.
    Compare {
        /// What both ends hash with. With a new one for each link, no collision lasts.
        seed: u64,
        /// Whether this end starts. Exactly one does.
        leads: bool,
    },
}

/// What of a cell may cross a link in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// No value and no key.
    Nothing,
    /// Keys and values, with no enclosure.
    Values,
    /// Keys and values, with what the cell's companion has for them.
    WithStamps,
}

/// A parcel that could not be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParcelError {
    /// A key or a value does not fit the cell's types.
    #[error("a value cannot be encoded, decoded or merged: {0}")]
    Value(String),
    /// The courier refused the enclosure.
    #[error("a malformed enclosure: {0}")]
    Enclosure(String),
    /// The steps of a comparison make no sense.
    #[error("malformed digests: {0}")]
    Digests(String),
}

impl ParcelError {
    pub(crate) fn value(reason: impl ToString) -> Self {
        Self::Value(reason.to_string())
    }
}
