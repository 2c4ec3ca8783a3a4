//! What can go wrong with a table.

use std::fmt::Display;

use datafusion::error::DataFusionError;

use crate::Location;

/// A table or a file could not be read or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The catalog has failed, or another writer came first.
    #[error(transparent)]
    Catalog(#[from] propnet_catalog::Error),
    /// A file is missing, damaged or out of reach.
    #[error("{location}: {cause}")]
    #[non_exhaustive]
    File {
        /// Where it is.
        #[doc(hidden)]
        location: Location,
        /// What is wrong with it.
        cause: String,
    },
    /// What was asked for cannot be done, for this reason.
    #[error("{0}")]
    Refused(String),
    /// A column is still stored in its former type, which cannot hold a value that was to be written.
    /// [`Table::optimize`](crate::Table::optimize) changes that.
    #[error("column {0:?} is still stored in its former type, which cannot hold this value")]
    #[doc(hidden)]
    FormerType(String),
}

const DAMAGED: &str = "it is cut short or damaged";

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error about a file.
    #[doc(hidden)]
    pub fn file(location: &Location, cause: impl Display) -> Self {
        Self::File { location: location.clone(), cause: cause.to_string() }
    }

    /// Whether it is about a file that could be read, and is not what it should be.
    #[doc(hidden)]
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::File { cause, .. } if cause.starts_with(DAMAGED))
    }

    pub(crate) fn damaged(location: &Location, cause: impl Display) -> Self {
        Self::file(location, format!("{DAMAGED}: {cause}"))
    }

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        Self::refused(error.message())
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::refused(error)
    }
}
