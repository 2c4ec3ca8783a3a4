//! What a query reads: rows that can each be given a stamp.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::{ExecutionPlan, project_schema};
use propnet_files::table::Column;
use propnet_lake::Scan;
use propnet_provenance::bulk::Records;
use tempfile::TempPath;

use super::current::{Current, LENDERS};
use super::files::Files;
use super::streamed::{Bounds, Reading, all_but, by_name};
use super::windowed::Windowed;
use super::{Closed, Supply};
use crate::part::{Log, OP};
use crate::window::{Spans, Windows};

/// The column with each row's stamp.
pub const ROW: &str = "_propnet_row";

#[derive(Clone)]
pub(crate) struct Input {
    /// A lake table's name, or a source's URL.
    pub dataset: String,
    rows: Rows,
    schema: SchemaRef,
    /// The file that the rows were copied to, if they come from a server.
    pub(super) spool: Option<Arc<TempPath>>,
    /// Whether it is a stream.
    pub hides_columns: bool,
}

#[derive(Clone)]
enum Rows {
    Parquet(Scan),
    Other(Files),
    Streamed(Arc<Reading>),
    Windowed(Windowed),
    Current(Current),
    /// They have their stamps, and those columns that are going to be asked for.
    Held(Arc<[RecordBatch]>),
}

impl Input {
    pub fn of_scan(dataset: &str, scan: Scan) -> Self {
        Self {
            dataset: dataset.to_owned(),
            schema: scan.schema(),
            rows: Rows::Parquet(scan),
            spool: None,
            hides_columns: false,
        }
    }

    pub(super) fn of_files(dataset: &str, files: Files) -> Self {
        Self {
            dataset: dataset.to_owned(),
            schema: Schema::new(files.fields.clone()).into(),
            rows: Rows::Other(files),
            spool: None,
            hides_columns: false,
        }
    }

    /// A stream's records: those within some bounds, or else those that it has when it is scanned.
    pub fn of_log(
        session: &crate::session::Session,
        log: &Arc<dyn Log>,
        bounds: Option<Bounds>,
    ) -> Self {
        let rows = Rows::Streamed(Arc::new(Reading::new(session, log, bounds)));
        Self { rows, hides_columns: true, ..Self::of_batches(&log.stream().url, log.schema(), []) }
    }

    /// What a stream's name stands for in a query: those records, or the rows of a change log.
    pub fn of_stream(
        session: &crate::session::Session,
        log: &Arc<dyn Log>,
        bounds: Option<Bounds>,
    ) -> Self {
        let Some(key) = log.key() else { return Self::of_log(session, log, bounds) };
        let (all, rows) = (log.schema(), Current::of(Reading::new(session, log, bounds), key));
        let fields = Vec::from_iter(all.fields().iter().filter(|own| own.name() != OP).cloned());
        let table = Self::of_batches(&log.stream().url, Schema::new(fields).into(), []);
        Self { rows: Rows::Current(rows), hides_columns: true, ..table }
    }

    /// The columns of its key, if it has the rows of a change log.
    pub fn key(&self) -> Option<&[String]> {
        if let Rows::Current(own) = &self.rows { Some(&own.key) } else { None }
    }

    /// The same table of a change log, with other rows.
    pub fn showing(&self, supply: Arc<Supply>) -> Self {
        let mut other = self.clone();
        if let Rows::Current(own) = &mut other.rows {
            own.supply = supply;
        }
        other
    }

    /// The windows of those records: the ones that were `closed`, or else all.
    pub fn of_windows(
        session: &crate::session::Session,
        log: &Arc<dyn Log>,
        bounds: Option<Bounds>,
        windows: &Windows,
        closed: Option<&Closed>,
    ) -> crate::error::Result<Self> {
        let (spans, before) = closed.map(|own| (own.spans.clone(), own.first.clone())).unzip();
        let reading = Reading::new(session, log, bounds);
        let rows = Windowed::of(reading, windows.clone(), spans, before.unwrap_or_default());
        let table = Self::of_batches(&log.stream().url, windows.schema(&**log)?, []);
        Ok(Self { rows: Rows::Windowed(rows), hides_columns: true, ..table })
    }

    /// Its windows, if it is a stream's that has any.
    pub fn windows(&self) -> Option<&Windows> {
        if let Rows::Windowed(own) = &self.rows { Some(&own.windows) } else { None }
    }

    /// The same table of windows, with some of other records.
    pub fn spreading(&self, spans: Spans, supply: Arc<Supply>) -> Self {
        let mut other = self.clone();
        if let Rows::Windowed(own) = &mut other.rows {
            (own.spans, own.supply) = (Some(Arc::new(spans)), supply);
        }
        other
    }

