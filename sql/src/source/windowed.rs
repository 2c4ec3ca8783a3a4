//! Reading the windows of a stream as a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use propnet_provenance::bulk::Space;

use super::exec::SourceExec;
use super::streamed::{Bounds, Reading, all_but};
use super::{ROW, shown};
use crate::error::{Error, Result};
use crate::part::HIDDEN;
use crate::window::{END, PLACE, START, Spans, Windows, spread};

/// Gives records with at least these of the stream's columns, the hidden ones and their stamps. Those for
/// windows have their places too, and the rows of a change log their lenders.
pub(crate) type Supply =
    dyn Fn(Vec<String>) -> BoxStream<'static, Result<RecordBatch>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Windowed {
    pub windows: Windows,
    /// Without them, it has all windows.
    pub spans: Option<Arc<Spans>>,
    pub supply: Arc<Supply>,
}

impl Windows {
    /// The stream's own columns that it takes to give those of the windows' table.
    pub(crate) fn needs(&self, names: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut names = Vec::from_iter(names.into_iter().chain(self.time.clone()));
        names.retain(|name| ![ROW, START, END].contains(&&**name) && !HIDDEN.contains(&&**name));
        names.sort();
        names.dedup();
        names
    }
}

impl Windowed {
    /// `before` says how many records each partition has had before those that are read.
    pub fn of(
        reading: Reading,
        windows: Windows,
        spans: Option<Spans>,
        before: BTreeMap<Space, i64>,
    ) -> Self {
        let (reading, own) = (Arc::new(reading), windows.clone());
        let supply = move |columns| {
            let (reading, windows, mut counts) =
                (Arc::clone(&reading), own.clone(), before.clone());
            let start = async move {
                let Bounds { extents, withheld } = reading.bounds().await?.clone();
                // A retracted record keeps its place, or it would move all later ones to other windows.
                Ok::<_, Error>(reading.log.read(extents, columns).map(move |records| {
                    let records = records?;
                    let first = records[ROW].as_primitive::<UInt64Type>().values().first();
                    let count = counts.entry(Space::split(*first.unwrap_or(&0)).0).or_default();
                    let placed = windows.placed(&records, *count)?;
                    if placed[PLACE].null_count() > 0 {
                        let name = shown(&reading.log.stream().url);
                        reading.session.warn(format!("some records of {name} have no time that can be read, and are in no window"));
                    }
                    *count += records.num_rows() as i64;
                    Ok(all_but(&placed, &withheld))
                }))
            };
            start.try_flatten_stream().boxed()
        };
        Self { windows, spans: spans.map(Arc::new), supply: Arc::new(supply) }
    }

    pub fn exec(&self, dataset: &str, schema: SchemaRef) -> SourceExec {
        let columns = self.windows.needs(schema.fields().iter().map(|field| field.name().clone()));
        let (Self { windows, spans, supply }, own) = (self.clone(), Arc::clone(&schema));
        let start = move |_, size| {
            let (grid, spans, schema) = (windows.grid, spans.clone(), Arc::clone(&own));
            let rows = supply(columns.clone()).map_ok(move |records| {
                stream::iter(spread(records, grid, spans.clone(), Arc::clone(&schema), size))
            });
            Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&own), rows.try_flatten().err_into()))
                as _
        };
        SourceExec::new(dataset.to_owned(), schema, 1, None, start)
    }
}
