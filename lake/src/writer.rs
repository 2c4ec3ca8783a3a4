//! Writing rows to new files of a table.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{cast, take_record_batch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use iceberg::arrow::arrow_primitive_to_literal;
use iceberg::spec::{
    DataFile, FormatVersion, PartitionSpec, Struct, StructType, Type, read_data_files_from_avro,
    write_data_files_to_avro,
};
use iceberg::transform::create_transform_function;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::file::FileWriter;
use crate::manifests::with_hidden_columns;
use crate::types::{ROW_ID, ROW_ID_FIELD, file_field, primitive_type, with_id};
use crate::{Location, Table, assign};

/// A file is ended once it has this size.
pub(crate) const FILE_BYTES: usize = 256 << 20;

/// What may wait in memory for more rows of its partition, and how many files may be open.
const WAITING_BYTES: usize = 128 << 20;
const OPEN_FILES: usize = 16;
const MAX_PARTITIONS: usize = 10_000;

/// Writes files that are no part of the table until a [`Change`](crate::Change) adds them.
pub struct Writer {
    table: Table,
    folder: Location,
    columns: iceberg::spec::SchemaRef,
    spec: PartitionSpec,
    schema: SchemaRef,
    /// Numbers that are this writer's and are not used yet, and how many it has used.
    numbers: Range<u64>,
    used: u64,
    waiting: HashMap<Struct, (Vec<RecordBatch>, usize)>,
    waiting_bytes: usize,
    /// The one that was written to last is last.
    open: Vec<(Struct, FileWriter)>,
    files: Vec<DataFile>,
}

/// The files of a [`Writer`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    entries: Vec<u8>,
    schema: i32,
    /// There is none for files in the reserve.
    spec: Option<i32>,
}

impl Table {
    /// A writer of rows for the table.
    pub fn writer(&self) -> Result<Writer> {
        Writer::new(
            self,
            self.folder.join("data"),
            self.metadata()?.default_partition_spec().as_ref().clone(),
        )
    }

    /// A writer of rows for the table's [reserve](crate::Change::reserve), which may be [in any shape](Self::in_shape).
    pub fn reserve_writer(&self) -> Result<Writer> {
        Writer::new(
            self,
            self.folder.join("reserve"),
            PartitionSpec::unpartition_spec().with_spec_id(-1),
        )
    }

    /// Removes files that no change has added.
    pub async fn discard(&self, written: &Written) -> Result<()> {
        for file in written.files(self)? {
            self.lake.storage.delete(&self.locate(file.file_path())?).await?;
        }
        Ok(())
    }

    /// The columns of a file that is written for it.
    pub(crate) fn file_schema(&self) -> Result<SchemaRef> {
        let columns = self.stored_schema(self.shape()?.schema)?;
        let numbers = with_id(Field::new(ROW_ID, DataType::Int64, true), ROW_ID_FIELD);
        let fields = columns.as_struct().fields().iter().map(|field| file_field(field));
        Ok(Arc::new(Schema::new(Vec::from_iter(fields.chain([numbers])))))
    }

    /// Rows with their numbers, in that `schema`.
    pub(crate) fn in_file_form(
        &self,
        batch: &RecordBatch,
        numbers: Int64Array,
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        let columns = self.origins()?.iter().zip(batch.columns()).zip(schema.fields());
        let columns = columns.map(|((origin, values), field)| {
            assign(field.name(), &origin.store(values)?, field.data_type())
        });
        let columns = columns.chain([Ok(Arc::new(numbers) as ArrayRef)]).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(Arc::clone(schema), columns)?)
    }

    fn stored_schema(&self, id: i32) -> Result<iceberg::spec::SchemaRef> {
        self.metadata()?
            .schema_by_id(id)
            .cloned()
            .ok_or_else(|| Error::refused("a former schema is gone"))
    }
}

impl Writer {
    fn new(table: &Table, folder: Location, spec: PartitionSpec) -> Result<Self> {
        let columns = table.stored_schema(table.shape()?.schema)?;
        Ok(Self {
            table: table.clone(),
            folder,
            schema: table.file_schema()?,
            columns,
            spec,
            numbers: 0..0,
            used: 0,
            waiting: HashMap::new(),
            waiting_bytes: 0,
            open: Vec::new(),
            files: Vec::new(),
        })
    }

    /// Writes new rows, and gives their numbers. The batch starts with the table's columns, in any
    /// types that can be [assigned](assign) to theirs.
    pub async fn append(&mut self, batch: &RecordBatch) -> Result<Range<u64>> {
        let count = batch.num_rows() as u64;
        if self.numbers.end - self.numbers.start < count {
            // Few numbers are wasted on a small write, and few transactions on a large one.
            let wanted = count.max(self.used);
            let first =
                self.table.lake.catalog.reserve(&format!("rows/{}", self.table.id), wanted).await?;
            self.numbers =
                if first == self.numbers.end { self.numbers.start } else { first }..first + wanted;
        }
        let numbers = self.numbers.start..self.numbers.start + count;
        (self.numbers.start, self.used) = (numbers.end, self.used + count);
        self.write(batch, Int64Array::from_iter_values(numbers.start as i64..numbers.end as i64))
            .await?;
        Ok(numbers)
    }

    /// Writes rows that keep their numbers, which are the batch's last column.
    pub(crate) async fn copy(&mut self, batch: &RecordBatch) -> Result<()> {
        let numbers = cast(batch.column(batch.num_columns() - 1), &DataType::Int64)?;
        self.write(batch, numbers.as_primitive::<Int64Type>().clone()).await
    }

