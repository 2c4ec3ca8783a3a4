//! Tables of a PostgreSQL server.
//!
//! Values come as text, which every type has, and are cast here. A type that Arrow lacks stays text.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use propnet_catalog::postgres::Address;
use propnet_lake::assign;
use tokio_postgres::Row;

use super::exec::SourceExec;
use super::served::{POSTGRES_SETTINGS, Served, quoted};
use super::spool::{Spool, Spooler};
use crate::Engine;
use crate::connection::Kind;
use crate::error::{Error, Result};
use crate::session::Session;

/// The one URL for `CONNECTION/TABLE`, `CONNECTION/SCHEMA.TABLE` or `CONNECTION/SCHEMA/TABLE`.
pub(crate) fn normal_url(engine: &Engine, rest: &str) -> Result<String> {
    let found = rest.split_once('/').filter(|(name, table)| {
        !table.is_empty() && engine.0.connections.get(name, Kind::Postgres).is_some()
    });
    // What was written is not repeated, since it may have a password in it.
    let advice = "a PostgreSQL table is postgresql://CONNECTION/TABLE, after CREATE CONNECTION … TYPE postgres";
    let (connection, table) = found.ok_or_else(|| Error::refused(advice))?;
    let (schema, table) = table.split_once(['.', '/']).unwrap_or(("public", table));
    Ok(format!("postgresql://{connection}/{schema}.{table}"))
}

/// Where such a URL leads: its server, and its schema and table in SQL.
pub(crate) fn server_and_table(engine: &Engine, url: &str) -> Result<(Address, [String; 2])> {
    let (name, table) = url.trim_start_matches("postgresql://").split_once('/').unwrap_or_default();
    let connection = engine.0.connections.get(name, Kind::Postgres);
    let address = connection
        .ok_or_else(|| Error::refused(format!("{url}: there is no postgres connection {name}")))?
        .address()?;
    Ok((address, <[_; 2]>::from(table.split_once('.').unwrap_or_default()).map(quoted)))
}

#[derive(Clone)]
pub(super) struct Remote {
    session: Session,
    url: String,
    address: Address,
    /// The table, and what orders its rows, in SQL.
    table: String,
    order: String,
    schema: SchemaRef,
    rows: Option<u64>,
}

impl Remote {
    pub async fn open(session: &Session, url: &str) -> Result<Self> {
        let (address, table) = server_and_table(&session.engine, url)?;
        let table = table.join(".");
        let client = address.connect().await?;
        let served = Served::of(&address, &client, &table).await?;
        let Served { schema, keys, rows, .. } = served
            .ok_or_else(|| Error::refused(format!("{url}: the database has no table {table}")))?;
        let keys = Vec::from_iter(keys.iter().map(|name| format!("t.{}", quoted(name))));
        let order = if keys.is_empty() { "t::text".to_owned() } else { keys.join(", ") };
        Ok(Self {
            session: session.clone(),
            url: url.to_owned(),
            address,
            table,
            order,
            schema,
            rows,
        })
    }

    /// Copies all its rows, or its first.
    pub async fn spool(&self, limit: Option<u64>) -> Result<Spool> {
        let tail = format!(
            "ORDER BY {} LIMIT {}",
            self.order,
            limit.map_or("ALL".to_owned(), |limit| limit.to_string())
        );
        let mut spooler = Spooler::new(&self.session, Arc::clone(&self.schema))?;
        let mut chunks = self.fetch(&self.schema, &tail, 8192);
        while let Some(rows) = chunks.try_next().await? {
            for (row, at) in rows.iter().flat_map(|row| (0..row.len()).map(move |at| (row, at))) {
                let text = row.try_get::<_, Option<&str>>(at);
                spooler.identify(text.map_or_else(|_| row.get(at), |text| text.map(str::as_bytes)));
            }
            spooler.write(&self.batch(&self.schema, &rows)?)?;
        }
        spooler.finish()
    }

    fn fetch(
        &self,
        schema: &Schema,
        tail: &str,
        chunk: usize,
    ) -> BoxStream<'static, Result<Vec<Row>>> {
        let columns = schema.fields().iter().map(|field| {
            format!(
                "t.{}{}",
                quoted(field.name()),
                if *field.data_type() == DataType::Binary { "" } else { "::text" }
            )
        });
        let (sql, address) = (
            format!("SELECT {} FROM {} t {tail}", Vec::from_iter(columns).join(", "), self.table),
            self.address.clone(),
        );
        let start = async move {
            let client = address.connect().await?;
            client
                .batch_execute(POSTGRES_SETTINGS)
                .await
                .map_err(|error| address.failure(&error))?;
            let rows = client
                .query_raw(&sql, std::iter::empty::<i32>())
                .await
                .map_err(|error| address.failure(&error))?;
            // The connection ends with its client.
            let open = (client, address);
            Ok::<_, Error>(rows.try_chunks(chunk).map_err(move |error| {
                let (_, address) = &open;
                address.failure(&error.1).into()
            }))
        };
        start.try_flatten_stream().boxed()
    }

    fn batch(&self, schema: &SchemaRef, rows: &[Row]) -> Result<RecordBatch> {
        let columns = schema.fields().iter().enumerate().map(|(at, field)| {
            let values: ArrayRef = match field.data_type() {
                DataType::Binary => Arc::new(BinaryArray::from_iter(
                    rows.iter().map(|row| row.get::<_, Option<&[u8]>>(at)),
                )),
                _ => Arc::new(StringViewArray::from_iter(
                    rows.iter().map(|row| row.get::<_, Option<&str>>(at)),
                )),
            };
            assign(field.name(), &values, field.data_type())
                .map_err(|error| Error::refused(format!("{}: {error}", self.url)))
        });
        self.session.engine.0.progress.read(0, rows.len() as u64);
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(schema),
            columns.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

/// A filter as the server can apply it, if it means the same there. Collations order text otherwise.
fn condition(filter: &Expr) -> Option<String> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
    let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else { return None };
    let column = quoted(&column.name);
    match (op, value) {
        (Eq | Lt | LtEq | Gt | GtEq, ScalarValue::Int32(Some(_)) | ScalarValue::Int64(Some(_))) => {
            Some(format!("t.{column} {op} {value}"))
        }
        (Eq | Lt | LtEq | Gt | GtEq, ScalarValue::Date32(Some(0..2_000_000))) => {
            Some(format!("t.{column} {op} '{value}'"))
        }
        (Eq, ScalarValue::Utf8View(Some(text))) if !text.contains(['\\', '\0']) => {
            Some(format!("t.{column}::text = '{}'", text.replace('\'', "''")))
        }
        _ => None,
    }
}

#[async_trait]
impl TableProvider for Remote {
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
        _: &dyn datafusion::catalog::Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let schema = datafusion::physical_plan::project_schema(&self.schema, projection)?;
        let conditions =
            Vec::from_iter(filters.iter().filter_map(condition).chain(["true".to_owned()]))
                .join(" AND ");
        let tail = format!(
            "WHERE {conditions} LIMIT {}",
            limit.map_or("ALL".to_owned(), |limit| limit.to_string())
        );
        let (table, description) = (self.clone(), format!("{} {tail}", self.url));
        Ok(Arc::new(SourceExec::new(
            description,
            Arc::clone(&schema),
            1,
            self.rows,
            move |_, batch_rows| {
                let (own, columns) = (table.clone(), Arc::clone(&schema));
                let batches = table
                    .fetch(&schema, &tail, batch_rows)
                    .map(move |rows| Ok(own.batch(&columns, &rows?)?));
                Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&schema), batches))
            },
        )))
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.url).finish()
    }
}
