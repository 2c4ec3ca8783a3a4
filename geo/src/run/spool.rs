//! Rows in pieces, and a nameless file that keeps those until they are read.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use propnet_sql::Error;

use crate::Result;

/// A batch is cut until its pieces are no larger than this, or have one row.
const PIECE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Spool {
    file: File,
    pieces: Mutex<Vec<Range<u64>>>,
}

/// Encodes rows, each piece as a stream in Arrow's IPC format.
pub(super) fn pieces(batch: &RecordBatch) -> Result<Vec<Vec<u8>>> {
    let columns = batch.columns().iter().map(scrubbed).collect::<Result<_>>()?;
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(&with_columns(batch, batch.schema(), columns)?)?;
    let (piece, rows) = (writer.into_inner()?, batch.num_rows());
    if piece.len() <= PIECE_BYTES || rows < 2 {
        return Ok(vec![piece]);
    }
    drop(piece);
    Ok([pieces(&batch.slice(0, rows / 2))?, pieces(&batch.slice(rows / 2, rows - rows / 2))?]
        .concat())
}

/// A column with nothing in its buffers but its values. Arrow leaves the text of rows that were filtered
/// out in them, and any value under a null, and would write all that out.
fn scrubbed(column: &ArrayRef) -> Result<ArrayRef> {
    if column.data_type().is_primitive() && column.null_count() == 0 {
        return Ok(Arc::clone(column));
    }
    let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(column))?;
    Ok(cast(&converter.convert_rows(&rows)?[0], column.data_type())?)
}

fn with_columns(
    batch: &RecordBatch,
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { file: tempfile::tempfile_in(folder)?, pieces: Mutex::default() }))
    }

    pub fn push(&self, piece: &[u8]) -> Result<()> {
        let mut pieces = self.pieces.lock();
        let start = pieces.last().map_or(0, |last| last.end);
        (&self.file).write_all(piece)?;
        pieces.push(start..start + piece.len() as u64);
        Ok(())
    }

    pub fn pieces(self: &Arc<Self>) -> impl Iterator<Item = Result<Vec<u8>>> + use<> {
        let (own, pieces) = (Arc::clone(self), self.pieces.lock().clone());
        pieces.into_iter().map(move |piece| {
            let mut bytes = vec![0; (piece.end - piece.start) as usize];
            Ok(own.file.read_exact_at(&mut bytes, piece.start).map(|()| bytes)?)
        })
    }

    /// Its rows in their order, as they were written.
    pub fn batches(self: &Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        self.pieces().map(|piece| {
            let batch = StreamReader::try_new(&piece?[..], None)?.next().transpose()?;
            batch.ok_or_else(|| Error::Refused("a piece of a SHIP is empty".to_owned()))
        })
    }

    /// A table with the columns at some positions, under the names and as the types of a schema.
    pub fn table(
        self: &Arc<Self>,
        schema: SchemaRef,
        positions: Vec<usize>,
    ) -> Result<Arc<dyn TableProvider>> {
        let own = Arc::clone(self);
        table_of(Arc::clone(&schema), move || {
            let (schema, positions) = (Arc::clone(&schema), positions.clone());
            let fitted = own.batches().map(move |batch| {
                let batch = batch?.project(&positions)?;
                let each = batch.columns().iter().zip(schema.fields());
                let columns = each.map(|(column, field)| Ok(cast(column, field.data_type())?));
                with_columns(&batch, Arc::clone(&schema), columns.collect::<Result<_>>()?)
            });
            stream::iter(fitted).boxed()
        })
    }
}

/// A table with one partition, whose rows a function gives.
pub(super) fn table_of(
    schema: SchemaRef,
    rows: impl Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync + 'static,
) -> Result<Arc<dyn TableProvider>> {
    let partition = Arc::new(Partition { schema: Arc::clone(&schema), rows: Box::new(rows) });
    Ok(Arc::new(StreamingTable::try_new(schema, vec![partition])?))
}

struct Partition {
    schema: SchemaRef,
    rows: Box<dyn Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync>,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), (self.rows)().err_into()))
    }
}

impl std::fmt::Debug for Partition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Partition")
    }
}
