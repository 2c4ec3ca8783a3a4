//! A table's rows in a temporary file, so that they stay as they were read.

use std::fs::File;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use propnet_lake::{Location, ParquetFile, Scan};
use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::Xxh3;

use super::{Content, Edition, Input};
use crate::error::{Error, Result};
use crate::session::Session;

pub(super) struct Spooler {
    writer: ArrowWriter<File>,
    file: TempPath,
    hasher: Xxh3,
    rows: u64,
}

pub(super) struct Spool {
    pub content: Content,
    pub rows: u64,
    file: TempPath,
}

impl Spooler {
    pub fn new(session: &Session, schema: SchemaRef) -> Result<Self> {
        let (file, path) = NamedTempFile::new_in(session.engine.0.scratch.path())?.into_parts();
        let mut hasher = Xxh3::new();
        schema.fields().iter().for_each(|field| hasher.update(field.name().as_bytes()));
        let writer = ArrowWriter::try_new(file, schema, None).map_err(Error::refused)?;
        Ok(Self { writer, file: path, hasher, rows: 0 })
    }

    /// Adds a value, or a null, to what its edition is known by.
    pub fn identify(&mut self, bytes: Option<&[u8]>) {
        self.hasher.update(&bytes.map_or(u64::MAX, |bytes| bytes.len() as u64).to_le_bytes());
        self.hasher.update(bytes.unwrap_or_default());
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        self.writer.write(batch).map_err(Error::refused)
    }

    pub fn finish(self) -> Result<Spool> {
        self.writer.close().map_err(Error::refused)?;
        let content = Content::Rows { hash: format!("{:032x}", self.hasher.digest128()) };
        Ok(Spool { content, rows: self.rows, file: self.file })
    }
}

impl Spool {
    /// Its rows, in batches that are full but for the last.
    pub fn batches(&self, rows: usize) -> Result<ParquetRecordBatchReader> {
        ParquetRecordBatchReader::try_new(File::open(&self.file)?, rows).map_err(Error::refused)
    }

    pub async fn input(self, session: &Session, edition: &Edition) -> Result<Input> {
        let storage = session.engine.storage();
        let files = storage.list(&Location::of_path(&self.file)?).await?.into_iter();
        let first = edition.space.stamp(1);
        let files = files.map(|entry| ParquetFile { entry, first, constants: Vec::new() });
        let mut input =
            Input::of_scan(&edition.url, Scan::parquet(storage, files.collect()).await?);
        input.spool = Some(self.file.into());
        Ok(input)
    }
}
