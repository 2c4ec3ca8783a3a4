//! Gathering the records of one partition into chunks.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use propnet_provenance::bulk::Space;
use propnet_sql::Error;
use propnet_sql::part::{Extent, OFFSET, PARTITION, ROW, TIMESTAMP};

use super::{Column, Fault};
use crate::Result;
use crate::chunk::Chunk;
use crate::source::Partition;

pub(crate) struct Builder {
    /// It starts where the last chunk has ended.
    extent: Extent,
    source: String,
    row: Column,
    rows: Positions,
    rejects: Positions,
    /// The reason and the bytes of each of those.
    faults: Vec<(String, Vec<u8>)>,
    blanks: Vec<u64>,
}

#[derive(Default)]
struct Positions {
    offsets: Vec<u64>,
    micros: Vec<Option<i64>>,
}

/// The columns that follow a stream's own.
pub(crate) fn hidden_fields() -> [Field; 3] {
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
    [(PARTITION, DataType::Int32), (OFFSET, DataType::Int64), (TIMESTAMP, time)]
        .map(|(name, kind)| Field::new(name, kind, true))
}

/// The columns of a chunk's rejects, but for their stamps.
pub(crate) fn rejects_schema() -> SchemaRef {
    let own = [("source", DataType::Utf8), ("reason", DataType::Utf8), ("bytes", DataType::Binary)];
    let own = own.map(|(name, kind)| Field::new(name, kind, true));
    Arc::new(Schema::new([own, hidden_fields()].concat()))
}

impl Builder {
    pub fn new(partition: &Partition, start: u64, columns: &Fields) -> Self {
        let extent =
            Extent { space: partition.space, partition: partition.number, offsets: start..start };
        let row = Column::new(&Field::new_struct("", columns.clone(), false).into());
        let (rows, rejects, faults, blanks) = Default::default();
        Self { extent, source: partition.source.clone(), row, rows, rejects, faults, blanks }
    }

    /// The offset after the last that it has seen.
    pub fn end(&self) -> u64 {
        self.extent.offsets.end
    }

    /// Notes that no more records come before an offset.
    pub fn advance(&mut self, end: u64) {
        self.extent.offsets.end = self.end().max(end);
    }

    /// Adds a record that has no value.
    pub fn add_blank(&mut self, offset: u64) {
        self.blanks.push(offset);
        self.advance(offset + 1);
    }

    /// Adds the record that `decode` makes of some bytes, or else rejects those. It may also make none.
    pub fn add(
        &mut self,
        offset: u64,
        micros: Option<i64>,
        bytes: &[u8],
        decode: impl FnOnce(&mut Column) -> Result<std::result::Result<(), Fault>>,
    ) -> Result<()> {
        let positions = match decode(&mut self.row)? {
            Ok(()) if self.row.len() == self.rows.offsets.len() => {
                self.add_blank(offset);
                return Ok(());
            }
            Ok(()) => &mut self.rows,
            Err(fault) => {
                self.row.truncate(self.rows.offsets.len());
                self.faults.push((fault.to_string(), bytes.to_vec()));
                &mut self.rejects
            }
        };
        positions.offsets.push(offset);
        positions.micros.push(micros);
        self.advance(offset + 1);
        Ok(())
    }

    /// Gives the row at an offset another time, if it has just been added.
    pub fn date(&mut self, offset: u64, micros: Option<i64>) {
        if let Some((&last, own)) = self.rows.offsets.last().zip(self.rows.micros.last_mut())
            && last == offset
        {
            *own = micros;
        }
    }

    /// What it has gathered, unless it has not moved.
    pub fn finish(&mut self) -> Result<Option<Chunk>> {
        if self.extent.offsets.is_empty() {
            return Ok(None);
        }
        let columns = self.row.finish()?.as_struct().columns().to_vec();
        self.chunk(columns)
    }

    /// A chunk of rows that something else has decoded, with these offsets.
    pub fn finish_with(
        &mut self,
        offsets: &[u64],
        columns: Vec<ArrayRef>,
    ) -> Result<Option<Chunk>> {
        self.rows = Positions { offsets: offsets.to_vec(), micros: vec![None; offsets.len()] };
        self.advance(offsets.last().map_or(0, |last| last + 1));
        self.chunk(columns)
    }

    fn chunk(&mut self, columns: Vec<ArrayRef>) -> Result<Option<Chunk>> {
        let extent = self.extent.clone();
        if extent.offsets.is_empty() {
            return Ok(None);
        } else if extent.offsets.end > Space::LAST_ROW {
            return Err(Error::Refused(format!(
                "{} has offsets over a million million, which cannot be traced",
                self.source
            )));
        }
        self.extent.offsets.start = extent.offsets.end;
        let faults = take(&mut self.faults);
        let own: [ArrayRef; 3] = [
            Arc::new(StringArray::new_repeated(&self.source, faults.len())),
            Arc::new(StringArray::from_iter_values(faults.iter().map(|(reason, _)| reason))),
            Arc::new(BinaryArray::from_iter_values(faults.iter().map(|(_, bytes)| bytes))),
        ];
        let fields = if let DataType::Struct(fields) = self.row.kind() { &fields[..] } else { &[] };
        let rows = take(&mut self.rows).batch(&extent, fields, columns)?;
        let rejects = take(&mut self.rejects).batch(
            &extent,
            &rejects_schema().fields()[..3],
            own.to_vec(),
        )?;
        Ok(Some(Chunk::new(extent, rows, rejects, take(&mut self.blanks))))
    }
}

impl Positions {
    fn batch(
        self,
        extent: &Extent,
        fields: &[Arc<Field>],
        mut columns: Vec<ArrayRef>,
    ) -> Result<RecordBatch> {
        let each = || self.offsets.iter().copied();
        columns.extend([
            Arc::new(Int32Array::from_value(extent.partition, self.offsets.len())) as ArrayRef,
            Arc::new(Int64Array::from_iter_values(each().map(|offset| offset as i64))),
            Arc::new(TimestampMicrosecondArray::from(self.micros).with_timezone_utc()),
            Arc::new(UInt64Array::from_iter_values(
                each().map(|offset| extent.space.stamp(offset)),
            )),
        ]);
        let more = hidden_fields()
            .into_iter()
            .chain([Field::new(ROW, DataType::UInt64, true)])
            .map(Arc::new);
        let schema = Schema::new(Vec::from_iter(fields.iter().cloned().chain(more)));
        Ok(RecordBatch::try_new(schema.into(), columns)?)
    }
}
