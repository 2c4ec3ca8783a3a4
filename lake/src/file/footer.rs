//! What a Parquet file says of itself. It is kept as it is written, and decoded for the columns in use.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use bytes::{Bytes, BytesMut};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type};

use super::outline::Outline;
use super::{BLOCK, LAST_FIELD, Meter, Stored};
use crate::Storage;
use crate::error::Result;

/// So much of a file's end is asked for first, which is all of most footers.
const FIRST_BYTES: u64 = 128 << 10;
const TAIL_BYTES: usize = 8;

#[derive(Debug)]
pub(crate) struct Footer {
    /// Files that have the same share them.
    pub columns: Arc<Columns>,
    /// The positions of each row group's rows.
    pub groups: Vec<Range<u64>>,
    outline: Outline,
}

/// A file's top-level columns.
#[derive(Debug)]
pub(crate) struct Columns {
    /// With text as views.
    pub schema: SchemaRef,
    pub last_field: Option<i32>,
    pub is_block: bool,
    pub stored: SchemaDescPtr,
    by_id: HashMap<i32, usize>,
    /// The leaves of each.
    leaves: Vec<Vec<usize>>,
}

/// The footer that a file would have with only some of its columns.
#[derive(Debug)]
pub(crate) struct Excerpt {
    pub parquet: ParquetMetaData,
    pub fields: Fields,
    /// The file's leaf for each of its own.
    pub leaves: Vec<usize>,
}

impl Stored {
    pub async fn footer(&self, storage: &Storage) -> Result<Arc<Footer>> {
        self.metered_footer(storage, &Meter::default()).await
    }

    pub async fn metered_footer(&self, storage: &Storage, meter: &Meter) -> Result<Arc<Footer>> {
        let load = async {
            let outline = Outline::of(self.footer_bytes(storage, meter).await?);
            let outline = outline.ok_or_else(|| self.failure(malformed()))?;
            let decode = async {
                Columns::of(&outline).map(|own| {
                    let weight = 512 * own.stored.num_columns();
                    (own, weight)
                })
            };
            let columns = storage.columns.get(outline.fingerprint(), decode).await;
            let (weight, footer) =
                (outline.weight(), columns.and_then(|own| Footer::new(own, outline)));
            Ok((footer.map_err(|error| self.failure(error))?, weight))
        };
        storage.footers.get((self.location.clone(), self.tag.clone()), load).await
    }

    async fn footer_bytes(&self, storage: &Storage, meter: &Meter) -> Result<Bytes> {
        let first = self.size.saturating_sub(FIRST_BYTES);
        if self.size < TAIL_BYTES as u64 {
            return Err(self.failure(malformed()));
        }
        let mut last =
            self.fetch(storage, &[Range { start: first, end: self.size }], meter).await?.remove(0);
        let tail = FooterTail::try_from(&last.split_off(last.len() - TAIL_BYTES)[..]);
        let tail = tail.map_err(|error| self.failure(error))?;
        if tail.is_encrypted_footer() {
            return Err(crate::Error::file(&self.location, "it is encrypted, which is not read"));
        }
        let start = (self.size - TAIL_BYTES as u64).checked_sub(tail.metadata_length() as u64);
        let start = start.ok_or_else(|| self.failure(malformed()))?;
        // It is copied, so that no rows stay in memory with it.
        let mut bytes = BytesMut::new();
        if start < first {
            bytes.extend_from_slice(
                &self.fetch(storage, &[Range { start, end: first }], meter).await?[0],
            );
        }
        bytes.extend_from_slice(&last[start.saturating_sub(first) as usize..]);
        Ok(bytes.freeze())
    }
}

impl Footer {
    fn new(columns: Arc<Columns>, outline: Outline) -> Decoded<Self> {
        let (mut footer, mut end) = (Self { columns, outline, groups: Vec::new() }, 0_u64);
        for group in footer.excerpt(&[])?.parquet.row_groups() {
            let next = group.num_rows().try_into().ok().and_then(|rows| end.checked_add(rows));
            end = footer.groups.push_mut(end..next.ok_or_else(malformed)?).end;
        }
        Ok(footer)
    }

    pub fn rows(&self) -> u64 {
        self.groups.last().map_or(0, |last| last.end)
    }

    /// `columns` are in ascending order.
    pub fn excerpt(&self, columns: &[usize]) -> Decoded<Excerpt> {
        let Columns { schema, stored, leaves, .. } = &*self.columns;
        let (root, all) = (stored.root_schema(), stored.num_columns());
        let roots = columns.iter().map(|&column| Arc::clone(&root.get_fields()[column]));
        let root = Type::group_type_builder(root.name()).with_fields(roots.collect()).build()?;
        let options =
            ParquetMetaDataOptions::new().with_schema(SchemaDescriptor::new(root.into()).into());
        let leaves = Vec::from_iter(columns.iter().flat_map(|&column| &leaves[column]).copied());
        let thinned = self.outline.thinned(&leaves, all).ok_or_else(malformed)?;
        Ok(Excerpt {
            parquet: ParquetMetaDataReader::decode_metadata_with_options(&thinned, Some(&options))?,
            fields: columns.iter().map(|&column| Arc::clone(&schema.fields()[column])).collect(),
            leaves,
        })
    }

    /// The footer with all of its columns.
    pub fn whole(&self) -> Decoded<Excerpt> {
        self.excerpt(&self.columns.all())
    }
}

impl Columns {
    fn of(outline: &Outline) -> Decoded<Self> {
        let metadata = ParquetMetaDataReader::decode_metadata(&outline.without_row_groups())?;
        let (stored, pairs) = (
            metadata.file_metadata().schema_descr_ptr(),
            metadata.file_metadata().key_value_metadata(),
        );
        let value = |key| pairs?.iter().find(|pair| pair.key == key)?.value.as_deref();
        let plain = parquet_to_arrow_schema(&stored, pairs)?;
        let fields = plain.fields().iter().map(|field| match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 => {
                Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View))
            }
            _ => Arc::clone(field),
        });
        let roots = stored.root_schema().get_fields();
        if roots.len() != fields.len() {
            return Err(ParquetError::General("it has a group with no columns".to_owned()));
        }
        let mut leaves = vec![Vec::new(); roots.len()];
        (0..stored.num_columns())
            .for_each(|leaf| leaves[stored.get_column_root_idx(leaf)].push(leaf));
        let ids = roots.iter().enumerate().rev().filter_map(|(at, root)| Some((id_of(root)?, at)));
        Ok(Self {
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            last_field: value(LAST_FIELD).and_then(|own| own.parse().ok()),
            is_block: value(BLOCK).is_some(),
            by_id: ids.collect(),
            leaves,
            stored,
        })
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.leaves.len()).collect()
    }

    pub fn have_ids(&self) -> bool {
        !self.by_id.is_empty()
    }

    pub fn with_id(&self, id: i32) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// Whether the rows of both could be in one file as they are.
    pub fn are_like(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (&self.schema, self.last_field) == (&other.schema, other.last_field)
    }
}

pub(super) fn id_of(column: &Type) -> Option<i32> {
    column.get_basic_info().has_id().then(|| column.get_basic_info().id())
}

fn malformed() -> ParquetError {
    ParquetError::General("its footer is malformed".to_owned())
}
