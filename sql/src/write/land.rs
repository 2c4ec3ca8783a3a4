//! Running a write's query, and putting its rows in files.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use futures::{FutureExt, TryStreamExt};
use propnet_lake::{Table, Writer, Written};
use propnet_provenance::bulk::{Journal, Records, Run, Space};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::fragment::{Fragment, check_count};
use super::{Job, assign, network};
use crate::bind::Binder;
use crate::error::{Error, Result};
use crate::memory::within_memory;
use crate::query::execute;
use crate::source::space_of;
use crate::trace::{Pen, carry};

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
        let mut state = binder.state.clone();
        state.config_mut().options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery =
            !traced;
        let plan = state.optimize(&plan).map_err(|error| binder.explained(error.into()))?;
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
        let attempt = |state: SessionState| {
            let (prepared, table) = (self.clone(), table.clone());
            network::run(binder.bindings.clone(), traced, move |pen| {
                let (prepared, table, state) = (prepared.clone(), table.clone(), state.clone());
                async move { prepared.land(&state, &table, open(&table)?, pen).await }.boxed()
            })
        };
        within_memory(&binder.state, attempt).await.map_err(|error| binder.explained(error))
    }

    async fn land(
        &self,
        state: &SessionState,
        table: &Table,
        writer: Writer,
        pen: Option<Pen>,
    ) -> Result<Landed> {
        let plan =
            pen.as_ref().map_or_else(|| Ok(self.plan.clone()), |pen| carry(&self.plan, pen))?;
        let schema = table.schema()?;
        let mut sink = Sink {
            sources: self.sources(schema.fields().len())?,
            schema,
            width: self.plan.schema().fields().len(),
            space: space_of(table.id())?,
            writer,
            pen,
            added: RoaringTreemap::new(),
            run: Run::default(),
            replaced: Records::default(),
        };
        let progress = state.config().get_extension::<propnet_lake::Progress>().unwrap_or_default();
        let mut batches = execute(state, &plan).await?;
        while let Some(batch) = batches.try_next().await? {
            let batch = if self.edits { sink.edit(&batch)? } else { batch };
            sink.add(&batch, self.edits).await?;
            progress.wrote(batch.num_rows() as u64);
        }
        sink.run.added = sink.space.records(&sink.added);
        Ok(Landed { written: sink.writer.finish().await?, run: sink.run })
    }
}

struct Sink {
    schema: SchemaRef,
    sources: Vec<Option<usize>>,
    /// How many columns the query has before its stamps.
    width: usize,
    space: Space,
    writer: Writer,
    pen: Option<Pen>,
    added: RoaringTreemap,
    run: Run,
    /// Those of the removed rows that have a later form.
    replaced: Records,
}

impl Sink {
    /// Notes the rows that go, and gives those that come.
    fn edit(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (rows, comes) = (
            batch.column(self.width - 2).as_primitive::<UInt64Type>(),
            batch.column(self.width - 1).as_boolean(),
        );
        for (row, comes) in
            rows.iter().zip(comes.values()).filter_map(|(row, comes)| Some((row?, comes)))
        {
            if self.run.removed.contains(row) && (comes || self.replaced.contains(row)) {
                return Err(Error::refused(
                    "a row of the table matches more than one row of the source, so its new values are in doubt",
                ));
            }
            self.run.removed.insert(row);
            if comes {
                self.replaced.insert(row);
            }
        }
        Ok(filter_record_batch(batch, comes)?)
    }

    async fn add(&mut self, batch: &RecordBatch, edits: bool) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let columns = self.sources.iter().zip(self.schema.fields()).map(|(source, field)| {
            let values = source.map_or_else(
                || new_null_array(field.data_type(), batch.num_rows()),
                |at| ArrayRef::clone(batch.column(at)),
            );
            (field.name(), values)
        });
        let numbers = self.writer.append(&RecordBatch::try_from_iter(columns)?).await?;
        if numbers.end > Space::LAST_ROW {
            return Err(Error::refused(
                "the table has numbered a million million rows, and can number no more; copy it to a new one",
            ));
        }
        self.added.insert_range(numbers.clone());
        let Some(pen) = &self.pen else { return Ok(()) };
        let (made, stamps) = (
            Vec::from_iter(numbers.map(|number| self.space.stamp(number))),
            &batch.columns()[self.width..],
        );
        pen.note(&made, stamps);
        if stamps.iter().all(|column| column.null_count() > 0) {
            let told = made
                .iter()
                .enumerate()
                .filter(|&(row, _)| stamps.iter().all(|column| column.is_null(row)));
            told.for_each(|(_, &stamp)| self.run.told.insert(stamp));
        }
        if edits {
            let earlier = batch.column(self.width - 2).as_primitive::<UInt64Type>();
            let (later, earlier): (Vec<u64>, Vec<u64>) = made
                .iter()
                .zip(earlier)
                .filter_map(|(made, earlier)| Some((made, earlier?)))
                .unzip();
            pen.0.replaced(&later, &earlier);
        }
        Ok(())
    }
}
