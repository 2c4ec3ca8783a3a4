//! What can go wrong with a trail.

use serde::{Deserialize, Serialize};

use super::Chain;
use crate::RetractError;

/// A trail, or the store behind it, could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrailError {
    /// A store could not be reached, read or written, for this reason.
    #[error("{0}")]
    Store(String),
    /// The history is not as it was written.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A text is not what it should be, or is over a limit.
    #[error("{0}")]
    Malformed(String),
    /// A ruling was not made.
    #[error(transparent)]
    Ruling(#[from] RetractError),
}

impl TrailError {
    /// A store's failure, in its own words.
    pub fn store(reason: impl ToString) -> Self {
        Self::Store(reason.to_string())
    }
}

/// Where a history is not as it was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("the history is damaged at record {position} of chain {chain}: {what}")]
#[non_exhaustive]
pub struct Damage {
    /// The chain.
    pub chain: Chain,
    /// The place in it. The first record is number 1.
    pub position: u64,
    /// What is wrong there.
    pub what: String,
}

impl Damage {
    /// Damage at a place.
    pub fn new(chain: Chain, position: u64, what: impl Into<String>) -> Self {
        Self { chain, position, what: what.into() }
    }
}
