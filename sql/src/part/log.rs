//! Streams, as SQL sees them: tables whose records are numbered by partition and offset.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::stream::BoxStream;
use propnet_provenance::bulk::{Read, Records, Space};
use serde::{Deserialize, Serialize};

use super::Home;
use crate::error::Result;

/// The column with a record's partition, an `Int32`.
pub const PARTITION: &str = "_partition";
/// The column with its offset, an `Int64`.
pub const OFFSET: &str = "_offset";
/// The column with its time, in microseconds and UTC.
pub const TIMESTAMP: &str = "_timestamp";
/// The columns that every stream has last, and that `*` leaves out.
pub const HIDDEN: [&str; 3] = [PARTITION, OFFSET, TIMESTAMP];

/// The column that says what an event of a change log does: `d` deletes its key, `t` all keys, and any
/// other gives its key a row.
pub const OP: &str = "_op";
/// The column with the names of those in which an event leaves its key's values as they were.
pub const UNCHANGED: &str = "_propnet_unchanged";

/// What the catalog holds of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    /// `kafka://CONNECTION/TOPIC`, or where its files are.
    pub url: String,
    /// How to read it. Only [`Logs`] knows what they mean.
    pub options: BTreeMap<String, String>,
}

/// Some records of one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// What numbers them. A record's stamp is this and its offset.
    pub space: Space,
    /// The partition's number.
    pub partition: i32,
    /// Not every one of these need have a record.
    pub offsets: Range<u64>,
}

/// What opens streams.
#[async_trait]
pub trait Logs: Send + Sync {
    /// Refuses options that it does not know.
    fn check(&self, stream: &Stream) -> Result<()>;

    /// Finds its columns. That takes no broker, unless they have to be inferred.
    async fn open(&self, home: &Home, stream: &Stream) -> Result<Arc<dyn Log>>;
}

/// A stream that has been opened.
#[async_trait]
pub trait Log: Send + Sync + 'static {
    /// A definition that opens with these very columns, whatever is registered later.
    fn stream(&self) -> &Stream;

    /// Its columns, and then the [`HIDDEN`] ones. All may be null.
    fn schema(&self) -> SchemaRef;

    /// The column that says when each record has happened, if it has one.
    fn time(&self) -> Option<&str>;

    /// The columns of its key, if it is a change log. Its records are then events, and it has [`OP`] too.
    fn key(&self) -> Option<&[String]>;

    /// Whether it is known of any two of its records which has come first.
    async fn is_ordered(&self) -> Result<bool>;

    /// What it holds now: all of it, or from where it is said to start.
    async fn extents(&self, is_whole: bool) -> Result<Vec<Extent>>;

    /// The records that it still has of these, also those that cannot be decoded.
    async fn present(&self, extents: &[Extent]) -> Result<Records>;

    /// Those that can be decoded. A batch has these columns, the hidden ones and [`ROW`](super::ROW).
    /// That of a change log also has its key, [`OP`] and [`UNCHANGED`].
    fn read(
        &self,
        extents: Vec<Extent>,
        columns: Vec<String>,
    ) -> BoxStream<'static, Result<RecordBatch>>;
}

impl Extent {
    /// The stamps of all its offsets.
    pub fn records(&self) -> Records {
        self.space.range(self.offsets.clone())
    }

    pub(crate) fn all_of(extents: &[Self]) -> Records {
        let mut all = Records::default();
        extents.iter().for_each(|extent| all |= &extent.records());
        all
    }

    /// Widens that one of some extents which is of the same partition, or else becomes one of them.
    pub(crate) fn add_to(&self, extents: &mut Vec<Self>) {
        match extents.iter_mut().find(|own| own.space == self.space) {
            Some(Self { offsets, .. }) => {
                *offsets = offsets.start.min(self.offsets.start)..offsets.end.max(self.offsets.end);
            }
            None => extents.push(self.clone()),
        }
    }

    pub(crate) fn read(&self) -> Read {
        Read::of_rows(self.space, self.offsets.clone())
    }
}