    /// Ends its files.
    pub async fn finish(mut self) -> Result<Written> {
        for partition in Vec::from_iter(self.waiting.keys().cloned()) {
            self.release(&partition).await?;
        }
        while !self.open.is_empty() {
            self.close(0).await?;
        }
        let (mut entries, partitions) = (Vec::new(), self.spec.partition_type(&self.columns)?);
        write_data_files_to_avro(&mut entries, self.files, &partitions, FormatVersion::V2)?;
        Ok(Written {
            entries,
            schema: self.columns.schema_id(),
            spec: Some(self.spec.spec_id()).filter(|&id| id >= 0),
        })
    }

    async fn write(&mut self, batch: &RecordBatch, numbers: Int64Array) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let batch = self.table.in_file_form(batch, numbers, &self.schema)?;
        if self.spec.is_unpartitioned() {
            return self.write_to(&Struct::empty(), &[batch]).await;
        }
        let (bytes_per_row, parts) =
            (batch.get_array_memory_size() / batch.num_rows(), self.split(&batch)?);
        for (partition, rows) in parts {
            let part = take_record_batch(&batch, &UInt32Array::from(rows))?;
            let bytes = part.num_rows() * bytes_per_row + part.num_columns() * 256;
            let (batches, waiting) = self.waiting.entry(partition).or_default();
            batches.push(part);
            (*waiting, self.waiting_bytes) = (*waiting + bytes, self.waiting_bytes + bytes);
        }
        if self.waiting.len() > MAX_PARTITIONS {
            return Err(Error::refused(
                "the rows fall into over 10,000 partitions; partition by something coarser",
            ));
        }
        if self.waiting_bytes > WAITING_BYTES {
            // Parts of one batch share its text, which is freed only with the last of them.
            for partition in Vec::from_iter(self.waiting.keys().cloned()) {
                self.release(&partition).await?;
            }
        }
        Ok(())
    }

    /// The rows of each partition.
    fn split(&self, batch: &RecordBatch) -> Result<HashMap<Struct, Vec<u32>>> {
        let mut values = Vec::new();
        for field in self.spec.fields() {
            let mut columns = self.columns.as_struct().fields().iter().zip(batch.columns());
            let (source, column) = columns
                .find(|(column, _)| column.id == field.source_id)
                .expect("a spec fits its schema");
            let plain =
                source.field_type.as_primitive_type().map_or(DataType::Null, primitive_type);
            let transformed =
                create_transform_function(&field.transform)?.transform(cast(column, &plain)?)?;
            let kind: Type = field.transform.result_type(&source.field_type)?;
            values.push(arrow_primitive_to_literal(&transformed, &kind)?.into_iter());
        }
        let mut parts = HashMap::<Struct, Vec<u32>>::new();
        for row in 0..batch.num_rows() as u32 {
            parts
                .entry(values.iter_mut().map(|values| values.next().flatten()).collect())
                .or_default()
                .push(row);
        }
        Ok(parts)
    }

    /// Writes the rows that wait for a partition, as a row group.
    async fn release(&mut self, partition: &Struct) -> Result<()> {
        let (batches, bytes) =
            self.waiting.get_mut(partition).map(std::mem::take).unwrap_or_default();
        self.waiting_bytes -= bytes;
        if batches.is_empty() {
            return Ok(());
        }
        self.write_to(partition, &batches).await?;
        match self.open.last_mut() {
            Some((_, file)) => file.end_row_group().await,
            None => Ok(()),
        }
    }

    async fn write_to(&mut self, partition: &Struct, batches: &[RecordBatch]) -> Result<()> {
        let mut file = match self.open.iter().position(|(own, _)| own == partition) {
            Some(at) => self.open.remove(at).1,
            None => {
                let last_field = self.table.shape()?.last_field;
                FileWriter::create(
                    &self.table.lake.storage,
                    &self.folder,
                    Arc::clone(&self.schema),
                    Some(last_field),
                    batches.first(),
                )?
            }
        };
        for batch in batches {
            file.write(batch).await?;
        }
        let is_full = file.size() >= FILE_BYTES;
        self.open.push((partition.clone(), file));
        match self.open.len() {
            count if is_full => self.close(count - 1).await,
            count if count > OPEN_FILES => self.close(0).await,
            _ => Ok(()),
        }
    }

    async fn close(&mut self, at: usize) -> Result<()> {
        let (partition, file) = self.open.remove(at);
        self.files.push(file.finish().await?.data_file(
            &self.columns,
            self.spec.spec_id(),
            &partition,
        )?);
        Ok(())
    }
}

impl Written {
    pub(crate) fn files(&self, table: &Table) -> Result<Vec<DataFile>> {
        let columns = table.stored_schema(self.schema)?;
        let partitions =
            match self.spec.and_then(|id| table.metadata().ok()?.partition_spec_by_id(id)) {
                Some(spec) => spec.partition_type(&columns)?,
                None => StructType::new(Vec::new()),
            };
        let (schema, spec) = (with_hidden_columns(&columns)?, self.spec.unwrap_or_default());
        Ok(read_data_files_from_avro(
            &mut &self.entries[..],
            &schema,
            spec,
            &partitions,
            FormatVersion::V2,
        )?)
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer").field("folder", &self.folder).finish_non_exhaustive()
    }
}
