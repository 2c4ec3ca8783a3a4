//! Writing one Parquet file.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use parquet::arrow::AsyncArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::async_writer::ParquetObjectWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::{LAST_FIELD, Selection, Stored};
use crate::error::{Error, Result};
use crate::types::ROW_ID;
use crate::{Location, Storage};

/// Row groups are what is pruned, and what is shared out among cores.
const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;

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
    ) -> Result<Self> {
        let location = folder.join(&format!("{}.parquet", Uuid::new_v4().simple()));
        let numbers = || ColumnPath::from(ROW_ID);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_column_dictionary_enabled(numbers(), false)
            .set_column_encoding(numbers(), Encoding::DELTA_BINARY_PACKED)
            .set_key_value_metadata(
                last_field.map(|id| vec![KeyValue::new(LAST_FIELD.to_owned(), id.to_string())]),
            );
        // Readers that know no string views would be told of them by Arrow's own metadata.
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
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

impl Stored {
    /// Copies one or more files that have the same columns to a single new one in a folder.
    pub async fn concatenate(
        files: &[Self],
        storage: &Storage,
        folder: &Location,
    ) -> Result<Finished> {
        let first = files[0].footer(storage).await?;
        let mut copy =
            FileWriter::create(storage, folder, SchemaRef::clone(&first.schema), first.last_field)?;
        for file in files {
            let all = Selection { columns: (0..first.ids.len()).collect(), ..Selection::default() };
            let mut batches = file.read(storage, &*file.footer(storage).await?, all)?;
            while let Some(batch) = batches.try_next().await? {
                copy.write(&batch).await?;
            }
        }
        copy.finish().await
    }

    /// Copies the file to a folder, with its columns as they are, but for the rows at some positions.
    /// There is no copy if no rows are left.
    pub async fn copy_but(
        &self,
        storage: &Storage,
        skipped: &RoaringTreemap,
        folder: &Location,
    ) -> Result<Option<Finished>> {
        let footer = self.footer(storage).await?;
        if skipped.len() >= footer.rows() {
            return Ok(None);
        }
        let selection = Selection {
            columns: (0..footer.ids.len()).collect(),
            skipped: Some(skipped),
            ..Selection::default()
        };
        let mut batches = self.read(storage, &footer, selection)?;
        let mut copy = FileWriter::create(
            storage,
            folder,
            SchemaRef::clone(&footer.schema),
            footer.last_field,
        )?;
        while let Some(batch) = batches.try_next().await? {
            copy.write(&batch).await?;
        }
        copy.finish().await.map(Some)
    }
}
