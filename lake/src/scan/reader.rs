//! From a file's batches to a scan's.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Int64Type, SchemaRef, UInt64Type};
use datafusion::common::ScalarValue;
use datafusion::common::runtime::SpawnedTask;
use datafusion::physical_optimizer::pruning::PruningPredicate;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::bounds::Containers;
use super::{Numbering, Scan, ScanFile};
use crate::Progress;
use crate::error::{Error, Result};
use crate::file::{BATCH_ROWS, Footer, Pace, Selection, Task};
use crate::shape::Origin;
use crate::types::ROW_ID_FIELD;

/// Reads some columns of a scan.
#[derive(Debug)]
pub(crate) struct Reader {
    pub(super) scan: Scan,
    pub(super) columns: Vec<usize>,
    pub(super) schema: SchemaRef,
    pub(super) pruning: Option<PruningPredicate>,
}

/// The row groups of a file whose middle row is in a range.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub file: usize,
    pub rows: Range<u64>,
}

/// How a scan's columns are had from one file.
struct Opened {
    file: usize,
    sources: Vec<Source>,
    /// The file's columns that are read.
    read: Vec<usize>,
}

/// How a column is had from one file.
enum Source {
    /// From the file's column at this index, which has this id.
    Column(usize, Option<i32>),
    Numbers(usize, u64),
    Positions(u64),
    Constant(ScalarValue),
    Null,
}

impl Part {
    pub fn whole(file: usize) -> Self {
        Self { file, rows: 0..u64::MAX }
    }
}

impl Origin {
    /// The column of a file that has this one's values, and the id by which it was found.
    pub(super) fn find(&self, footer: &Footer) -> Option<(usize, Option<i32>)> {
        match self.id.filter(|_| footer.columns.have_ids()) {
            Some(id) => footer
                .columns
                .with_id(id)
                .map(|column| (column, self.id))
                .or_else(|| self.earlier.as_ref()?.find(footer)),
            None => Some((footer.columns.schema.index_of(self.field.name()).ok()?, self.id)),
        }
    }
}

impl Reader {
    pub(super) fn new(scan: Scan, columns: Vec<usize>) -> Self {
        let fields = columns.iter().map(|&column| Arc::clone(&scan.schema.fields()[column]));
        let schema = Arc::new(arrow::datatypes::Schema::new(Vec::from_iter(fields)));
        Self { scan, columns, schema, pruning: None }
    }

    /// For each file or row group, whether it may have rows that pass the filter.
    pub(super) fn wanted(&self, containers: &Containers) -> Option<Vec<bool>> {
        self.pruning.as_ref()?.prune(containers).ok()
    }

    /// So many files are opened and so many tasks fetched `ahead`, with the one that is being decoded.
    pub(super) fn read(
        self: Arc<Self>,
        parts: Vec<Part>,
        (pace, ahead): (Pace, usize),
        progress: Arc<Progress>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let (opener, is_short) =
            ((Arc::clone(&self), Arc::clone(&progress)), pace.batch_rows < BATCH_ROWS);
        let opening = stream::iter(parts).map(move |part| {
            let ((reader, progress), pace) = (opener.clone(), pace.clone());
            spawned(async move { reader.open(part, pace, &progress).await })
        });
        let tasks = opening.buffered(ahead).map_ok(|(opened, tasks)| {
            let opened = Arc::new(opened);
            stream::iter(tasks).map(move |task| Ok::<_, Error>((Arc::clone(&opened), task)))
        });
        let loading = tasks
            .try_flatten()
            .map_ok(|(opened, task)| spawned(async move { Ok((opened, task.load().await?)) }));
        let batches = loading.try_buffered(ahead).map(move |loaded| {
            let ((opened, loaded), reader, progress) =
                (loaded?, Arc::clone(&self), Arc::clone(&progress));
            Ok::<_, Error>(stream::iter(loaded.batches()?.map(move |batch| {
                let batch = if is_short { compacted(batch?)? } else { batch? };
                let (file, rows) = (&reader.scan.files[opened.file], batch.num_rows() as u64);
                progress.read(file.share(rows), rows);
                let adapted = reader.adapt(&batch, &opened.sources, &opened.read);
                adapted.map_err(|error| Error::file(&file.stored.location, error))
            })))
        });
        batches.try_flatten().boxed()
    }

