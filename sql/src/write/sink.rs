//! The end of a write's query: its rows go to files, and their stamps to the pen.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{FieldRef, SchemaRef, UInt64Type};
use propnet_lake::{Table, Writer, assign};
use propnet_provenance::bulk::{Records, Run, Space};
use roaring::RoaringTreemap;

use super::Landed;
use crate::error::{Error, Result};
use crate::source::space_of;
use crate::trace::Pen;

pub(crate) struct Sink {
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
    /// `sources` has, for each of the table's columns, the position of the query's that it is given.
    pub fn new(
        table: &Table,
        writer: Writer,
        sources: Vec<Option<usize>>,
        width: usize,
        pen: Option<Pen>,
    ) -> Result<Self> {
        let (schema, space) = (table.schema()?, space_of(table.id())?);
        let (added, run, replaced) = Default::default();
        Ok(Self { schema, sources, width, space, writer, pen, added, run, replaced })
    }

    pub async fn finish(mut self) -> Result<Landed> {
        self.run.added = self.space.records(&self.added);
        Ok(Landed { written: self.writer.finish().await?, run: self.run })
    }

    /// Notes the rows that go, and gives those that come.
    pub fn edit(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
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

    /// A batch's values as the table will have them.
    pub fn values(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let each =
            self.columns(batch).map(|(field, own)| assign(field.name(), &own, field.data_type()));
        Ok(each.collect::<std::result::Result<_, _>>()?)
    }

    fn columns(&self, batch: &RecordBatch) -> impl Iterator<Item = (&FieldRef, ArrayRef)> {
        self.schema.fields().iter().zip(&self.sources).map(|(field, source)| {
            let values = source.map_or_else(
                || new_null_array(field.data_type(), batch.num_rows()),
                |at| ArrayRef::clone(batch.column(at)),
            );
            (field, values)
        })
    }

    /// Gives the numbers of the new rows.
    pub async fn add(&mut self, batch: &RecordBatch, edits: bool) -> Result<Range<u64>> {
        if batch.num_rows() == 0 {
            return Ok(0..0);
        }
        let rows = RecordBatch::try_from_iter(
            self.columns(batch).map(|(field, own)| (field.name(), own)),
        )?;
        let numbers = self.writer.append(&rows).await?;
        if numbers.end > Space::LAST_ROW {
            return Err(Error::refused(
                "the table has numbered a million million rows, and can number no more; copy it to a new one",
            ));
        }
        self.added.insert_range(numbers.clone());
        let Some(pen) = &self.pen else { return Ok(numbers) };
        let (made, stamps) = (
            Vec::from_iter(numbers.clone().map(|number| self.space.stamp(number))),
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
        Ok(numbers)
    }
}
