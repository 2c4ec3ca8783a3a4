//! Parquet files as one table for DataFusion, with a number for each row on request.

mod bounds;
mod exec;
mod plain;
mod reader;
mod wire;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

pub(crate) use self::bounds::Bounds;
use self::exec::ScanExec;
pub use self::plain::ParquetFile;
use self::reader::Reader;
pub use self::wire::Parcel;
use crate::column_cache::Scope;
use crate::file::{Pace, Stored};
use crate::shape::{Origin, Recipe};
use crate::{Error, Lake, Storage};

/// The rows of some Parquet files. Its errors name the file at fault.
#[derive(Clone, Debug)]
pub struct Scan {
    storage: Storage,
    origins: Arc<[Origin]>,
    /// A field for each origin, and perhaps one more for the rows' numbers.
    schema: SchemaRef,
    files: Arc<[ScanFile]>,
    owner: Option<Arc<Owner>>,
}

/// The lake table that a scan is of.
#[derive(Debug)]
pub(crate) struct Owner {
    pub recipe: Arc<Recipe>,
    pub scope: Scope,
    /// Where its queries are recorded, with its id.
    pub table: Option<(Lake, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) struct ScanFile {
    pub stored: Stored,
    pub rows: u64,
    pub numbering: Numbering,
    pub deletes: Vec<Stored>,
    /// The positions of more rows to leave out.
    pub skipped: RoaringTreemap,
    /// The values of columns that it does not hold itself, by name.
    pub constants: Vec<(String, ScalarValue)>,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Numbering {
    /// The file holds them, but for this that is added to each.
    Stored { base: u64 },
    /// They count up from this.
    Counted { first: u64 },
}

impl ScanFile {
    pub fn new(stored: Stored, rows: u64, numbering: Numbering) -> Self {
        let (deletes, skipped, constants) = Default::default();
        Self { stored, rows, numbering, deletes, skipped, constants, bounds: Bounds::Unknown }
    }

    /// The part of its size that so many rows have.
    fn share(&self, rows: u64) -> u64 {
        (self.stored.size as f64 * rows as f64 / self.rows.max(1) as f64) as u64
    }
}

impl Scan {
    pub(crate) fn new(storage: Storage, origins: Arc<[Origin]>, files: Vec<ScanFile>) -> Self {
        let schema = Arc::new(Schema::new(Vec::from_iter(
            origins.iter().map(|origin| origin.field.clone()),
        )));
        Self { storage, origins, schema, files: files.into(), owner: None }
    }

    pub(crate) fn owned_by(self, owner: Owner) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// The same, with a last column of this name for each row's number.
    #[must_use]
    pub fn numbered(&self, name: &str) -> Self {
        let fields = self.origins.iter().map(|origin| origin.field.clone());
        let schema =
            Schema::new(Vec::from_iter(fields.chain([Field::new(name, DataType::UInt64, true)])));
        Self { schema: schema.into(), ..self.clone() }
    }

    /// The same without some rows, of files whose rows are numbered by counting.
    #[must_use]
    pub fn without(&self, numbers: impl IntoIterator<Item = u64>) -> Self {
        let mut files = self.files.to_vec();
        let mut firsts =
            Vec::from_iter(files.iter().enumerate().filter_map(
                |(at, file)| match file.numbering {
                    Numbering::Counted { first } if file.rows > 0 => Some((first, at)),
                    _ => None,
                },
            ));
        firsts.sort_unstable();
        for number in numbers {
            let before = firsts.partition_point(|&(first, _)| first <= number).checked_sub(1);
            if let Some((first, at)) = before.map(|before| firsts[before])
                && number - first < files[at].rows
            {
                files[at].skipped.insert(number - first);
            }
        }
        Self { files: files.into(), ..self.clone() }
    }

    /// How many rows its files have, with those that are deleted.
    pub fn stored_rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    /// Its rows, a file after another.
    pub fn batches(&self) -> BoxStream<'static, Result<RecordBatch, Error>> {
        self.read((0..self.schema.fields().len()).collect())
    }

    pub(crate) fn column(&self, column: usize) -> BoxStream<'static, Result<RecordBatch, Error>> {
        self.read(vec![column])
    }

    fn read(&self, columns: Vec<usize>) -> BoxStream<'static, Result<RecordBatch, Error>> {
        Arc::new(Reader::new(self.clone(), columns)).read(
            (0..self.files.len()).map(reader::Part::whole).collect(),
            (Pace::default(), 2),
            Arc::default(),
        )
    }

    /// A query goes on if that fails, as it does on a catalog that may only be read.
    async fn record(&self, columns: &[usize]) {
        let Some((lake, table)) = self.owner.as_ref().and_then(|own| own.table.as_ref()) else {
            return;
        };
        let ids = columns.iter().filter_map(|&column| self.origins.get(column)?.id).collect();
        if let Err(error) = lake.record(*table, ids, self.origins.len()).await {
            tracing::debug!("a query's columns are not recorded: {error}");
        }
    }
}

#[async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let columns: Vec<_> =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        self.record(&columns).await;
        let mut reader = Reader::new(self.clone(), columns);
        let schema = Arc::clone(&reader.schema);
        reader.pruning = conjunction(filters.iter().cloned()).and_then(|filter| {
            let filter = session
                .create_physical_expr(filter, &DFSchema::try_from(Arc::clone(&schema)).ok()?)
                .ok()?;
            PruningPredicate::try_new(filter, schema).ok().filter(|pruning| !pruning.always_true())
        });
        Ok(Arc::new(ScanExec::new(reader, session.config().target_partitions()).limited_to(limit)))
    }
}
