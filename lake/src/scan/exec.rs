//! A scan in a physical plan, shared out among cores.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::Statistics;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryLimit;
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
use crate::column_cache::Visit;
use crate::file::{BATCH_ROWS, Meter, Pace};

/// Fewer rows and bytes than these are not worth a core, and keep their order.
const ROWS_PER_PARTITION: u64 = 100_000;
const BYTES_PER_PARTITION: u64 = 16 << 20;
/// About how much a core may have asked S3 for, so that it does not wait for one request after another.
const AHEAD_BYTES: u64 = 32 << 20;
/// The tasks that are being decoded have at most one in so many of the bytes that a query may take.
const MEMORY_SHARE: usize = 8;

#[derive(Debug)]
pub(super) struct ScanExec {
    pub reader: Arc<Reader>,
    pub partitions: Vec<Vec<Part>>,
    files: usize,
    /// How many tasks a partition fetches at once.
    ahead: usize,
    /// Whether only its first rows are wanted.
    is_glance: bool,
    cache: OnceLock<Option<Arc<Visit>>>,
    meter: Meter,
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
        let bytes = files.iter().map(|file| file.bytes_of(&reader.scan.origins, &reader.columns));
        let count = (total / ROWS_PER_PARTITION).max(bytes.sum::<u64>() / BYTES_PER_PARTITION);
        let count = count.clamp(1, cores.max(1) as u64);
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
        Self::of_parts(reader, partitions)
    }

    pub fn of_parts(reader: Reader, partitions: Vec<Vec<Part>>) -> Self {
        let mut files = Vec::from_iter(partitions.iter().flatten().map(|part| part.file));
        files.dedup();
        let files = Vec::from_iter(files.into_iter().map(|file| &reader.scan.files[file]));
        let remote = files.iter().filter(|file| !file.stored.is_on_disk());
        let largest = remote.map(|file| file.bytes_of(&reader.scan.origins, &reader.columns)).max();
        let metrics = ExecutionPlanMetricsSet::new();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&reader.schema)),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            statistics: reader.scan.estimate(&reader.columns, &files).into(),
            files: files.len(),
            ahead: largest.map_or(2, |bytes| (AHEAD_BYTES / bytes.max(1)).clamp(2, 8) as usize),
            is_glance: false,
            cache: OnceLock::new(),
            meter: Meter::among(&metrics),
            reader: reader.into(),
            partitions,
            properties: properties.into(),
            metrics,
        }
    }

    /// The same, for a query that stops after so many rows. Small files are still fetched ahead.
    pub fn limited_to(self, rows: Option<usize>) -> Self {
        let first = self.partitions.iter().flatten().next();
        let at_hand = first.map_or(0, |part| part.rows.end - part.rows.start);
        let is_glance = rows.is_some_and(|rows| rows <= BATCH_ROWS && rows as u64 <= at_hand);
        Self { is_glance, ..self }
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
        let (scan, mut task_rows) = (&self.reader.scan, 0);
        for Part { file, rows } in &parts {
            progress.expect(scan.files[*file].share(rows.end - rows.start));
            task_rows += rows.end - rows.start;
        }
        let visit = || scan.storage.cache.visit(scan.owner.as_ref()?.scope).map(Arc::new);
        let (batch_rows, cache) = (config.batch_size(), self.cache.get_or_init(visit).clone());
        // Small batches are asked for where memory is short.
        let is_sparing = batch_rows < BATCH_ROWS || self.is_glance;
        let (task_rows, ahead) = if is_sparing { (0, 1) } else { (task_rows, self.ahead) };
        let task_bytes = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => (limit / MEMORY_SHARE / self.partitions.len()) as u64,
            MemoryLimit::Infinite | MemoryLimit::Unknown => u64::MAX,
        };
        let pace = Pace { batch_rows, task_rows, task_bytes, cache, meter: self.meter.clone() };
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = Arc::clone(&self.reader).read(parts, (pace, ahead), progress);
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
