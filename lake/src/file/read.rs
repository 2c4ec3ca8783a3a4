//! Reading one Parquet file.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, RowSelection, RowSelector,
};
use parquet::arrow::async_reader::ParquetObjectReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask, RowNumber};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use roaring::RoaringTreemap;

use super::LAST_FIELD;
use crate::error::{Error, Result};
use crate::storage::failure;
use crate::types::ROW_ID_FIELD;
use crate::{Location, Storage};

pub(crate) const BATCH_ROWS: usize = 8192;

/// A file that is known to be there.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub location: Location,
    /// What its table's metadata calls it.
    pub path: String,
    pub size: u64,
    /// It is empty for a file that never changes.
    pub tag: String,
}

/// What a file says of itself.
#[derive(Debug)]
pub(crate) struct Footer {
    /// Its top-level columns, with text as views.
    pub schema: SchemaRef,
    pub ids: Vec<Option<i32>>,
    pub last_field: Option<i32>,
    plain: ArrowReaderMetadata,
}

/// What to read of a file.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    /// In ascending order.
    pub columns: Vec<usize>,
    /// In ascending order, or all.
    pub row_groups: Option<Vec<usize>>,
    /// The positions of rows to leave out.
    pub skipped: Option<&'a RoaringTreemap>,
    /// Whether to add a last column with each row's position.
    pub positions: bool,
    pub batch_rows: Option<usize>,
}

impl Stored {
    pub fn ours(location: Location, path: &str, size: u64) -> Self {
        Self { location, path: path.to_owned(), size, tag: String::new() }
    }

    pub async fn footer(&self, storage: &Storage) -> Result<Arc<Footer>> {
        let load = async {
            let mut reader = self.reader(storage)?;
            let loading = ParquetMetaDataReader::new().with_prefetch_hint(Some(64 << 10));
            let metadata = loading
                .load_and_finish(&mut reader, self.size)
                .await
                .map_err(|error| self.failure(error))?;
            let weight = metadata.memory_size();
            Ok((Footer::new(metadata).map_err(|error| self.failure(error))?, weight))
        };
        storage.footers.get((self.location.clone(), self.tag.clone()), load).await
    }

    pub fn read(
        &self,
        storage: &Storage,
        footer: &Footer,
        selection: Selection,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let metadata = match selection.positions {
            true => footer.with_positions().map_err(|error| self.failure(error))?,
            false => footer.plain.clone(),
        };
        let row_groups = selection
            .row_groups
            .unwrap_or_else(|| (0..footer.parquet().num_row_groups()).collect());
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.reader(storage)?, metadata)
                .with_projection(ProjectionMask::roots(
                    footer.parquet().file_metadata().schema_descr(),
                    selection.columns,
                ))
                .with_batch_size(selection.batch_rows.unwrap_or(BATCH_ROWS));
        if let Some(skipped) = selection.skipped.filter(|skipped| !skipped.is_empty()) {
            builder = builder.with_row_selection(footer.rows_but(&row_groups, skipped));
        }
        let batches =
            builder.with_row_groups(row_groups).build().map_err(|error| self.failure(error))?;
        // The decoder panics at some kinds of damage.
        let file = self.clone();
        let named = AssertUnwindSafe(batches).catch_unwind().map(move |outcome| match outcome {
            Ok(batch) => batch.map_err(|error| file.failure(error)),
            Err(_) => Err(Error::damaged(&file.location, "it cannot be decoded")),
        });
        Ok(named.boxed())
    }

    /// Calls `visit` with the position and the number of each row, if the rows have numbers.
    pub async fn each_number(
        &self,
        storage: &Storage,
        mut visit: impl FnMut(u64, u64),
    ) -> Result<()> {
        let footer = self.footer(storage).await?;
        let Some(column) = footer.column(ROW_ID_FIELD) else { return Ok(()) };
        let mut batches = self.read(
            storage,
            &footer,
            Selection { columns: vec![column], ..Selection::default() },
        )?;
        let mut positions = 0..;
        while let Some(batch) = batches.try_next().await? {
            let numbers = batch.column(0).as_primitive_opt::<Int64Type>();
            let numbers = numbers.ok_or_else(|| {
                Error::damaged(&self.location, "its rows' numbers are no integers")
            })?;
            numbers
                .values()
                .iter()
                .zip(&mut positions)
                .for_each(|(&number, position)| visit(position, number as u64));
        }
        Ok(())
    }

    fn reader(&self, storage: &Storage) -> Result<ParquetObjectReader> {
        let (store, path) = storage.store(&self.location)?;
        Ok(ParquetObjectReader::new(store, path).with_file_size(self.size))
    }

    fn failure(&self, error: ParquetError) -> Error {
        match &error {
            ParquetError::External(cause) if let Some(cause) = cause.downcast_ref() => {
                failure(&self.location, cause)
            }
            _ => Error::file(
                &self.location,
                format!("it is cut short or damaged, or is not Parquet: {error}"),
            ),
        }
    }
}

