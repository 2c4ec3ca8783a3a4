//! A scan in a physical plan, shared out among cores.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::StreamExt;

use super::Reader;
use super::bounds::Containers;
use super::reader::Part;
use crate::Progress;

/// Fewer rows than this are not worth a core, and keep their order.
const ROWS_PER_PARTITION: u64 = 100_000;

#[derive(Debug)]
pub(super) struct ScanExec {
    reader: Arc<Reader>,
    partitions: Vec<Vec<Part>>,
    files: usize,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub fn new(reader: Reader, cores: usize) -> Self {
        let wanted = reader.wanted(&Containers::Files(&reader.scan));
        let files = reader.scan.files.iter().enumerate();
        let (indices, files): (Vec<_>, Vec<_>) =
            files.filter(|&(at, _)| wanted.as_ref().is_none_or(|wanted| wanted[at])).unzip();
        let total: u64 = files.iter().map(|file| file.rows).sum();
        let count = (total / ROWS_PER_PARTITION).clamp(1, cores.max(1) as u64);
        let (share, mut start) = (total.div_ceil(count).max(1), 0);
        let mut partitions = vec![Vec::new(); count as usize];
        for (&file, rows) in
            indices.iter().zip(files.iter().map(|file| file.rows)).filter(|(_, rows)| *rows > 0)
        {
            for partition in start / share..=(start + rows - 1) / share {
                let rows = (partition * share).saturating_sub(start)
                    ..((partition + 1) * share - start).min(rows);
                partitions[partition as usize].push(Part { file, rows });
            }
            start += rows;
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&reader.schema)),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            statistics: reader.scan.estimate(&reader.columns, &files).into(),
            files: files.len(),
            reader: reader.into(),
            partitions,
            properties: properties.into(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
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
        let (config, parts) = (context.session_config(), self.partitions[partition].clone());
        let progress = config.get_extension::<Progress>().unwrap_or_default();
        for Part { file, rows } in &parts {
            let file = &self.reader.scan.files[*file];
            progress.expect(
                (file.stored.size as f64 * (rows.end - rows.start) as f64 / file.rows as f64)
                    as u64,
            );
        }
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = Arc::clone(&self.reader).read(parts, Some(config.batch_size()), progress);
        let batches = batches.map(move |batch| Ok(batch?.record_output(&metrics)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(match partition.filter(|_| self.partitions.len() > 1) {
            Some(_) => Statistics::new_unknown(&self.schema()).into(),
            None => Arc::clone(&self.statistics),
        })
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let columns =
            Vec::from_iter(self.reader.schema.fields().iter().map(|field| field.name().as_str()))
                .join(", ");
        let (read, all) = (self.files, self.reader.scan.files.len());
        match format {
            DisplayFormatType::TreeRender => write!(f, "files={read} of {all}\ncolumns={columns}"),
            _ => write!(f, "ScanExec: files={read} of {all}, columns=[{columns}]"),
        }
    }
}
