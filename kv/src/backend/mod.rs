//! Other stores for the data or the history, for [`Store::in_front_of`](crate::Store::in_front_of).
//!
//! `Cassandra` can keep both, and `MySql` the history; each is behind the feature of its name. To add a store,
//! implement [`Data`] or [`History`].

#[cfg(feature = "cassandra")]
mod cassandra;
mod fronted;
#[cfg(feature = "mysql")]
mod mysql;

pub use propnet_provenance::trail::{
    Entry, History, Sealed, Span, Subject, Topic, TrailError as BackendError, Write,
};

#[cfg(feature = "cassandra")]
pub use self::cassandra::Cassandra;
pub(crate) use self::fronted::Fronted;
#[cfg(feature = "mysql")]
pub use self::mysql::MySql;

/// A store for the values. Its methods block, and are called from many threads. Names sort by their bytes.
///
/// The library keeps rows of its own there too, in the keyspace whose name is empty.
pub trait Data: Send + Sync + 'static {
    /// Writes columns of one row, all or none, for good. Each column keeps the [later](Entry::later) of this entry
    /// and the one that it has, so that a write can be made again, and by another process.
    fn write(&self, row: &Subject, columns: &[(String, Entry)]) -> Result<(), BackendError>;

    /// A row's columns from a name on: `limit` of them, unless there are fewer.
    fn columns(
        &self,
        row: &Subject,
        from: &str,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, BackendError>;

    /// The keys of a family's rows from one on: `limit` of them, unless there are fewer.
    fn rows(&self, family: &Subject, from: &str, limit: usize)
    -> Result<Vec<String>, BackendError>;
}

/// Checks that the columns which are there for people to read say what the record does.
#[cfg(any(feature = "cassandra", feature = "mysql"))]
fn checked(record: Sealed, readable: [String; 3]) -> Result<Sealed, BackendError> {
    if readable == self::readable(&record) {
        return Ok(record);
    }
    let what = "its resource, accessor or operation has been edited";
    Err(crate::Damage::new(record.chain(), record.position(), what).into())
}

/// A record's resource, accessor and operation.
#[cfg(any(feature = "cassandra", feature = "mysql"))]
fn readable(record: &Sealed) -> [String; 3] {
    let event = record.event();
    let accessor = event.write.accessor.as_deref().unwrap_or_default();
    [
        crate::Resource::of(&event.subject).to_string(),
        accessor.to_owned(),
        event.operation.to_string(),
    ]
}
