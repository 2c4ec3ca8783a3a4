//! From a file's batches to a scan's.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Int64Type, SchemaRef, UInt64Type};
use datafusion::common::ScalarValue;
use datafusion::physical_optimizer::pruning::PruningPredicate;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::bounds::Containers;
use super::{Numbering, Scan, ScanFile};
use crate::Progress;
use crate::error::{Error, Result};
use crate::file::{BATCH_ROWS, Footer, Selection};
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
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub file: usize,
    pub rows: Range<u64>,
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
        match self.id.filter(|_| footer.ids.iter().any(Option::is_some)) {
            Some(id) => footer
                .column(id)
                .map(|column| (column, self.id))
                .or_else(|| self.earlier.as_ref()?.find(footer)),
            None => Some((footer.schema.index_of(self.field.name()).ok()?, self.id)),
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

    pub(super) fn read(
        self: Arc<Self>,
        parts: Vec<Part>,
        batch_rows: Option<usize>,
        progress: Arc<Progress>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        // The next file is opened while this one is read.
        let opening = futures::stream::iter(parts)
            .map(move |part| Arc::clone(&self).open(part, batch_rows, Arc::clone(&progress)));
        opening.buffered(2).try_flatten().boxed()
    }

    async fn open(
        self: Arc<Self>,
        part: Part,
        batch_rows: Option<usize>,
        progress: Arc<Progress>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (storage, file) = (&self.scan.storage, &self.scan.files[part.file]);
        let footer = file.stored.footer(storage).await?;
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
        let (mut row_groups, mut start) = (Vec::new(), 0);
        let bytes_per_row = file.stored.size as f64 / file.rows.max(1) as f64;
        for (index, group) in footer.parquet().row_groups().iter().enumerate() {
            let rows = group.num_rows() as u64;
            match part.rows.contains(&(start + rows / 2)) {
                true if wanted.as_ref().is_none_or(|wanted| wanted[index]) => {
                    row_groups.push(index);
                }
                true => progress.read((rows as f64 * bytes_per_row) as u64, 0),
                false => {}
            }
            start += rows;
        }
        let skipped = file.stored.deleted_by(storage, &file.deletes).await? | &file.skipped;
        let positions = sources.iter().any(|source| matches!(source, Source::Positions(_)));
        let selection = Selection {
            columns: columns.clone(),
            row_groups: Some(row_groups),
            skipped: Some(&skipped),
            positions,
            batch_rows,
        };
        let batches = file.stored.read(storage, &footer, selection)?.map(move |batch| {
            let batch = if batch_rows.is_some_and(|rows| rows < BATCH_ROWS) {
                compacted(batch?)?
            } else {
                batch?
            };
            progress
                .read((batch.num_rows() as f64 * bytes_per_row) as u64, batch.num_rows() as u64);
            let location = &self.scan.files[part.file].stored.location;
            self.adapt(&batch, &sources, &columns).map_err(|error| Error::file(location, error))
        });
        Ok(batches.boxed())
    }

    fn source(&self, column: usize, file: &ScanFile, footer: &Footer) -> Result<Source> {
        let Some(origin) = self.scan.origins.get(column) else {
            return Ok(match file.numbering {
                Numbering::Counted { first } => Source::Positions(first),
                Numbering::Stored { base } => {
                    footer.column(ROW_ID_FIELD).map_or(Source::Null, |at| Source::Numbers(at, base))
                }
            });
        };
        let name = origin.field.name();
        if let Some((column, id)) = origin.find(footer) {
            Ok(Source::Column(column, id))
        } else if let Some((_, value)) = file.constants.iter().find(|(own, _)| own == name) {
            value.cast_to(origin.field.data_type()).map(Source::Constant).map_err(Error::refused)
        } else if origin.id.zip(footer.last_field).is_some_and(|(id, last)| id <= last) {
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
