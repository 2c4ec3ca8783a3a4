//! A site's table, as a planner may know it.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use propnet_sql::Error;
use serde::{Deserialize, Serialize};

use super::Site;
use crate::plan::Kind;
use crate::policy::{Book, Mode, Policy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub name: String,
    pub columns: Vec<Column>,
    pub rows: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// About how many values it has, and the mean of their sizes.
    pub distinct: Option<u64>,
    pub bytes: Option<u64>,
}

/// What a statement's name for such a table stands for. It has no rows: the part of the plan that reads
/// it is replaced by what the sites deliver.
#[derive(Clone, Debug)]
pub(crate) struct SiteTable {
    pub site: Arc<Site>,
    pub shape: Arc<Shape>,
    pub book: Arc<Book>,
}

impl Shape {
    /// One with no statistics. A column whose type cannot be written down is left out.
    pub fn of(name: &str, schema: &Schema) -> Self {
        let columns = schema.fields().iter().filter_map(|field| {
            Some(Column {
                name: field.name().clone(),
                kind: Kind::of(field.data_type())?,
                distinct: None,
                bytes: None,
            })
        });
        Self { name: name.to_owned(), columns: columns.collect(), rows: None }
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|own| Field::new(&own.name, own.kind.0.clone(), true));
        Arc::new(Schema::new(Vec::from_iter(fields)))
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|own| own.name == name)
    }

    /// Keeps only the statistics that a query could have delivered at a location.
    pub fn censor(&mut self, book: &Book, location: Option<&str>) {
        let is_for_all_rows =
            |own: &&Policy| own.conditions.is_empty() && own.tables[0].0 == self.name;
        let reaching =
            book.policies.iter().filter(|own| location.is_some_and(|to| own.reaches(to)));
        let policies = Vec::from_iter(reaching.filter(is_for_all_rows));
        let counts = |own: &&Policy| {
            own.aggregates
                .as_ref()
                .is_none_or(|own| own.functions.contains("count") && own.least <= 1)
        };
        if book.mode == Mode::Strict && !policies.iter().any(counts) {
            self.rows = None;
        }
        for column in &mut self.columns {
            let ships = |own: &&Policy| {
                own.aggregates.is_none() && own.columns.iter().any(|own| own.1 == column.name)
            };
            if !policies.iter().any(ships) {
                (column.distinct, column.bytes) = (None, None);
            }
        }
    }
}

impl SiteTable {
    pub fn scanned_by(scan: &TableScan) -> Option<Self> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned()
    }
}

#[async_trait]
impl TableProvider for SiteTable {
    fn schema(&self) -> SchemaRef {
        self.shape.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// A stream query comes here if the part of its plan that reads sites is not the same each time.
    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let (site, table) = (&self.site.name, &self.shape.name);
        Err(Error::Refused(format!("{site}.{table} cannot be read so; a stream query's conditions on it must not change with the time")).into())
    }
}