impl Footer {
    fn new(metadata: ParquetMetaData) -> parquet::errors::Result<Self> {
        let metadata = Arc::new(metadata);
        let own = ArrowReaderMetadata::try_new(Arc::clone(&metadata), ArrowReaderOptions::new())?;
        let fields = own.schema().fields().iter().map(|field| match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 => {
                Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View))
            }
            _ => Arc::clone(field),
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let about = metadata.file_metadata();
        let roots = about
            .schema_descr()
            .root_schema()
            .get_fields()
            .iter()
            .map(|field| field.get_basic_info());
        let last_field =
            about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == LAST_FIELD);
        Ok(Self {
            ids: roots.map(|root| root.has_id().then(|| root.id())).collect(),
            last_field: last_field.and_then(|pair| pair.value.as_ref()?.parse().ok()),
            plain: ArrowReaderMetadata::try_new(
                Arc::clone(&metadata),
                ArrowReaderOptions::new().with_schema(Arc::clone(&schema)),
            )?,
            schema,
        })
    }

    pub fn parquet(&self) -> &ParquetMetaData {
        self.plain.metadata()
    }

    pub fn rows(&self) -> u64 {
        self.parquet().row_groups().iter().map(|group| group.num_rows() as u64).sum()
    }

    pub fn column(&self, id: i32) -> Option<usize> {
        self.ids.iter().position(|own| *own == Some(id))
    }

    fn with_positions(&self) -> parquet::errors::Result<ArrowReaderMetadata> {
        let position =
            Field::new("\0position", DataType::Int64, false).with_extension_type(RowNumber);
        let options = ArrowReaderOptions::new().with_schema(Arc::clone(&self.schema));
        ArrowReaderMetadata::try_new(
            Arc::clone(self.plain.metadata()),
            options.with_virtual_columns(vec![position.into()])?,
        )
    }

    fn rows_but(&self, row_groups: &[usize], skipped: &RoaringTreemap) -> RowSelection {
        let (mut selectors, mut start, mut skipped) = (Vec::new(), 0, skipped.iter().peekable());
        for (index, group) in self.parquet().row_groups().iter().enumerate() {
            let (mut next, end) = (start, start + group.num_rows() as u64);
            let is_read = row_groups.binary_search(&index).is_ok();
            while let Some(position) = skipped.next_if(|&position| position < end) {
                match selectors.last_mut() {
                    _ if !is_read => {}
                    Some(RowSelector { skip: true, row_count }) if position == next => {
                        *row_count += 1;
                    }
                    _ => selectors.extend([
                        RowSelector::select((position - next) as usize),
                        RowSelector::skip(1),
                    ]),
                }
                next = position + 1;
            }
            selectors.extend(
                (is_read && next < end).then(|| RowSelector::select((end - next) as usize)),
            );
            start = end;
        }
        selectors.into()
    }
}
