//! Parquet files that belong to no table.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::binary::type_union_resolution;
use futures::{StreamExt, TryStreamExt};

use super::{Bounds, Numbering, Scan, ScanFile};
use crate::contents::CONCURRENT_READS;
use crate::error::{Error, Result};
use crate::file::Stored;
use crate::shape::Origin;
use crate::{Entry, Storage};

/// One of the files of [`Scan::parquet`].
#[derive(Clone, Debug)]
pub struct ParquetFile {
    /// The file.
    pub entry: Entry,
    /// The number of its first row.
    pub first: u64,
    /// The values of further columns, such as its folders name.
    pub constants: Vec<(String, ScalarValue)>,
}

impl Scan {
    /// A scan of files whose columns are matched by name. Each column gets a type that holds the values
    /// of all files.
    pub async fn parquet(storage: &Storage, files: Vec<ParquetFile>) -> Result<Self> {
        let opening = Vec::from_iter(files.into_iter().map(
            |ParquetFile { entry, first, constants }| async move {
                let stored = Stored {
                    location: entry.location,
                    path: String::new(),
                    size: entry.size,
                    tag: entry.tag,
                };
                let footer = stored.footer(storage).await?;
                let file = ScanFile::new(stored, footer.rows(), Numbering::Counted { first });
                Ok::<_, Error>((
                    ScanFile { constants, bounds: Bounds::Footer(footer.clone()), ..file },
                    footer,
                ))
            },
        ));
        let opened: Vec<_> =
            futures::stream::iter(opening).buffered(CONCURRENT_READS).try_collect().await?;

        let (mut fields, mut positions) = (Vec::<Field>::new(), HashMap::new());
        for (file, footer) in &opened {
            let own = footer
                .columns
                .schema
                .fields()
                .iter()
                .map(|field| (field.name(), field.data_type().clone()));
            let constants = file
                .constants
                .iter()
                .filter(|(name, _)| footer.columns.schema.index_of(name).is_err());
            for (name, kind) in own.chain(constants.map(|(name, value)| (name, value.data_type())))
            {
                let at = *positions.entry(name).or_insert_with(|| {
                    fields.push(Field::new(name, kind.clone(), true));
                    fields.len() - 1
                });
                let before = fields[at].data_type();
                let both = wider(before, &kind).ok_or_else(|| {
                    Error::file(&file.stored.location, format!("its column {name:?} has the type {kind}, but {before} in the files before it"))
                })?;
                fields[at].set_data_type(both);
            }
        }
        let origins = fields.into_iter().map(Origin::named).collect();
        Ok(Self::new(storage.clone(), origins, opened.into_iter().map(|(file, _)| file).collect()))
    }
}

fn wider(one: &DataType, other: &DataType) -> Option<DataType> {
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (DataType::Null, kind) | (kind, DataType::Null) => Some(kind.clone()),
        // Text such as `007` would not survive being made a number.
        (DataType::Utf8View, kind) | (kind, DataType::Utf8View) => {
            (!kind.is_nested()).then_some(DataType::Utf8View)
        }
        _ => type_union_resolution(&[one.clone(), other.clone()]),
    }
}
