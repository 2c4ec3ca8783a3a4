//! Repeating each record for the windows that hold it.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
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
    let pairs = panes(&records, grid, size).filter_map(move |(rows, space, place)| {
        let span = spans.as_ref().map_or(Some(&Span::ALL), |spans| spans.get(&space))?;
        Some(grid.ends(place, place, *span).map(move |end| (rows.clone(), end)))
    });
    let mut pairs = pairs.flatten().peekable();
    iter::from_fn(move || {
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        while let Some((run, end)) = pairs.next_if(|(run, _)| rows.len() + run.len() <= size) {
            rows.extend(run);
            ends.resize(rows.len(), end);
        }
        (!rows.is_empty()).then(|| rows_of(&records, &rows.into(), &ends.into(), grid, &schema))
    })
}

/// Runs of up to `size` records that are of one partition and in the same windows, each with one of its places.
fn panes(
    records: &RecordBatch,
    grid: Grid,
    size: usize,
) -> impl Iterator<Item = (Range<u32>, Space, i64)> + use<> {
    let places = records[PLACE].as_primitive::<Int64Type>().clone();
    let stamps = records[ROW].as_primitive::<UInt64Type>().clone();
    let mut next = 0;
    iter::from_fn(move || {
        let space_of = |row| Space::split(stamps.value(row)).0;
        let start = (next..places.len()).find(|&row| places.is_valid(row))?;
        let (space, pane) = (space_of(start), grid.pane(places.value(start)));
        let alike = (start..places.len()).take(size).take_while(|&row| {
            places.is_valid(row) && pane.contains(&places.value(row)) && space_of(row) == space
        });
        next = start + alike.count();
        Some((start as u32..next as u32, space, places.value(start)))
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
