//! The times of the records that a step has landed, kept so that they can be retracted by time once
//! their stream has expired them.
//!
//! They are a Parquet file beside the step's edges, with the columns `stamp` and `millis`.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType, UInt64Type};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Encoding;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use propnet_lake::Table;
use propnet_provenance::bulk::Records;
use uuid::Uuid;

use crate::Engine;
use crate::error::{Error, Result};
use crate::part::{ROW, TIMESTAMP};

/// The key, in the file's footer, of the number of its format.
const FORMAT: (&str, &str) = ("propnet.times", "1");

/// Each record's stamp and its time in milliseconds, in the order of the stamps.
#[derive(Default)]
pub(crate) struct Times(Vec<(u64, i64)>);

impl Times {
    pub fn in_batches(batches: &[RecordBatch]) -> Self {
        let mut all = Vec::new();
        for batch in batches {
            let Some((stamps, times)) =
                batch.column_by_name(ROW).zip(batch.column_by_name(TIMESTAMP))
            else {
                continue;
            };
            let pairs = stamps
                .as_primitive::<UInt64Type>()
                .values()
                .iter()
                .zip(times.as_primitive::<TimestampMicrosecondType>());
            all.extend(pairs.filter_map(|(&stamp, micros)| Some((stamp, micros? / 1000))));
        }
        Self::sorted(all)
    }

    /// Those in some files of a table.
    pub async fn load<'a>(
        engine: &Engine,
        table: &Table,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut all = Vec::new();
        for location in
            Vec::from_iter(names.into_iter().map(|name| Table::attachment(table.location(), name)))
        {
            let bytes = engine.storage().read(&location).await?;
            decode(bytes, &mut all).map_err(|error| Error::file(&location, error))?;
        }
        Ok(Self::sorted(all))
    }

    /// Puts them in a new file of a table, unless there are none, and gives its name.
    pub async fn store(&self, engine: &Engine, table: &Table) -> Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let name = format!("{}.times", Uuid::new_v4().simple());
        let bytes = self.encode().map_err(Error::refused)?;
        engine.storage().write(&Table::attachment(table.location(), &name), bytes).await?;
        Ok(Some(name))
    }

    pub fn records(&self) -> Records {
        self.0.iter().map(|(stamp, _)| *stamp).collect()
    }

    /// A record's time in microseconds.
    pub fn of(&self, stamp: u64) -> Option<i64> {
        let at = self.0.binary_search_by_key(&stamp, |(own, _)| *own).ok()?;
        self.0[at].1.checked_mul(1000)
    }

    fn sorted(mut all: Vec<(u64, i64)>) -> Self {
        // They come in long runs, which a stable sort makes use of.
        all.sort_by_key(|(stamp, _)| *stamp);
        Self(all)
    }

    fn encode(&self) -> parquet::errors::Result<Vec<u8>> {
        let column = |value: fn(&(u64, i64)) -> i64| {
            Arc::new(Int64Array::from_iter_values(self.0.iter().map(value))) as _
        };
        let batch = RecordBatch::try_from_iter([
            ("stamp", column(|pair| pair.0 as i64)),
            ("millis", column(|pair| pair.1)),
        ])?;
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_encoding(Encoding::DELTA_BINARY_PACKED)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_key_value_metadata(Some(vec![KeyValue::new(
                FORMAT.0.to_owned(),
                FORMAT.1.to_owned(),
            )]));
        let mut writer =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))?;
        writer.write(&batch)?;
        writer.into_inner()
    }
}

fn decode(bytes: bytes::Bytes, all: &mut Vec<(u64, i64)>) -> parquet::errors::Result<()> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
    let unknown = || {
        ParquetError::General("this release does not know its format; upgrade propnet".to_owned())
    };
    if reader.schema().metadata().get(FORMAT.0).map(String::as_str) != Some(FORMAT.1) {
        return Err(unknown());
    }
    for batch in reader.build()? {
        let batch = batch?;
        let [stamps, times] = ["stamp", "millis"]
            .map(|name| batch.column_by_name(name)?.as_primitive_opt::<Int64Type>());
        let (stamps, times) = stamps.zip(times).ok_or_else(unknown)?;
        all.extend(
            stamps.values().iter().map(|&stamp| stamp as u64).zip(times.values().iter().copied()),
        );
    }
    Ok(())
}
