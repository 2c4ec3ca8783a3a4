//! Tables that another part keeps.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Error;

/// Rows, which are read as they are asked for.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Error>> + Send>;

/// Tables that statements name as `NAME.SCHEMA.TABLE`, once they are [attached](crate::Options::attach) under
/// that name. They are read and never written. The methods may block.
///
/// Each row is an original record, and has its [`Origin`] in two of its columns.
pub trait Attachment: Send + Sync + 'static {
    /// The table that is meant, in its own spelling. SQL puts a name in lower case unless it is in quotes.
    fn find(&self, table: &TablePath) -> Result<TablePath, Error>;

    /// A table's columns. All may be null, and text is `Utf8`.
    fn columns(&self, table: &TablePath) -> SchemaRef;

    /// The names of the two text columns that have a row's source and its record.
    fn origin_columns(&self) -> [&str; 2];

    /// A table's rows, in an order that is always the same. It may give some that are not wanted.
    fn read(&self, table: &TablePath, wanted: &Wanted) -> Result<Batches, Error>;

    /// Those rows of an earlier reading that can still be had, in any order.
    fn recall(&self, table: &TablePath, origins: &[Origin]) -> Result<RecordBatch, Error>;
}

/// The names of a schema, and of a table in it.
pub type TablePath = [String; 2];

/// A source, and a record of it, as `why` lists them. No two rows have the same.
pub type Origin = [String; 2];

/// The rows that a statement needs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wanted {
    /// Only those that have this text in each of these columns.
    pub equal: BTreeMap<String, String>,
    /// No more than this many.
    pub limit: Option<usize>,
}

/// A retraction that was made in an attachment, for [`Engine::follow`](crate::Engine::follow).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Followed {
    /// The name of the attachment.
    pub attachment: String,
    /// The id that it is to have here. With none, the rows that rest on its records are only counted.
    pub id: Option<String>,
    /// What it is of, in words.
    pub source: String,
    /// Who made it, if not this engine's user.
    pub who: Option<String>,
    /// Why.
    pub reason: Option<String>,
}
