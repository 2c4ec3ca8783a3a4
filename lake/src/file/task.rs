//! Some row groups of a file, whose columns are fetched together and then decoded.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as Decoded;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};

use super::chunk::Chunk;
use super::footer::Excerpt;
use super::{Footer, Pace, Stored};
use crate::Storage;
use crate::column_cache::{Key, Visit};
use crate::error::{Error, Result};

/// A column's chunks in a block are cached together, up to about this size.
const ENTRY_BYTES: u64 = 4 << 20;

/// What the tasks of one file have in common.
pub(super) struct Reading {
    pub file: Stored,
    pub storage: Storage,
    pub footer: Arc<Footer>,
    pub excerpt: Excerpt,
    pub positions: bool,
    pub pace: Pace,
}

pub(crate) struct Task {
    pub(super) reading: Arc<Reading>,
    pub(super) groups: Vec<usize>,
    /// The positions of the rows that are wanted of those.
    pub(super) rows: Vec<Range<u64>>,
}

/// A task with its chunks, by leaf and row group.
pub(crate) struct Loaded {
    task: Task,
    chunks: HashMap<(usize, usize), Chunk>,
}

/// Chunks of one leaf that are to be fetched, with their key if they are then to be cached.
struct Order {
    leaf: usize,
    groups: Vec<usize>,
    key: Option<Key>,
}

impl Task {
    pub async fn load(self) -> Result<Loaded> {
        let (reading, mut chunks, mut orders) =
            (Arc::clone(&self.reading), HashMap::new(), Vec::new());
        let Reading { file, storage, pace, .. } = &*reading;
        for leaf in 0..reading.excerpt.leaves.len() {
            match &pace.cache {
                Some(cache) => orders.extend(self.look_up(leaf, cache, &mut chunks)),
                None => orders.push(Order { leaf, groups: self.groups.clone(), key: None }),
            }
        }
        let wanted =
            orders.iter().flat_map(|own| own.groups.iter().map(|&group| (own.leaf, group)));
        let wanted = Vec::from_iter(wanted);
        let ranges = wanted.iter().map(|&at| Chunk::range(reading.about(at), file.size));
        let ranges = ranges.collect::<Decoded<Vec<_>>>().map_err(|error| file.failure(error))?;
        for (at, bytes) in wanted.into_iter().zip(file.fetch(storage, &ranges, &pace.meter).await?)
        {
            chunks.insert(at, Chunk { bytes, compression: reading.about(at).compression() });
        }

        let mut entries = Vec::new();
        for Order { leaf, groups, key } in orders {
            let Some(key) = key else { continue };
            let mut entry = Vec::new();
            for at in groups.into_iter().map(|group| (leaf, group)) {
                let inflate =
                    || chunks[&at].clone().inflated(reading.about(at), reading.rows_of(at.1));
                let plain = entry.push_mut(file.decoding(inflate)?);
                chunks.insert(at, Chunk::plain(plain.clone()));
            }
            entries.push((key, entry));
        }
        if let Some(cache) = pace.cache.as_ref().filter(|_| !entries.is_empty()) {
            cache.offer(entries).await;
        }
        Ok(Loaded { task: self, chunks })
    }

    /// Takes a leaf's chunks from the cache, and gives the orders for those that it lacks.
    fn look_up(
        &self,
        leaf: usize,
        cache: &Visit,
        chunks: &mut HashMap<(usize, usize), Chunk>,
    ) -> Vec<Order> {
        let (Reading { file, footer, excerpt, pace, .. }, mut orders) =
            (&*self.reading, Vec::new());
        let size = |groups: Range<usize>| {
            let each = groups.map(|group| self.reading.about((leaf, group)).uncompressed_size());
            each.fold(0, i64::saturating_add).max(1) as u64
        };
        // What is kept together does not depend on the query, so that all queries find the same entries.
        let all = footer.groups.len();
        let most =
            if footer.columns.is_block { ENTRY_BYTES * all as u64 / size(0..all) } else { 1 };
        let length = 1 << most.clamp(1, all.next_power_of_two() as u64).ilog2();
        for own in self.groups.chunk_by(|one, next| one / length == next / length) {
            let first = own[0] / length * length;
            let span = first..all.min(first + length);
            let key = Key::of(&file.location, [excerpt.leaves[leaf], span.start, span.end]);
            if let Some(entry) = cache.get(key, span.len()) {
                pace.meter.cache_hits.add(own.len());
                chunks
                    .extend(span.zip(entry).map(|(group, own)| ((leaf, group), Chunk::plain(own))));
                continue;
            }
            pace.meter.cache_misses.add(own.len());
            orders.push(match cache.wants(key, size(span.clone())) {
                true => Order { leaf, groups: span.collect(), key: Some(key) },
                false => Order { leaf, groups: own.to_vec(), key: None },
            });
        }
        orders
    }

