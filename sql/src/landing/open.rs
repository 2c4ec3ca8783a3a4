//! What a query keeps of the windows that have not closed.

use std::collections::BTreeMap;
use std::mem::replace;
use std::ops::Range;

use arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int32Type, Int64Type};
use propnet_catalog::Record;
use propnet_provenance::bulk::{Records, Space};
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::segment::Segments;
use crate::error::Result;
use crate::part::{Extent, PARTITION};
use crate::source::{ROW, all_but, stamps};
use crate::window::{Grid, PLACE, Span, Spans};

/// Segments are joined as they come, so that there are few, until one would take more memory than this.
pub(super) const JOINED_BYTES: usize = 16 << 20;

/// The records that a query still needs: those of its open windows, or its change log's latest. It is kept
/// under the query's id, and commits with its rows and its offsets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Open {
    /// How often it has been changed.
    pub(super) generation: u64,
    /// The windows that end by this time have been landed.
    pub(super) closed: Option<i64>,
    pub(super) segments: Vec<Segment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<Kept>,
}

impl Record for Open {
    const KIND: &str = "query state";
}

/// One file. It may also have records whose windows have all closed, but no piece stands for those alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Segment {
    pub file: String,
    /// The position of its stream among the query's.
    pub stream: usize,
    /// The memory that its records take.
    bytes: usize,
    pub pieces: Vec<Piece>,
}

/// Some records of one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Piece {
    pub extent: Extent,
    pub records: Records,
    /// The lowest and the highest of their places.
    pub first: i64,
    pub last: i64,
}

impl Open {
    /// The time by which all windows end that have closed.
    pub fn closed(&self) -> i64 {
        self.closed.unwrap_or(i64::MIN)
    }

    /// Whether it has no records in windows.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether it has a file, or a later commit may yet give it that.
    pub(super) fn may_have(&self, file: &str, generation: u64) -> bool {
        generation >= self.generation
            || self.segments.iter().any(|segment| segment.file == file)
            || self.changes.iter().flat_map(|kept| &kept.files).any(|own| own == file)
    }

    /// Frees what is in no window beyond those that have just closed.
    pub(super) fn free(&mut self, grids: &[Grid], closed: &Spans) {
        self.segments.retain_mut(|Segment { stream, pieces, .. }| {
            pieces.retain(|piece| {
                staying(grids[*stream], closed, piece.extent.space).contains(&piece.last)
            });
            !pieces.is_empty()
        });
    }

    /// Keeps those of a stream's new records that are in a window beyond those that have just closed.
    pub(super) async fn keep(
        &mut self,
        stream: usize,
        grid: Grid,
        files: &Segments,
        new: &[RecordBatch],
        closed: &Spans,
        purged: &Records,
    ) -> Result<()> {
        let sift = |batches: &[RecordBatch], has: &dyn Fn(Space) -> bool| {
            let each = batches.iter().map(|batch| {
                let kept = |space| if has(space) { staying(grid, closed, space) } else { 0..0 };
                Ok(all_but(&sifted(&files.fitted(batch)?, kept)?, purged))
            });
            each.collect::<Result<Vec<_>>>()
        };
        let mut batches = sift(new, &|_| true)?;
        let rows =
            |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let bytes = |batches: &[RecordBatch]| {
            batches
                .iter()
                .filter(|batch| batch.num_rows() > 0)
                .map(RecordBatch::get_array_memory_size)
                .sum()
        };
        if rows(&batches) == 0 {
            return Ok(());
        }
        // A segment is written again only with half as much that is newer, which bounds the work.
        while let Some(at) = self.segments.iter().rposition(|segment| segment.stream == stream)
            && self.segments[at].rows() <= 2 * rows(&batches) as u64
            && self.segments[at].bytes + bytes(&batches) <= JOINED_BYTES
        {
            let Segment { file, pieces, .. } = self.segments.remove(at);
            let older = files.read(&file).await?;
            let has = |space| pieces.iter().any(|piece| piece.extent.space == space);
            batches.splice(..0, sift(&older, &has)?);
        }
        let file = files.write(self.generation, &batches).await?;
        self.segments.push(Segment {
            file,
            stream,
            bytes: bytes(&batches),
            pieces: Piece::all(&batches),
        });
        Ok(())
    }
}

impl Segment {
    fn rows(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.records.len()).sum()
    }
}

impl Piece {
    /// One for each partition that some placed records are of.
    pub fn all(batches: &[RecordBatch]) -> Vec<Self> {
        let mut all = BTreeMap::<Space, Self>::new();
        for batch in batches {
            let partitions = batch[PARTITION].as_primitive::<Int32Type>();
            for rows in by_partition(batch) {
                let run = &stamps(batch)[rows.clone()];
                let ((space, first), (_, last)) =
                    (Space::split(run[0]), Space::split(run[run.len() - 1]));
                let piece = all.entry(space).or_insert_with(|| Self {
                    extent: Extent {
                        space,
                        partition: partitions.value(rows.start),
                        offsets: first..last,
                    },
                    records: Records::default(),
                    first: i64::MAX,
                    last: i64::MIN,
                });
                piece.extent.offsets.end = last + 1;
                piece.records |= &Records::from_runs(run);
                for &place in &places(batch)[rows] {
                    (piece.first, piece.last) = (piece.first.min(place), piece.last.max(place));
                }
            }
        }
        all.into_values().collect()
    }

    /// The same for those of them whose places are wanted of their partition.
    pub fn those(
        batches: &[RecordBatch],
        wanted: impl Fn(Space) -> Range<i64>,
    ) -> Result<Vec<Self>> {
        let each = batches.iter().map(|batch| {
            let needed = RecordBatch::try_from_iter(
                [PARTITION, ROW, PLACE].map(|name| (name, batch[name].clone())),
            );
            sifted(&needed?, &wanted)
        });
        Ok(Self::all(&each.collect::<Result<Vec<_>>>()?))
    }
}

/// The runs of rows that are of one partition.
fn by_partition(batch: &RecordBatch) -> impl Iterator<Item = Range<usize>> {
    let runs = stamps(batch).chunk_by(|&one, &next| Space::split(one).0 == Space::split(next).0);
    runs.scan(0, |start, run| Some(replace(start, *start + run.len())..*start))
}

fn sifted(batch: &RecordBatch, wanted: impl Fn(Space) -> Range<i64>) -> Result<RecordBatch> {
    let mut passes = BooleanBufferBuilder::new(batch.num_rows());
    for rows in by_partition(batch) {
        let (wanted, own) =
            (wanted(Space::split(stamps(batch)[rows.start]).0), &places(batch)[rows]);
        passes
            .append_buffer(&BooleanBuffer::collect_bool(own.len(), |at| wanted.contains(&own[at])));
    }
    Ok(filter_record_batch(batch, &BooleanArray::new(passes.finish(), None))?)
}

/// The places that are in a window beyond those that have closed.
fn staying(grid: Grid, closed: &Spans, space: Space) -> Range<i64> {
    grid.places(Span { after: closed.get(&space).map_or(i64::MIN, |span| span.until), ..Span::ALL })
}

fn places(batch: &RecordBatch) -> &[i64] {
    batch[PLACE].as_primitive::<Int64Type>().values()
}
