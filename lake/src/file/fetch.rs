//! Getting some ranges of a file in few requests.

use std::ops::Range;

use bytes::Bytes;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::Stored;
use crate::Storage;
use crate::contents::CONCURRENT_READS;
use crate::error::{Error, Result};
use crate::storage::failure;

/// A request to S3 costs about as much as reading so many more bytes in another.
pub(crate) const REQUEST_BYTES: u64 = 512 << 10;
const DISK_REQUEST_BYTES: u64 = 16 << 10;
/// Past this, ranges are asked for side by side, since one connection to S3 is slow.
const MERGED_BYTES: u64 = 16 << 20;

/// What `EXPLAIN ANALYZE` shows of a scan's reading.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    /// The most that a task has had: it reads up to 2^m row groups.
    pub m: Gauge,
    pub requests: Count,
    pub bytes: Count,
    /// In column chunks.
    pub cache_hits: Count,
    pub cache_misses: Count,
}

impl Meter {
    pub fn among(metrics: &ExecutionPlanMetricsSet) -> Self {
        let count = |name: &'static str| MetricBuilder::new(metrics).global_counter(name);
        Self {
            m: MetricBuilder::new(metrics).global_gauge("m"),
            requests: count("requests"),
            bytes: count("bytes"),
            cache_hits: count("cache_hits"),
            cache_misses: count("cache_misses"),
        }
    }
}

impl Stored {
    /// The bytes of each range.
    pub async fn fetch(
        &self,
        storage: &Storage,
        ranges: &[Range<u64>],
        meter: &Meter,
    ) -> Result<Vec<Bytes>> {
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        let ((store, path), is_on_disk) = (storage.store(&self.location)?, self.is_on_disk());
        let requests = merged(ranges, if is_on_disk { DISK_REQUEST_BYTES } else { REQUEST_BYTES });
        let answers = if is_on_disk {
            store.get_ranges(&path, &requests).await
        } else {
            let each =
                Vec::from_iter(requests.iter().map(|own| store.get_range(&path, own.clone())));
            stream::iter(each).buffered(CONCURRENT_READS).try_collect().await
        };
        let answers: Vec<Bytes> = answers.map_err(|error| failure(&self.location, &error))?;
        if requests
            .iter()
            .zip(&answers)
            .any(|(own, bytes)| own.end - own.start != bytes.len() as u64)
        {
            return Err(Error::damaged(&self.location, "it ends too early"));
        }
        meter.requests.add(requests.len());
        meter.bytes.add(answers.iter().map(Bytes::len).sum());
        let each = ranges.iter().map(|range| {
            let at = requests.partition_point(|own| own.start <= range.start) - 1;
            let start = requests[at].start;
            answers[at].slice((range.start - start) as usize..(range.end - start) as usize)
        });
        Ok(each.collect())
    }

    pub fn is_on_disk(&self) -> bool {
        self.location.path().is_some()
    }
}

/// Ranges that cover those, in order. They are joined across a gap up to a size.
fn merged(ranges: &[Range<u64>], gap: u64) -> Vec<Range<u64>> {
    let (mut sorted, mut merged) = (ranges.to_vec(), Vec::<Range<u64>>::new());
    sorted.sort_unstable_by_key(|range| range.start);
    for range in sorted {
        match merged.last_mut() {
            Some(last)
                if range.start < last.end
                    || range.start - last.end <= gap && range.end - last.start <= MERGED_BYTES =>
            {
                last.end = last.end.max(range.end);
            }
            _ => merged.push(range),
        }
    }
    merged
}
