//! Writing one Parquet file.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{partition, sort};
use arrow::datatypes::SchemaRef;
use parquet::arrow::AsyncArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::async_writer::ParquetObjectWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use uuid::Uuid;

use super::LAST_FIELD;
use crate::error::{Error, Result};
use crate::types::ROW_ID;
use crate::{Location, Storage};

/// Row groups are what is pruned, and what is shared out among cores.
pub(super) const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// So many values, drawn from fewer than 100,000, nearly always have two that are the same.
const SAMPLE_ROWS: usize = 1 << 10;

pub(crate) struct FileWriter {
    storage: Storage,
    location: Location,
    writer: AsyncArrowWriter<ParquetObjectWriter>,
}

pub(crate) struct Finished {
    pub location: Location,
    pub size: u64,
    pub footer: ParquetMetaData,
}

impl FileWriter {
    /// Starts a file with a new name in a folder.
    pub fn create(
        storage: &Storage,
        folder: &Location,
        schema: SchemaRef,
        last_field: Option<i32>,
        first: Option<&RecordBatch>,
    ) -> Result<Self> {
        let (location, options) = (new_location(folder), options(&schema, last_field, first));
        let (store, path) = storage.store(&location)?;
        let writer = AsyncArrowWriter::try_new_with_options(
            ParquetObjectWriter::new(store, path),
            schema,
            options,
        )
        .map_err(|error| Error::file(&location, error))?;
        Ok(Self { storage: storage.clone(), location, writer })
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).await.map_err(|error| Error::file(&self.location, error))?;
        if self.writer.in_progress_size() > ROW_GROUP_BYTES {
            self.end_row_group().await
        } else {
            Ok(())
        }
    }

    pub async fn end_row_group(&mut self) -> Result<()> {
        self.writer.flush().await.map_err(|error| Error::file(&self.location, error))
    }

    pub fn size(&self) -> usize {
        self.writer.bytes_written()
    }

    pub async fn finish(mut self) -> Result<Finished> {
        let footer =
            self.writer.finish().await.map_err(|error| Error::file(&self.location, error))?;
        self.storage.sync(&self.location).await?;
        Ok(Finished { size: self.size() as u64, location: self.location, footer })
    }
}

pub(super) fn new_location(folder: &Location) -> Location {
    folder.join(&format!("{}.parquet", Uuid::new_v4().simple()))
}

/// A file's `first` rows decide how it is encoded.
pub(super) fn options(
    schema: &SchemaRef,
    last_field: Option<i32>,
    first: Option<&RecordBatch>,
) -> ArrowWriterOptions {
    let numbers = || ColumnPath::from(ROW_ID);
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_column_dictionary_enabled(numbers(), false)
        .set_column_encoding(numbers(), Encoding::DELTA_BINARY_PACKED)
        .set_key_value_metadata(
            last_field.map(|id| vec![KeyValue::new(LAST_FIELD.to_owned(), id.to_string())]),
        );
    for (field, values) in schema.fields().iter().zip(first.map_or(&[][..], RecordBatch::columns)) {
        if seems_unique(values) {
            properties =
                properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
    }
    // Readers that know no string views would be told of them by Arrow's own metadata.
    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true)
}

/// Whether a dictionary would only repeat a column, as it would ids and times. Filling one costs more
/// than the rest of writing does.
fn seems_unique(values: &ArrayRef) -> bool {
    if values.len() < SAMPLE_ROWS || values.data_type().is_nested() {
        return false;
    }
    let runs = sort(&values.slice(0, SAMPLE_ROWS), None).and_then(|sorted| partition(&[sorted]));
    runs.is_ok_and(|runs| runs.len() == SAMPLE_ROWS)
}
