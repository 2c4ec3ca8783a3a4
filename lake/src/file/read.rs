//! Reading one Parquet file.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::errors::ParquetError;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::footer::Excerpt;
use super::task::Reading;
use super::{Footer, Meter, Task};
use crate::column_cache::Visit;
use crate::error::{Error, Result};
use crate::types::ROW_ID_FIELD;
use crate::{Location, Storage};

pub(crate) const BATCH_ROWS: usize = 8192;

/// What a task may fetch, unless one row group has more. From disk, more would only leave the CPU's caches.
const TASK_BYTES: u64 = 64 << 20;
const DISK_TASK_BYTES: u64 = 4 << 20;
/// The same outside a query, where no limit is set on the memory.
const UPKEEP_TASK_BYTES: u64 = 16 << 20;

/// A file that is known to be there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub location: Location,
    /// What its table's metadata calls it.
    pub path: String,
    pub size: u64,
    /// It is empty for a file that never changes.
    pub tag: String,
}

/// What to read of a file.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    /// In ascending order.
    pub columns: Vec<usize>,
    /// In ascending order, or all.
    pub row_groups: Option<Vec<usize>>,
    /// The positions of rows to leave out.
    pub skipped: Option<&'a RoaringTreemap>,
    /// Whether to add a last column with each row's position.
    pub positions: bool,
    pub pace: Pace,
}

/// How to read it.
#[derive(Clone, Debug)]
pub(crate) struct Pace {
    pub batch_rows: usize,
    /// A task with more rows would keep work from another core.
    pub task_rows: u64,
    /// One with more bytes would take too much of the memory.
    pub task_bytes: u64,
    pub cache: Option<Arc<Visit>>,
    pub meter: Meter,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            batch_rows: BATCH_ROWS,
            task_rows: u64::MAX,
            task_bytes: UPKEEP_TASK_BYTES,
            cache: None,
            meter: Meter::default(),
        }
    }
}

impl Stored {
    pub fn ours(location: Location, path: &str, size: u64) -> Self {
        Self { location, path: path.to_owned(), size, tag: String::new() }
    }

    pub fn read(
        &self,
        storage: &Storage,
        footer: &Arc<Footer>,
        selection: Selection,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let loaded = stream::iter(self.tasks(storage, footer, selection)?).then(Task::load);
        Ok(loaded.map(|own| own?.batches().map(stream::iter)).try_flatten().boxed())
    }

    /// Parts the reading into runs of 2^m row groups.
    pub fn tasks(
        &self,
        storage: &Storage,
        footer: &Arc<Footer>,
        Selection { columns, row_groups, skipped, positions, pace }: Selection,
    ) -> Result<Vec<Task>> {
        let excerpt = footer.excerpt(&columns).map_err(|error| self.failure(error))?;
        let m = self.choose_m(footer, &excerpt, &pace);
        pace.meter.m.set_max(m as usize);
        let (file, storage) = (self.clone(), storage.clone());
        let reading = Arc::new(Reading {
            file,
            storage,
            footer: Arc::clone(footer),
            excerpt,
            positions,
            pace,
        });
        let mut tasks = Vec::<Task>::new();
        for group in row_groups.unwrap_or_else(|| (0..footer.groups.len()).collect()) {
            let rows = all_but(footer.groups[group].clone(), skipped);
            match tasks.last_mut() {
                _ if rows.is_empty() => {}
                Some(last) if last.groups[0] >> m == group >> m => {
                    last.groups.push(group);
                    last.rows.extend(rows);
                }
                _ => tasks.push(Task { reading: Arc::clone(&reading), groups: vec![group], rows }),
            }
        }
        Ok(tasks)
    }

    /// The more row groups a task has, the fewer and larger its requests are. That holds only in a block.
    fn choose_m(&self, footer: &Footer, excerpt: &Excerpt, pace: &Pace) -> u32 {
        if !footer.columns.is_block {
            return 0;
        }
        let chunks = excerpt.parquet.row_groups().iter().flat_map(|group| group.columns());
        let bytes = chunks.map(|chunk| chunk.compressed_size() as f64).sum::<f64>();
        let most = if self.is_on_disk() { DISK_TASK_BYTES } else { TASK_BYTES };
        let most = most.min(pace.task_bytes);
        let share = f64::min(most as f64 / bytes, pace.task_rows as f64 / footer.rows() as f64);
        // A run that is a little too long is better than one of half the length.
        let groups = footer.groups.len() as f64;
        ((1.1 * share * groups).min(groups) as u64).max(1).ilog2()
    }

    /// Calls `visit` with the position and the number of each row, if the rows have numbers.
    pub async fn each_number(
        &self,
        storage: &Storage,
        mut visit: impl FnMut(u64, u64),
    ) -> Result<()> {
        let footer = self.footer(storage).await?;
        let Some(column) = footer.columns.with_id(ROW_ID_FIELD) else { return Ok(()) };
        let mut batches = self.read(
            storage,
            &footer,
            Selection { columns: vec![column], ..Selection::default() },
        )?;
        let mut positions = 0..;
        while let Some(batch) = batches.try_next().await? {
            let numbers = batch.column(0).as_primitive_opt::<Int64Type>();
            let numbers = numbers.ok_or_else(|| {
                Error::damaged(&self.location, "its rows' numbers are no integers")
            })?;
            numbers
                .values()
                .iter()
                .zip(&mut positions)
                .for_each(|(&number, position)| visit(position, number as u64));
        }
        Ok(())
    }

    pub fn failure(&self, error: ParquetError) -> Error {
        Error::file(
            &self.location,
            format!("it is cut short or damaged, or is not Parquet: {error}"),
        )
    }
}

/// What is left of a range without some positions.
fn all_but(mut rows: Range<u64>, skipped: Option<&RoaringTreemap>) -> Vec<Range<u64>> {
    let mut left = Vec::new();
    if let Some(skipped) = skipped.filter(|own| !own.is_empty()) {
        let mut within = RoaringTreemap::new();
        within.insert_range(rows.clone());
        for position in within & skipped {
            left.extend((rows.start < position).then_some(rows.start..position));
            rows.start = position + 1;
        }
    }
    left.extend((!rows.is_empty()).then_some(rows));
    left
}
