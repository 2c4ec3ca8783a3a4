//! A Parquet file of 2^n row groups, in which each column's chunks are side by side.
//!
//! Parquet says where each chunk is, and not in which order they must come. So the row groups are first
//! put in a temporary file as they would usually be, and their chunks are then copied out by column.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use parquet::arrow::ArrowWriter;
use parquet::errors::Result as Encoded;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;
use tokio::io::AsyncWriteExt;

use super::chunk::Chunk;
use super::footer::id_of;
use super::write::{ROW_GROUP_ROWS, new_location, options};
use super::{BLOCK, Finished, Footer, LAST_FIELD, Stored};
use crate::error::{Error, Result};
use crate::storage::failure;
use crate::{Location, Storage};

const MAGIC: &[u8] = b"PAR1";
/// About the most that a row group has which is made here.
const GROUP_BYTES: u64 = 72 << 20;
/// Row groups that have either of these are worth keeping as they are. With smaller ones, opening a
/// chunk costs more than decoding it.
const AMPLE_ROWS: u64 = 32 << 10;
const AMPLE_BYTES: u64 = 16 << 20;
const COPY_BYTES: usize = 1 << 20;

/// Row groups that wait to be stored.
pub(crate) struct Block {
    staged: File,
    columns: SchemaDescPtr,
    last_field: Option<i32>,
    /// Their offsets are those in `staged`.
    groups: Vec<RowGroupMetaData>,
}

/// What a top-level column takes in a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub id: Option<i32>,
    pub bytes: u64,
    /// Where its first chunk is.
    pub start: u64,
}

impl Block {
    /// The most that are copied into one.
    pub const MAX_GROUPS: usize = 256;

    /// Whether the row groups of some files make a block as they are.
    pub fn can_take(files: &[(&Stored, &Footer)]) -> bool {
        let groups: usize = files.iter().map(|(_, footer)| footer.groups.len()).sum();
        let [rows, bytes] = files.iter().fold([0; 2], |[rows, bytes], (file, footer)| {
            [rows + footer.rows(), bytes + file.size]
        });
        let is_like_the_first = |(_, own): &(&Stored, &Footer)| {
            let first = &files[0].1.columns;
            own.columns.are_like(first)
                && own.columns.stored.root_schema() == first.stored.root_schema()
        };
        groups.is_power_of_two()
            && groups <= Self::MAX_GROUPS
            && (files.len() == 1
                || rows >= AMPLE_ROWS * groups as u64
                || bytes >= AMPLE_BYTES * groups as u64)
            && files.iter().all(is_like_the_first)
    }

    /// One of the row groups of files that it [can take](Self::can_take). Nothing is decoded.
    pub async fn copied(files: &[(&Stored, &Footer)], storage: &Storage) -> Result<Self> {
        let (mut staged, mut groups, mut start) =
            (tempfile::tempfile().map_err(staging)?, Vec::new(), 0);
        for (file, footer) in files {
            let (store, path) = storage.store(&file.location)?;
            let unread = |error| failure(&file.location, &error);
            let (mut bytes, mut size) = (store.get(&path).await.map_err(unread)?.into_stream(), 0);
            while let Some(some) = bytes.try_next().await.map_err(unread)? {
                staged.write_all(&some).map_err(staging)?;
                size += some.len() as u64;
            }
            let shift = |mut group: RowGroupMetaData| {
                for chunk in group.columns_mut() {
                    *chunk = moved(chunk, start + Chunk::range(chunk, size)?.start)?;
                }
                Ok(group)
            };
            let own = footer.whole().and_then(|own| {
                let own = own.parquet.into_builder().take_row_groups();
                own.into_iter().map(shift).collect::<Encoded<Vec<_>>>()
            });
            groups.extend(own.map_err(|error| file.failure(error))?);
            start += size;
        }
        let first = &files[0].1.columns;
        Ok(Self { staged, columns: first.stored.clone(), last_field: first.last_field, groups })
    }

    /// One of some `rows`, which have had about so many `bytes` in other files.
    pub async fn encoded(
        mut batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
        (schema, last_field): (SchemaRef, Option<i32>),
        (rows, bytes): (u64, u64),
    ) -> Result<Self> {
        let least = rows.div_ceil(ROW_GROUP_ROWS as u64).max(bytes.div_ceil(GROUP_BYTES));
        let groups = least.next_power_of_two().min(1 << rows.max(1).ilog2());
        let mut ends = (1..groups).map(|group| rows * group / groups).chain([u64::MAX]).peekable();
        let (mut next, mut written) = (batches.try_next().await?, 0);
        let options = options(&schema, None, next.as_ref());
        let staged = tempfile::tempfile().map_err(staging)?;
        let mut writer =
            ArrowWriter::try_new_with_options(&staged, schema, options).map_err(staging)?;
        while let Some(batch) = next {
            let room = ends.peek().map_or(u64::MAX, |end| end - written);
            let taken = room.min(batch.num_rows() as u64) as usize;
            writer.write(&batch.slice(0, taken)).map_err(staging)?;
            written += taken as u64;
            if ends.next_if_eq(&written).is_some() {
                writer.flush().map_err(staging)?;
            }
            next = match batch.num_rows() - taken {
                0 => batches.try_next().await?,
                rest => Some(batch.slice(taken, rest)),
            };
        }
        let footer = writer.close().map_err(staging)?;
        let columns = footer.file_metadata().schema_descr_ptr();
        Ok(Self { staged, columns, last_field, groups: footer.into_builder().take_row_groups() })
    }

