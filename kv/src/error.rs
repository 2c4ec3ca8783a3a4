//! What can go wrong.

use std::io;
use std::path::Path;

use propnet_provenance::trail::{Damage, TrailError};
use propnet_runtime::Denied;
use serde::{Deserialize, Serialize};

use crate::SyntaxError;

/// The store did not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// An expression is malformed.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// The request makes no sense, or is over a limit.
    #[error("{0}")]
    Invalid(String),
    /// The caller has no grant for it.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// What the request names is not there, or is not in a state for it.
    #[error("{0}")]
    Refused(String),
    /// The history is not as it was written.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A disk, a host or a database has failed. A write that ends so may have happened: then it has its
    /// record, and otherwise it has none.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn unavailable(reason: impl ToString) -> Self {
        Self::Unavailable(reason.to_string())
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Unavailable(format!("{}: {error}", path.display()))
    }
}

impl From<TrailError> for Error {
    fn from(error: TrailError) -> Self {
        match error {
            TrailError::Damaged(damage) => Self::Damaged(damage),
            TrailError::Malformed(reason) => Self::Invalid(reason),
            TrailError::Ruling(error) => Self::Refused(error.to_string()),
            error => Self::unavailable(error),
        }
    }
}
