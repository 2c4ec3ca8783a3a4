//! Reading the current rows of a change log as a table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::Supply;
use super::exec::SourceExec;
use super::streamed::{Bounds, Reading, all_but, by_name};
use crate::changes::Replay;
use crate::error::Error;

/// The column with a list of the earlier events that a row has values of, or a null.
pub(crate) const LENDERS: &str = "_propnet_lenders";

#[derive(Clone)]
pub(super) struct Current {
    pub key: Vec<String>,
    pub supply: Arc<Supply>,
}

impl Current {
    pub fn of(reading: Reading, key: &[String]) -> Self {
        let (reading, own) = (Arc::new(reading), key.to_vec());
        let supply = move |columns| {
            let (reading, mut replay) = (Arc::clone(&reading), Replay::new(&own));
            let start = async move {
                let Bounds { extents, withheld } = reading.bounds().await?;
                let events = reading.log.read(extents.clone(), columns);
                let events = events.map_ok(|batch| all_but(&batch, withheld));
                replay.add_all(&*reading.log, events.boxed()).await?;
                if let Some(warning) = replay.warning.take() {
                    reading.session.warn(warning);
                }
                Ok::<_, Error>(replay.into_rows()())
            };
            start.try_flatten_stream().boxed()
        };
        Self { key: key.to_vec(), supply: Arc::new(supply) }
    }

    pub fn exec(&self, dataset: &str, schema: SchemaRef) -> SourceExec {
        let (supply, own) = (Arc::clone(&self.supply), Arc::clone(&schema));
        let start = move |_, _| {
            let schema = Arc::clone(&own);
            let rows = supply(schema.fields().iter().map(|field| field.name().clone()).collect());
            let rows = rows.map(move |batch| Ok(by_name(&batch?, &schema)?));
            Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&own), rows)) as _
        };
        SourceExec::new(dataset.to_owned(), schema, 1, None, start)
    }
}
