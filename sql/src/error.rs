//! What can go wrong with a statement.

use std::fmt::Display;

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;

/// A statement or a request has failed. Unless the catalog is
/// [unsure](propnet_catalog::Error::Unsure), no table has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is not SQL as this dialect has it.
    #[error("{0}")]
    Syntax(String),
    /// It cannot be planned, or one of its values cannot be computed.
    #[error("{0}")]
    Query(String),
    /// It needs more memory than it may have, even with spilling.
    #[error("the statement needs more memory than its limit; raise that: {0}")]
    Memory(String),
    /// A table or a file cannot be read or changed so, or the catalog has failed.
    #[error(transparent)]
    Lake(#[from] propnet_lake::Error),
    /// A CSV or JSON file is malformed.
    #[error(transparent)]
    Text(#[from] propnet_files::Error),
    /// A broker, a registry or a site does not answer, or refuses. It may do better later.
    #[error("{0}")]
    Unavailable(String),
    /// A policy or a grant forbids it.
    #[error("{0}")]
    Denied(String),
    /// It cannot be done, for this reason.
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) const CONFLICT: Self =
        Self::Lake(propnet_lake::Error::Catalog(propnet_catalog::Error::Conflict));

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }

    pub(crate) fn file(location: &propnet_lake::Location, cause: impl Display) -> Self {
        propnet_lake::Error::file(location, cause).into()
    }

    fn within(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        causes.find_map(|cause| {
            let own = cause.downcast_ref::<Self>().cloned();
            own.or_else(|| cause.downcast_ref::<propnet_lake::Error>().cloned().map(Self::Lake))
        })
    }
}

impl From<propnet_catalog::Error> for Error {
    fn from(error: propnet_catalog::Error) -> Self {
        Self::Lake(error.into())
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::within(&error).unwrap_or_else(|| match error.find_root() {
            DataFusionError::ResourcesExhausted(cause) => {
                Self::Memory(cause.lines().last().unwrap_or_default().to_owned())
            }
            DataFusionError::SQL(cause, _) => cause.as_ref().clone().into(),
            DataFusionError::NotImplemented(what) => {
                Self::Query(format!("this is not supported: {what}"))
            }
            DataFusionError::ArrowError(cause, _) => Self::Query(cause.to_string()),
            root => {
                let message = root.message();
                Self::Query(misfit(&message).unwrap_or_else(|| message.trim().to_owned()))
            }
        })
    }
}

/// Other words for a call with the wrong arguments, which DataFusion reports as a bug of its own.
fn misfit(message: &str) -> Option<String> {
    let (_, rest) =
        message.split_once("No function matches the given name and argument types '")?;
    let (call, rest) = rest.split_once("'. You might need")?;
    let (_, forms) = rest.split_once("Candidate functions:")?;
    let forms = Vec::from_iter(forms.trim().lines().map(str::trim)).join(", ");
    Some(format!("the arguments of {call} do not fit; write or cast them as in {forms}"))
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        Self::Syntax(match error {
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => cause,
            ParserError::RecursionLimitExceeded => "the statement is nested too deeply".to_owned(),
        })
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Query(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::refused(error)
    }
}
