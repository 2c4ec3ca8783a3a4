//! Consecutive records of one partition.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use propnet_provenance::bulk::Space;
use propnet_sql::part::Extent;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::source::Mark;

/// All the records within an extent. Both batches have their stamps last, in ascending order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chunk {
    pub extent: Extent,
    #[serde(with = "ipc")]
    pub rows: RecordBatch,
    #[serde(with = "ipc")]
    pub rejects: RecordBatch,
    /// The offsets of those that have no value.
    pub blanks: Arc<[u64]>,
    /// Where its file can be read on from.
    pub mark: Option<Mark>,
    /// Its share of the memory that its source may fill. The source reads on once that is dropped.
    #[serde(skip)]
    pub lease: Option<Arc<OwnedSemaphorePermit>>,
}

impl Chunk {
    pub fn new(extent: Extent, rows: RecordBatch, rejects: RecordBatch, blanks: Vec<u64>) -> Self {
        Self { extent, rows, rejects, blanks: blanks.into(), mark: None, lease: None }
    }

    /// Those that follow one another and are of one partition.
    pub fn by_partition(chunks: &[Self]) -> impl Iterator<Item = &[Self]> + Clone {
        chunks.chunk_by(|one, next| one.extent.space == next.extent.space)
    }

    pub fn records(&self) -> u64 {
        (self.rows.num_rows() + self.rejects.num_rows() + self.blanks.len()) as u64
    }

    /// The stamps of all its records, in no order.
    pub fn stamps(&self) -> impl Iterator<Item = u64> {
        let blanks = self.blanks.iter().map(|&offset| self.extent.space.stamp(offset));
        stamps(&self.rows).iter().chain(stamps(&self.rejects)).copied().chain(blanks)
    }

    /// The offset of one of its rows.
    pub fn offset_of(&self, row: usize) -> Option<u64> {
        stamps(&self.rows).get(row).map(|&stamp| Space::split(stamp).1)
    }

    pub fn first_reject(&self) -> Option<u64> {
        stamps(&self.rejects).first().map(|&stamp| Space::split(stamp).1)
    }

    pub fn bytes(&self) -> usize {
        self.rows.get_array_memory_size()
            + self.rejects.get_array_memory_size()
            + 8 * self.blanks.len()
    }

    /// The part of it within some offsets, if there is any.
    pub fn within(&self, offsets: Range<u64>) -> Option<Self> {
        let own = &self.extent.offsets;
        let offsets = Some(own.start.max(offsets.start)..own.end.min(offsets.end))
            .filter(|both| !both.is_empty())?;
        if offsets == *own {
            return Some(self.clone());
        }
        let slice = |batch: &RecordBatch| {
            let [start, end] = [offsets.start, offsets.end]
                .map(|bound| stamps(batch).partition_point(|&stamp| Space::split(stamp).1 < bound));
            batch.slice(start, end - start)
        };
        Some(Self {
            rows: slice(&self.rows),
            rejects: slice(&self.rejects),
            blanks: self.blanks.iter().copied().filter(|offset| offsets.contains(offset)).collect(),
            mark: self.mark.filter(|_| offsets.end == own.end),
            lease: self.lease.clone(),
            extent: Extent { offsets, ..self.extent.clone() },
        })
    }
}

fn stamps(batch: &RecordBatch) -> &[u64] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values()
}

/// A batch in Arrow's format for streams.
mod ipc {
    use arrow::array::RecordBatch;
    use arrow::ipc::reader::StreamReader;
    use arrow::ipc::writer::StreamWriter;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(batch: &RecordBatch, serializer: S) -> Result<S::Ok, S::Error> {
        let mut writer =
            StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(ser::Error::custom)?;
        let bytes =
            writer.write(batch).and_then(|()| writer.into_inner()).map_err(ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<RecordBatch, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        let mut reader = StreamReader::try_new(&bytes[..], None).map_err(de::Error::custom)?;
        reader
            .next()
            .ok_or_else(|| de::Error::custom("there is no batch"))?
            .map_err(de::Error::custom)
    }
}