    async fn open(
        &self,
        part: Part,
        pace: Pace,
        progress: &Progress,
    ) -> Result<(Opened, Vec<Task>)> {
        let (storage, file) = (&self.scan.storage, &self.scan.files[part.file]);
        let footer = file.stored.metered_footer(storage, &pace.meter).await?;
        let sources = self
            .columns
            .iter()
            .map(|&column| self.source(column, file, &footer))
            .collect::<Result<Vec<_>>>()?;
        let mut columns = Vec::from_iter(sources.iter().filter_map(|source| match *source {
            Source::Column(column, _) | Source::Numbers(column, _) => Some(column),
            _ => None,
        }));
        columns.sort_unstable();
        columns.dedup();

        let wanted = self.wanted(&Containers::RowGroups(&self.scan, &footer));
        let mut row_groups = Vec::new();
        for (index, rows) in footer.groups.iter().enumerate() {
            match part.rows.contains(&rows.start.midpoint(rows.end)) {
                true if wanted.as_ref().is_none_or(|wanted| wanted[index]) => {
                    row_groups.push(index);
                }
                true => progress.read(file.share(rows.end - rows.start), 0),
                false => {}
            }
        }
        let skipped = file.stored.deleted_by(storage, &file.deletes).await? | &file.skipped;
        let selection = Selection {
            columns: columns.clone(),
            row_groups: Some(row_groups),
            skipped: Some(&skipped),
            positions: sources.iter().any(|source| matches!(source, Source::Positions(_))),
            pace,
        };
        let tasks = file.stored.tasks(storage, &footer, selection)?;
        Ok((Opened { file: part.file, sources, read: columns }, tasks))
    }

    fn source(&self, column: usize, file: &ScanFile, footer: &Footer) -> Result<Source> {
        let Some(origin) = self.scan.origins.get(column) else {
            return Ok(match file.numbering {
                Numbering::Counted { first } => Source::Positions(first),
                Numbering::Stored { base } => footer
                    .columns
                    .with_id(ROW_ID_FIELD)
                    .map_or(Source::Null, |at| Source::Numbers(at, base)),
            });
        };
        let name = origin.field.name();
        if let Some((column, id)) = origin.find(footer) {
            Ok(Source::Column(column, id))
        } else if let Some((_, value)) = file.constants.iter().find(|(own, _)| own == name) {
            value.cast_to(origin.field.data_type()).map(Source::Constant).map_err(Error::refused)
        } else if origin.id.zip(footer.columns.last_field).is_some_and(|(id, last)| id <= last) {
            Err(Error::refused(format!(
                "the values that the column {name:?} had then were removed by VACUUM or by a purge"
            )))
        } else {
            Ok(Source::Null)
        }
    }

    fn adapt(
        &self,
        batch: &RecordBatch,
        sources: &[Source],
        read: &[usize],
    ) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let values = |column: &usize| batch.column(read.partition_point(|other| other < column));
        let numbers = |values: &ArrayRef, base: u64| -> ArrayRef {
            match values.as_primitive_opt::<Int64Type>() {
                Some(values) => Arc::new(
                    values.unary::<_, UInt64Type>(|number| base.wrapping_add(number as u64)),
                ),
                None => new_null_array(&DataType::UInt64, rows),
            }
        };
        let columns = sources.iter().zip(&self.columns).zip(self.schema.fields()).map(
            |((source, &column), field)| {
                Ok(match source {
                    Source::Column(at, id) => {
                        self.scan.origins[column].read(*id, Arc::clone(values(at)))?
                    }
                    Source::Numbers(at, base) => numbers(values(at), *base),
                    Source::Positions(first) => numbers(batch.column(read.len()), *first),
                    Source::Constant(value) => {
                        value.to_array_of_size(rows).map_err(Error::refused)?
                    }
                    Source::Null => new_null_array(field.data_type(), rows),
                })
            },
        );
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

/// Work that goes on while its reader is busy, and ends when that is dropped.
fn spawned<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    SpawnedTask::spawn(work).join_unwind().map(|outcome| outcome.map_err(Error::refused)?).boxed()
}

/// Small batches are asked for where memory is short, and their text would keep whole pages alive.
fn compacted(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = batch.into_parts();
    for column in &mut columns {
        if let Some(text) = column.as_string_view_opt() {
            *column = Arc::new(text.gc());
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}