    pub fn spans(&self) -> Vec<Span> {
        Span::all(&self.columns, &self.groups)
    }

    /// Writes it to a new file in a folder, with its columns in an order.
    pub async fn store(
        mut self,
        order: &[usize],
        storage: &Storage,
        folder: &Location,
    ) -> Result<Finished> {
        let location = new_location(folder);
        let ((store, path), mut size) = (storage.store(&location)?, MAGIC.len() as u64);
        let mut sink = BufWriter::new(store, path).with_max_concurrency(2);
        let unwritten = |error| failure(&location, &error);
        let mut buffer = MAGIC.to_vec();
        for leaf in self.leaves(order) {
            for group in &mut self.groups {
                let chunk = &mut group.columns_mut()[leaf];
                let (start, length) = chunk.byte_range();
                *chunk = moved(chunk, size).map_err(staging)?;
                size += length;
                for from in (start..start + length).step_by(COPY_BYTES) {
                    let filled = buffer.len();
                    buffer.resize(filled + COPY_BYTES.min((start + length - from) as usize), 0);
                    self.staged.read_exact_at(&mut buffer[filled..], from).map_err(staging)?;
                    if buffer.len() >= COPY_BYTES {
                        sink.put(Bytes::from(std::mem::take(&mut buffer)))
                            .await
                            .map_err(unwritten)?;
                    }
                }
            }
        }
        let (footer, filled) = (self.footer(size).map_err(staging)?, buffer.len());
        ParquetMetaDataWriter::new(&mut buffer, &footer).finish().map_err(staging)?;
        size += (buffer.len() - filled) as u64;
        sink.put(buffer.into()).await.map_err(unwritten)?;
        sink.shutdown().await.map_err(|error| Error::file(&location, error))?;
        storage.sync(&location).await?;
        Ok(Finished { location, size, footer })
    }

    /// The first leaf comes first, whatever the order. See [`footer`](Self::footer).
    fn leaves(&self, order: &[usize]) -> Vec<usize> {
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &column)| ranks[column] = rank);
        let mut leaves = Vec::from_iter(0..self.columns.num_columns());
        leaves[1..].sort_by_key(|&leaf| ranks[self.columns.get_column_root_idx(leaf)]);
        leaves
    }

    /// `end` is where the chunks end.
    fn footer(self, end: u64) -> Encoded<ParquetMetaData> {
        let mut groups = Vec::new();
        for (ordinal, group) in (0..).zip(self.groups) {
            // Java's reader takes a row group to be at the middle of what starts with its first chunk,
            // and silently leaves out one that is then past the end of the file.
            let start = group.column(0).byte_range().0;
            assert!(start + group.compressed_size() as u64 / 2 <= end, "Spark would lose rows");
            groups.push(
                group.into_builder().set_ordinal(ordinal).set_file_offset(start as i64).build()?,
            );
        }
        let last_field = self.last_field.map(|id| (LAST_FIELD, id.to_string()));
        let pairs = last_field.into_iter().chain([(BLOCK, "1".to_owned())]);
        let about = FileMetaData::new(
            1,
            groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(parquet::file::properties::DEFAULT_CREATED_BY.to_owned()),
            Some(pairs.map(|(key, value)| KeyValue::new(key.to_owned(), value)).collect()),
            self.columns,
            None,
        );
        Ok(ParquetMetaData::new(about, groups))
    }
}

impl Span {
    fn all(columns: &SchemaDescPtr, groups: &[RowGroupMetaData]) -> Vec<Self> {
        let roots = columns.root_schema().get_fields().iter();
        let mut all =
            Vec::from_iter(roots.map(|own| Self { id: id_of(own), bytes: 0, start: u64::MAX }));
        for (leaf, chunk) in groups.iter().flat_map(|group| group.columns().iter().enumerate()) {
            let own = &mut all[columns.get_column_root_idx(leaf)];
            own.bytes = own.bytes.saturating_add(chunk.compressed_size() as u64);
            own.start = own.start.min(chunk.data_page_offset() as u64);
        }
        all
    }
}

impl Footer {
    pub fn spans(&self) -> Encoded<Vec<Span>> {
        Ok(Span::all(&self.columns.stored, self.whole()?.parquet.row_groups()))
    }
}

/// What is said of a chunk once it starts elsewhere. Its indexes are left behind.
fn moved(chunk: &ColumnChunkMetaData, start: u64) -> Encoded<ColumnChunkMetaData> {
    let shift = start as i64 - chunk.byte_range().0 as i64;
    chunk
        .clone()
        .into_builder()
        .set_data_page_offset(chunk.data_page_offset() + shift)
        .set_dictionary_page_offset(chunk.dictionary_page_offset().map(|own| own + shift))
        .set_offset_index_offset(None)
        .set_offset_index_length(None)
        .set_column_index_offset(None)
        .set_column_index_length(None)
        .set_bloom_filter_offset(None)
        .set_bloom_filter_length(None)
        .build()
}

fn staging(error: impl std::fmt::Display) -> Error {
    let folder = std::env::temp_dir();
    Error::refused(format!(
        "a block cannot be put together in {}: {error}; see TMPDIR",
        folder.display()
    ))
}
