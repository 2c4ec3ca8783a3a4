//! A leaf of a physical plan whose rows come from streams.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};

/// Starts the stream of a partition, with batches of up to so many rows.
type Start = dyn Fn(usize, usize) -> SendableRecordBatchStream + Send + Sync;

pub(super) struct SourceExec {
    description: String,
    rows: Option<u64>,
    properties: Arc<PlanProperties>,
    start: Box<Start>,
}

impl SourceExec {
    pub fn new(
        description: String,
        schema: SchemaRef,
        partitions: usize,
        rows: Option<u64>,
        start: impl Fn(usize, usize) -> SendableRecordBatchStream + Send + Sync + 'static,
    ) -> Self {
        let (equivalences, partitioning) =
            (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
        let properties = PlanProperties::new(
            equivalences,
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { description, rows, properties: properties.into(), start: Box::new(start) }
    }
}

impl ExecutionPlan for SourceExec {
    fn name(&self) -> &str {
        "SourceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        Ok((self.start)(partition, context.session_config().batch_size()))
    }

    fn partition_statistics(&self, _: Option<usize>) -> Result<Arc<Statistics>> {
        let estimate = |per_row: usize| {
            self.rows.map_or(Precision::Absent, |rows| Precision::Inexact(rows as usize * per_row))
        };
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(unknown
            .with_num_rows(estimate(1))
            .with_total_byte_size(estimate(16 * self.schema().fields().len()))
            .into())
    }
}

impl DisplayAs for SourceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SourceExec: {}", self.description)
    }
}

impl fmt::Debug for SourceExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