    /// Its rows among those of its row groups, unless they are all.
    fn selection(&self, all: usize) -> Option<RowSelection> {
        let (mut ranges, mut rows, mut before) = (Vec::new(), self.rows.iter().peekable(), 0);
        for group in self.groups.iter().map(|&group| &self.reading.footer.groups[group]) {
            let place = |position: u64| (before + position - group.start) as usize;
            while let Some(own) = rows.next_if(|own| own.end <= group.end) {
                ranges.push(place(own.start)..place(own.end));
            }
            before += group.end - group.start;
        }
        let is_all = ranges.iter().map(Range::len).sum::<usize>() == all;
        (!is_all).then(|| RowSelection::from_consecutive_ranges(ranges.into_iter(), all))
    }
}

impl Reading {
    fn about(&self, (leaf, group): (usize, usize)) -> &ColumnChunkMetaData {
        self.excerpt.parquet.row_group(group).column(leaf)
    }

    fn rows_of(&self, group: usize) -> u64 {
        self.footer.groups[group].end - self.footer.groups[group].start
    }
}

impl Loaded {
    pub fn batches(self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let (reading, rows) = (Arc::clone(&self.task.reading), self.task.rows.clone());
        let mut reader = reading.file.decoding(|| {
            let Excerpt { parquet, fields, .. } = &reading.excerpt;
            let columns = parquet.file_metadata().schema_descr();
            let levels =
                parquet_to_arrow_field_levels(columns, ProjectionMask::all(), Some(fields))?;
            let (size, selection) = (reading.pace.batch_rows, self.task.selection(self.num_rows()));
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &self, size, selection)
        })?;
        let mut left: u64 = rows.iter().map(|own| own.end - own.start).sum();
        let mut positions = rows.into_iter().flatten();
        Ok(std::iter::from_fn(move || {
            let batch = reading.file.decoding(|| Ok(reader.next().transpose()?));
            let batch = match batch {
                _ if left == 0 => return None,
                Ok(Some(batch)) if batch.num_rows() as u64 <= left => batch,
                other => {
                    left = 0;
                    let cause = "its columns have other rows than its footer says";
                    return Some(other.and(Err(Error::damaged(&reading.file.location, cause))));
                }
            };
            left -= batch.num_rows() as u64;
            Some(if reading.positions { with_positions(batch, &mut positions) } else { Ok(batch) })
        }))
    }
}

fn with_positions(batch: RecordBatch, positions: impl Iterator<Item = u64>) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = batch.into_parts();
    let mut own = Vec::with_capacity(rows);
    own.extend(positions.take(rows).map(|position| position as i64));
    columns.push(Arc::new(Int64Array::from(own)) as ArrayRef);
    let fields =
        schema.fields().iter().cloned().chain([Field::new("", DataType::Int64, false).into()]);
    Ok(RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns)?)
}

impl RowGroups for Loaded {
    fn num_rows(&self) -> usize {
        self.task.groups.iter().map(|&group| self.task.reading.rows_of(group) as usize).sum()
    }

    fn column_chunks(&self, leaf: usize) -> Decoded<Box<dyn PageIterator>> {
        let (reading, groups) = (Arc::clone(&self.task.reading), self.task.groups.iter());
        let own = Vec::from_iter(groups.map(|&group| (group, self.chunks[&(leaf, group)].clone())));
        Ok(Box::new(Pages(own.into_iter().map(move |(group, chunk)| {
            chunk.pages(reading.about((leaf, group)), reading.rows_of(group))
        }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.task.groups.iter().map(|&group| self.metadata().row_group(group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.task.reading.excerpt.parquet
    }
}

struct Pages<I>(I);

impl<I: Iterator> Iterator for Pages<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

impl<I: Iterator<Item = Decoded<Box<dyn PageReader>>> + Send> PageIterator for Pages<I> {}

impl Stored {
    /// The decoder panics at some kinds of damage.
    fn decoding<T>(&self, work: impl FnOnce() -> Decoded<T>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(outcome) => outcome.map_err(|error| self.failure(error)),
            Err(_) => Err(Error::damaged(&self.location, "it cannot be decoded")),
        }
    }
}
