//! What can go wrong with a catalog.

/// The catalog could not be read or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What a transaction expected no longer holds. Nothing was changed.
    #[error("another writer has changed the catalog meanwhile")]
    Conflict,
    /// The database cannot be reached, or has refused. Nothing was changed.
    #[error("{database}: {cause}")]
    #[non_exhaustive]
    Database {
        /// Its path, or its address without any password.
        database: String,
        /// What happened.
        cause: String,
    },
    /// The connection broke during a commit, and the database could not be asked afterwards.
    #[error(
        "{database}: the change may or may not have been made; look before repeating it: {cause}"
    )]
    #[non_exhaustive]
    Unsure {
        /// Its address without any password.
        database: String,
        /// What happened.
        cause: String,
    },
    /// Something is stored in a format that this release does not know.
    #[error("{what} has format {found}, and this release reads up to {known}; upgrade propnet")]
    #[non_exhaustive]
    Newer {
        /// The catalog, or one record.
        what: String,
        /// Its format.
        found: i64,
        /// The newest that is known here.
        known: i64,
    },
    /// A record cannot be decoded.
    #[error("{what} is damaged: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// The record.
        what: String,
        /// What is wrong with it.
        cause: String,
    },
}
