//! Running a write's query, and putting its rows in files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use propnet_lake::{Table, Writer, Written};
use propnet_provenance::bulk::{Journal, Run};
use serde::{Deserialize, Serialize};

use super::fragment::{Fragment, check_count};
use super::{Job, Sink, assign, network};
use crate::bind::Binder;
use crate::dispatch::Dispatch;
use crate::error::Result;
use crate::memory::within_memory;
use crate::query::execute;
use crate::trace::{Pen, carry};

type Rows = BoxStream<'static, Result<RecordBatch>>;

/// A write's query, planned.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub plan: LogicalPlan,
    columns: Option<Vec<usize>>,
    edits: bool,
}

/// What a write has made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Landed {
    pub written: Written,
    pub run: Run,
}

impl Prepared {
    /// `schema` is the table's, unless the job creates that. If the job edits rows, the binder must
    /// know its target, or be given `target`.
    pub async fn new(
        job: Job<'_>,
        binder: &mut Binder,
        schema: SchemaRef,
        target: Option<&Table>,
        traced: bool,
    ) -> Result<Option<Self>> {
        let Some(Fragment { query, columns, edits }) = job.fragment(&schema)? else {
            return Ok(None);
        };
        binder.state.register_udf(assign::function(schema).into())?;
        if let Some(table) = target.filter(|_| edits) {
            binder.target(table).await?;
        }
        let plan = binder.plan(query).await?;
        // A subquery that is a join has its stamps carried like any other input's, and is run once.
        let plan = binder.ready(&plan, traced).await?;
        Ok(Some(Self { plan, columns, edits }))
    }

    /// The position of the query's column that each of the table's gets its values from.
    pub fn sources(&self, table_columns: usize) -> Result<Vec<Option<usize>>> {
        let columns = self.columns.clone().unwrap_or_else(|| (0..table_columns).collect());
        check_count(
            self.plan.schema().fields().len() - if self.edits { 2 } else { 0 },
            columns.len(),
        )?;
        let mut sources = vec![None; table_columns];
        columns.into_iter().enumerate().for_each(|(source, column)| sources[column] = Some(source));
        Ok(sources)
    }

    /// Runs it, and writes its rows with the writers that `open` gives.
    pub async fn run(
        &self,
        binder: &Binder,
        table: &Table,
        open: fn(&Table) -> std::result::Result<Writer, propnet_lake::Error>,
        traced: bool,
    ) -> Result<(Landed, Option<Arc<Journal>>)> {
        let dispatch = binder.dispatch(&self.plan);
        let attempt = |state: SessionState| {
            let (prepared, table, dispatch) = (self.clone(), table.clone(), dispatch.clone());
            network::run(binder.bindings.clone(), traced, move |pen| {
                let (prepared, table, state) = (prepared.clone(), table.clone(), state.clone());
                let dispatch = dispatch.clone();
                async move {
                    let rows = prepared.rows(&state, &table, pen.as_ref(), dispatch).await?;
                    prepared.land(rows, &state, &table, open(&table)?, pen).await
                }
                .boxed()
            })
        };
        within_memory(&binder.state, attempt).await.map_err(|error| binder.explained(error))
    }

    /// With a pen, each row comes with the stamps that it was made from.
    async fn rows(
        &self,
        state: &SessionState,
        table: &Table,
        pen: Option<&Pen>,
        dispatch: Option<Dispatch>,
    ) -> Result<Rows> {
        let rows = match (dispatch, pen) {
            (Some(dispatch), Some(pen)) => {
                return dispatch.trace(state, &self.plan, table, pen).await;
            }
            (Some(dispatch), None) => dispatch.execute(state, &self.plan, None).await?,
            (None, Some(pen)) => execute(state, &carry(&self.plan, pen)?).await?,
            (None, None) => execute(state, &self.plan).await?,
        };
        Ok(rows.err_into().boxed())
    }

    async fn land(
        &self,
        mut batches: Rows,
        state: &SessionState,
        table: &Table,
        writer: Writer,
        pen: Option<Pen>,
    ) -> Result<Landed> {
        let (sources, width) =
            (self.sources(table.schema()?.fields().len())?, self.plan.schema().fields().len());
        let mut sink = Sink::new(table, writer, sources, width, pen)?;
        let progress = state.config().get_extension::<propnet_lake::Progress>().unwrap_or_default();
        while let Some(batch) = batches.try_next().await? {
            let batch = if self.edits { sink.edit(&batch)? } else { batch };
            sink.add(&batch, self.edits).await?;
            progress.wrote(batch.num_rows() as u64);
        }
        sink.finish().await
    }
}
