//! Files of position deletes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use futures::TryStreamExt;
use iceberg::spec::{DataContentType, DataFile, Datum};
use roaring::RoaringTreemap;

use super::read::BATCH_ROWS;
use super::{FileWriter, Selection, Stored};
use crate::error::{Error, Result};
use crate::types::{DELETED_PATH_FIELD, DELETED_POSITION_FIELD, with_id};
use crate::{Location, Storage};

impl Stored {
    /// The positions in this data file that some files delete.
    pub async fn deleted_by(&self, storage: &Storage, files: &[Self]) -> Result<RoaringTreemap> {
        let mut deleted = RoaringTreemap::new();
        for file in files {
            let malformed = || Error::damaged(&file.location, "it has no paths and positions");
            let footer = file.footer(storage).await?;
            let columns =
                ["file_path", "pos"].map(|name| footer.columns.schema.index_of(name).ok());
            let columns = columns.into_iter().collect::<Option<_>>().ok_or_else(malformed)?;
            let mut batches =
                file.read(storage, &footer, Selection { columns, ..Selection::default() })?;
            while let Some(batch) = batches.try_next().await? {
                let paths = batch.column(0).as_string_view_opt().ok_or_else(malformed)?;
                let positions =
                    batch.column(1).as_primitive_opt::<Int64Type>().ok_or_else(malformed)?;
                let own = paths
                    .iter()
                    .zip(positions.values())
                    .filter(|(path, _)| *path == Some(&self.path));
                deleted.extend(own.map(|(_, &position)| position as u64));
            }
        }
        Ok(deleted)
    }
}

/// Writes a file that deletes the rows at some positions in a data file, which has this partition spec.
pub(crate) async fn write_deletes(
    (data, spec): (&DataFile, i32),
    storage: &Storage,
    folder: &Location,
    positions: &RoaringTreemap,
) -> Result<DataFile> {
    let schema = Arc::new(Schema::new(vec![
        with_id(Field::new("file_path", DataType::Utf8, false), DELETED_PATH_FIELD),
        with_id(Field::new("pos", DataType::Int64, false), DELETED_POSITION_FIELD),
    ]));
    let path = data.file_path();
    let mut writer = FileWriter::create(storage, folder, Arc::clone(&schema), None, None)?;
    let mut positions = positions.iter().map(|position| position as i64).peekable();
    while positions.peek().is_some() {
        let some = Int64Array::from(Vec::from_iter(positions.by_ref().take(BATCH_ROWS)));
        let paths = StringArray::new_repeated(path, some.len());
        writer
            .write(&RecordBatch::try_new(
                Arc::clone(&schema),
                vec![Arc::new(paths), Arc::new(some)],
            )?)
            .await?;
    }
    let bound = HashMap::from([(DELETED_PATH_FIELD, Datum::string(path))]);
    let mut entry =
        writer.finish().await?.entry(DataContentType::PositionDeletes, spec, data.partition());
    entry.lower_bounds(bound.clone()).upper_bounds(bound).build().map_err(Error::refused)
}