    /// Rows in memory, with their stamps. They may lack the columns that will not be read.
    pub fn of_batches(
        dataset: &str,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Self {
        let rows = Rows::Held(batches.into_iter().collect());
        Self { dataset: dataset.to_owned(), rows, schema, spool: None, hides_columns: false }
    }

    /// The same table, with these for its rows.
    pub fn holding(&self, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        Self { rows: Rows::Held(batches.into_iter().collect()), ..self.clone() }
    }

    /// Its rows in two parts, or in none if it has no more than one. There is no answer unless they are in memory.
    pub fn halves(&self) -> Option<Vec<Self>> {
        let Rows::Held(batches) = &self.rows else { return None };
        Some(match &batches[..] {
            [one] if one.num_rows() > 1 => {
                let half = one.num_rows() / 2;
                vec![
                    self.holding([one.slice(0, half)]),
                    self.holding([one.slice(half, one.num_rows() - half)]),
                ]
            }
            [] | [_] => Vec::new(),
            several => several
                .chunks(several.len().div_ceil(2))
                .map(|half| self.holding(half.to_vec()))
                .collect(),
        })
    }

    /// What a plan's scan reads, unless that is a function or a system table.
    pub fn scanned_by(scan: &TableScan) -> Option<Self> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned()
    }

    /// The same, with [`ROW`] as its last column. The rows of a change log have [`LENDERS`] before that.
    pub fn stamped(&self) -> Self {
        let (rows, schema) = match &self.rows {
            Rows::Parquet(scan) => (Rows::Parquet(scan.numbered(ROW)), scan.numbered(ROW).schema()),
            _ => {
                let own = self.schema.fields().iter();
                let own = own.filter(|field| ![ROW, LENDERS].contains(&&**field.name())).cloned();
                let lenders = Field::new(LENDERS, DataType::new_list(DataType::UInt64, true), true);
                let more = self.key().map(|_| lenders).into_iter();
                let fields =
                    own.chain(more.chain([Field::new(ROW, DataType::UInt64, true)]).map(Arc::new));
                (self.rows.clone(), Schema::new(Vec::from_iter(fields)).into())
            }
        };
        Self { rows, schema, ..self.clone() }
    }

    /// The same without some records of files or in memory. A stream's are left out by its bounds.
    pub fn without(self, withheld: &Records) -> Self {
        let rows = match self.rows {
            rows if withheld.is_empty() => rows,
            Rows::Parquet(scan) => Rows::Parquet(scan.without(withheld.iter())),
            Rows::Other(mut files) => {
                files.withheld = Arc::new(withheld.clone());
                Rows::Other(files)
            }
            Rows::Held(batches) => {
                Rows::Held(batches.iter().map(|batch| all_but(batch, withheld)).collect())
            }
            rows @ (Rows::Streamed(_) | Rows::Windowed(_) | Rows::Current(_)) => rows,
        };
        Self { rows, ..self }
    }

    /// Those of its columns that come from CSV or JSON.
    pub fn text_columns(&self) -> impl Iterator<Item = &Column> {
        let files = if let Rows::Other(files) = &self.rows { &files.columns[..] } else { &[] };
        files.iter().flatten()
    }
}

#[async_trait]
impl TableProvider for Input {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        match &self.rows {
            Rows::Parquet(scan) => scan.supports_filters_pushdown(filters),
            Rows::Other(_) => Ok(vec![TableProviderFilterPushDown::Unsupported; filters.len()]),
            Rows::Streamed(_) | Rows::Windowed(_) | Rows::Current(_) | Rows::Held(_) => {
                Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
            }
        }
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match &self.rows {
            Rows::Parquet(scan) => scan.scan(session, projection, filters, limit).await,
            Rows::Other(files) => {
                let projection = projection
                    .cloned()
                    .unwrap_or_else(|| (0..self.schema.fields().len()).collect());
                let schema = self.schema.project(&projection)?.into();
                Ok(Arc::new(files.exec(projection, schema, session.config().target_partitions())))
            }
            Rows::Streamed(reading) => Ok(Arc::new(
                reading.exec(project_schema(&self.schema, projection)?, filters).await?,
            )),
            Rows::Windowed(windowed) => Ok(Arc::new(
                windowed.exec(&self.dataset, project_schema(&self.schema, projection)?),
            )),
            Rows::Current(current) => {
                Ok(Arc::new(current.exec(&self.dataset, project_schema(&self.schema, projection)?)))
            }
            Rows::Held(batches) => {
                let schema = project_schema(&self.schema, projection)?;
                let batches = batches.iter().map(|batch| by_name(batch, &schema));
                let table = MemTable::try_new(
                    Arc::clone(&schema),
                    vec![batches.collect::<std::result::Result<_, _>>()?],
                )?;
                table.scan(session, None, &[], None).await
            }
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.dataset).finish()
    }
}
