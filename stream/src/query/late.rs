//! Records that no open window takes.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use propnet_provenance::bulk::{Records, Space};
use propnet_sql::part::{Windows, those};
use serde::{Deserialize, Serialize};

use crate::Result;

/// What the names of the columns start with that say why a record is late, beside its own.
pub(super) const PREFIX: &str = "_propnet_";

/// Some records of one partition that are late for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Late {
    pub space: Space,
    /// The topic's name, or the file's path.
    pub source: String,
    pub reason: Reason,
    pub records: Records,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Reason {
    Closed,
    Ahead,
    Untimed,
}

pub(super) fn fields() -> [FieldRef; 4] {
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
    [
        ("source", DataType::Utf8),
        ("time", time),
        ("reason", DataType::Utf8),
        ("record", DataType::Utf8),
    ]
    .map(|(name, kind)| Arc::new(Field::new(format!("{PREFIX}{name}"), kind, true)))
}

impl Late {
    /// Its records among some, with those [`fields`]. The query reads these `columns` of them.
    pub fn among(
        &self,
        records: &RecordBatch,
        windows: &Windows,
        columns: &[String],
    ) -> Result<RecordBatch> {
        let own = those(records, |stamp| self.records.contains(stamp));
        let (count, fields) = (own.num_rows(), fields());
        let read =
            Vec::from_iter(columns.iter().filter_map(|name| own.schema_ref().index_of(name).ok()));
        let mut json =
            WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
        json.write(&own.project(&read)?)?;
        let json = json.into_inner();
        let more: [ArrayRef; 4] = [
            Arc::new(StringArray::new_repeated(&self.source, count)),
            cast(&windows.places(&own, 0)?, fields[1].data_type())?,
            Arc::new(StringArray::new_repeated(self.reason.text(), count)),
            Arc::new(StringArray::from_iter_values(Vec::from_iter(
                String::from_utf8_lossy(&json).lines(),
            ))),
        ];
        let schema = Schema::new([&own.schema_ref().fields()[..], &fields].concat());
        Ok(RecordBatch::try_new(schema.into(), [own.columns(), &more].concat())?)
    }
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::Closed => "one of its windows has closed",
            Self::Ahead => "its time is ahead of the clock",
            Self::Untimed => "it has no time that can be read",
        }
    }
}
