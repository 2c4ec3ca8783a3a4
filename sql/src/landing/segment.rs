//! The files that hold the records that a query keeps.
//!
//! They are Parquet files in the `state` folder of the query's table, under the query's id. They have the
//! columns that it reads, the hidden ones, and each record's stamp, and its place in windows or what it
//! does as an event. A file's name starts with the generation of the [`Open`] that it was made from.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use propnet_lake::{Location, Storage, Table, assign};
use propnet_provenance::bulk::Records;
use uuid::Uuid;

use super::{Inlet, Landing, Open};
use crate::error::{Error, Result};
use crate::part::{HIDDEN, Home, Log, OP, PARTITION, UNCHANGED};
use crate::source::{ROW, all_but};
use crate::window::PLACE;

/// The key, in a file's footer, of the number of its format.
const FORMAT: (&str, &str) = ("propnet.state", "1");
const BATCH_ROWS: usize = 8 << 10;

/// The files of one of a query's streams.
#[derive(Clone)]
pub(super) struct Segments {
    storage: Storage,
    folder: Location,
    schema: SchemaRef,
}

impl Landing {
    pub(super) fn segments(&self, inlet: &Inlet) -> Segments {
        let folder = Table::state_folder(self.table().location()).join(&self.query);
        Segments::new(self.session.engine.storage(), folder, &*inlet.log, &inlet.intake.columns)
    }
}

impl Segments {
    pub fn new(storage: &Storage, folder: Location, log: &dyn Log, names: &[String]) -> Self {
        let all = log.schema();
        let read = all
            .fields()
            .iter()
            .filter(|field| names.contains(field.name()) || HIDDEN.contains(&&**field.name()));
        let more = match log.key() {
            Some(_) => {
                vec![(OP, DataType::Utf8), (UNCHANGED, DataType::new_list(DataType::Utf8, true))]
            }
            None => vec![(PLACE, DataType::Int64)],
        };
        let more = [(ROW, DataType::UInt64)].into_iter().chain(more);
        let more = more.map(|(name, kind)| Arc::new(Field::new(name, kind, true)));
        let schema = Arc::new(Schema::new(Vec::from_iter(read.cloned().chain(more))));
        Self { storage: storage.clone(), folder, schema }
    }

    /// The records of some files, one file at a time, and then the new ones.
    pub fn read_all(
        &self,
        names: Vec<String>,
        new: Vec<RecordBatch>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let files = self.clone();
        let kept = stream::iter(names).then(move |name| {
            let files = files.clone();
            async move { files.read(&name).await }
        });
        let all = kept.chain(stream::iter([Ok(new)]));
        all.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed()
    }

    pub async fn read(&self, name: &str) -> Result<Vec<RecordBatch>> {
        let batches = load(&self.storage, &self.folder.join(name), None).await?;
        batches.iter().map(|batch| self.fitted(batch)).collect()
    }

    /// Only the partitions, the stamps and the places of a file's records.
    pub async fn read_places(&self, name: &str) -> Result<Vec<RecordBatch>> {
        load(&self.storage, &self.folder.join(name), Some([PARTITION, ROW, PLACE])).await
    }

    /// Puts records in a new file, and gives its name.
    pub async fn write(&self, generation: u64, batches: &[RecordBatch]) -> Result<String> {
        let name = format!("{generation}-{}.state", Uuid::new_v4().simple());
        store(&self.storage, &self.folder.join(&name), Arc::clone(&self.schema), batches).await?;
        Ok(name)
    }

    /// Some records with just its columns. A rewording may have given those other types.
    pub fn fitted(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.schema.fields().iter().map(|field| {
            let (name, kind) = (field.name(), field.data_type());
            match batch.column_by_name(name) {
                Some(values) if values.data_type() == kind => Ok(ArrayRef::clone(values)),
                Some(values) => Ok(assign(name, values, kind)?),
                // The query has come to read more of its change log.
                None if batch.column_by_name(OP).is_some() => {
                    Ok(new_null_array(kind, batch.num_rows()))
                }
                None => Err(Error::refused(format!("its open windows have no column {name}"))),
            }
        });
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?)
    }
}

impl Home {
    /// Removes the files of a query that its state does not have and can no longer get, once that has
    /// been committed for good. Without any, it removes them all.
    pub async fn sweep_state(&self, table: u64, query: &str, open: Option<&Open>) -> Result<()> {
        let Some((_, folder)) = self.0.lake().identify(table).await? else { return Ok(()) };
        for entry in self.storage().list(&Table::state_folder(&folder).join(query)).await? {
            let name = entry.location.name();
            let generation = name.split('-').next().and_then(|number| number.parse().ok());
            if !open.is_some_and(|open| open.may_have(name, generation.unwrap_or(u64::MAX))) {
                self.storage().delete(&entry.location).await?;
            }
        }
        Ok(())
    }
}

/// Takes records out of the state of a table's queries. Each file keeps its name, so a query that
/// runs meanwhile is none the worse: it leaves retracted records out in any case.
pub(crate) async fn erase_from_state(
    storage: &Storage,
    table: &Table,
    erased: &Records,
) -> Result<()> {
    for file in storage.list(&Table::state_folder(table.location())).await? {
        let location = &file.location;
        // A killed writer may have left half of one.
        if location.name().contains(".state#") {
            storage.delete(location).await?;
        }
        if !location.name().ends_with(".state") {
            continue;
        }
        let batches = match load(storage, location, None).await {
            Err(_) if storage.list(location).await?.is_empty() => continue,
            batches => batches?,
        };
        let kept = Vec::from_iter(batches.iter().map(|batch| all_but(batch, erased)));
        if kept.iter().zip(&batches).any(|(kept, all)| kept.num_rows() < all.num_rows()) {
            store(storage, location, batches[0].schema(), &kept).await?;
        }
    }
    Ok(())
}

async fn load(
    storage: &Storage,
    location: &Location,
    only: Option<[&str; 3]>,
) -> Result<Vec<RecordBatch>> {
    let bytes = storage.read(location).await?;
    let decode = || {
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
        if reader.schema().metadata().get(FORMAT.0).map(String::as_str) != Some(FORMAT.1) {
            let cause = "this release does not know its format; upgrade propnet";
            return Err(ParquetError::General(cause.to_owned()));
        }
        let mask = |names| ProjectionMask::columns(reader.parquet_schema(), names);
        let mask = only.map_or_else(ProjectionMask::all, mask);
        Ok(reader
            .with_projection(mask)
            .with_batch_size(BATCH_ROWS)
            .build()?
            .collect::<std::result::Result<_, _>>()?)
    };
    decode().map_err(|error| Error::file(location, error))
}

async fn store(
    storage: &Storage,
    location: &Location,
    schema: SchemaRef,
    batches: &[RecordBatch],
) -> Result<()> {
    // It is read once or twice and then removed, so it should be quick more than small.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_key_value_metadata(Some(vec![KeyValue::new(
            FORMAT.0.to_owned(),
            FORMAT.1.to_owned(),
        )]));
    // Snappy is at its slowest on the short runs of zeros in whole numbers.
    let is_whole = |kind: &DataType| {
        kind.is_integer() || matches!(kind, DataType::Timestamp(..) | DataType::Date32)
    };
    for field in schema.fields().iter().filter(|field| is_whole(field.data_type())) {
        properties = properties
            .set_column_encoding(field.name().clone().into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_compression(field.name().clone().into(), Compression::UNCOMPRESSED);
    }
    let encode = || {
        let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        writer.into_inner()
    };
    Ok(storage.write(location, encode().map_err(Error::refused)?).await?)
}
