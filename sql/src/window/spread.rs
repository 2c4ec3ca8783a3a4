//! Repeating each record for the windows that hold it.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use arrow::array::{Array, AsArray, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{Int64Type, SchemaRef, UInt64Type};
use propnet_provenance::bulk::Space;

use super::{END, Grid, PLACE, START, Span};
use crate::error::{Error, Result};
use crate::source::ROW;

/// The windows that are wanted of each partition. Of any other, none are.
pub(crate) type Spans = BTreeMap<Space, Span>;

/// The rows that some placed records have in the windows' table, in batches of up to `size`. Without
/// `spans`, all windows are wanted.
pub(crate) fn spread(
    records: RecordBatch,
    grid: Grid,
    spans: Option<Arc<Spans>>,
    schema: SchemaRef,
    size: usize,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let (places, stamps) = (
        records[PLACE].as_primitive::<Int64Type>().clone(),
        records[ROW].as_primitive::<UInt64Type>().clone(),
    );
    let wanted = (0..records.num_rows()).filter_map(move |row| {
        let span = match &spans {
            Some(spans) => *spans.get(&Space::split(stamps.value(row)).0)?,
            None => Span::ALL,
        };
        places.is_valid(row).then(|| (row as u32, places.value(row), span))
    });
    let mut pairs = wanted.flat_map(move |(row, place, span)| {
        grid.ends(place, place, span).map(move |end| (row, end))
    });
    iter::from_fn(move || {
        let (rows, ends): (Vec<_>, Vec<_>) = pairs.by_ref().take(size).unzip();
        (!rows.is_empty()).then(|| rows_of(&records, &rows.into(), &ends.into(), grid, &schema))
    })
}

fn rows_of(
    records: &RecordBatch,
    rows: &UInt32Array,
    ends: &Int64Array,
    grid: Grid,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| {
        Ok(match &**field.name() {
            START => cast(&ends.unary::<_, Int64Type>(|end| end - grid.size), field.data_type())?,
            END => cast(ends, field.data_type())?,
            name => take(records.column_by_name(name).ok_or(Error::CONFLICT)?, rows, None)?,
        })
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}
