//! A site's PostgreSQL database. It is only ever read, and nothing is made in it.

mod copy;
mod literal;
mod select;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use propnet_catalog::postgres::Address;
use propnet_sql::Error;
use propnet_sql::part::{POSTGRES_SETTINGS, Served, quoted};
use tokio::task::JoinSet;
use tokio_postgres::Client;

pub(crate) use self::copy::Decoder;
pub(crate) use self::select::{Relation, Writer};
use crate::Result;
use crate::site::Shape;

const BATCH_ROWS: usize = 8192;

const TABLES: &str = "
    SELECT c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY 1";

const STATISTICS: &str = "SELECT attname::text, n_distinct::float8, avg_width FROM pg_stats WHERE schemaname = $1 AND tablename = $2";

#[derive(Clone, Debug)]
pub(crate) struct Database {
    pub address: Address,
    pub schema: String,
    /// Whether it is given more to do than to read columns.
    pub pushes_down: bool,
}

impl Database {
    pub async fn tables(&self) -> Result<Vec<String>> {
        let (client, _open) = self.connect().await?;
        let rows =
            client.query(TABLES, &[&self.schema]).await.map_err(|error| self.failure(&error))?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    pub async fn describe(&self, table: &str) -> Result<Option<(Shape, Relation)>> {
        let ((client, _open), name) =
            (self.connect().await?, format!("{}.{}", quoted(&self.schema), quoted(table)));
        let asking = async {
            client
                .query(STATISTICS, &[&self.schema, &table])
                .await
                .map_err(|error| self.failure(&error))
        };
        let (served, statistics) =
            tokio::try_join!(Served::of(&self.address, &client, &name), asking)?;
        let Some(Served { schema, collated, rows, .. }) = served else { return Ok(None) };
        let mut shape = Shape { rows, ..Shape::of(table, &schema) };
        for row in statistics {
            let Some(column) =
                shape.columns.iter_mut().find(|own| own.name == row.get::<_, &str>(0))
            else {
                continue;
            };
            // Below zero, it is a share of the rows.
            let distinct = row.get::<_, f64>(1);
            let distinct =
                if distinct < 0.0 { -distinct * rows.unwrap_or(0) as f64 } else { distinct };
            (column.distinct, column.bytes) = (
                Some(distinct as u64).filter(|&count| count > 0),
                row.get::<_, i32>(2).try_into().ok(),
            );
        }
        let encoding = client.query_one("SELECT current_setting('server_encoding')", &[]).await;
        let is_utf8 = encoding.map_err(|error| self.failure(&error))?.get::<_, &str>(0) == "UTF8";
        Ok(Some((shape, Relation { name, collated, rows, is_utf8 })))
    }

    /// The rows of a query, which starts when they are first asked for. Its columns must have the types of `schema`.
    pub fn read(&self, query: &str, schema: SchemaRef) -> BoxStream<'static, Result<RecordBatch>> {
        let (database, statement) =
            (self.clone(), format!("COPY ({query}) TO STDOUT (FORMAT binary)"));
        let start = async move {
            let (client, open) = database.connect().await?;
            // With this, the server drops a query whose reader has gone. Not all servers can.
            let _ = client.batch_execute("SET client_connection_check_interval = 1000").await;
            let chunks =
                client.copy_out(&statement).await.map_err(|error| database.failure(&error))?;
            let state = ((client, open), Box::pin(chunks.fuse()), Decoder::new(schema), database);
            Ok::<_, Error>(stream::try_unfold(state, async |mut state| {
                let (_, chunks, decoder, database) = &mut state;
                while decoder.rows() < BATCH_ROWS
                    && let Some(chunk) =
                        chunks.try_next().await.map_err(|error| database.failure(&error))?
                {
                    decoder.push(&chunk)?;
                }
                if decoder.rows() < BATCH_ROWS && !decoder.has_ended() {
                    return Err(Error::Unavailable(format!(
                        "{}: its answer was cut off",
                        database.address
                    )));
                }
                Ok((decoder.rows() > 0)
                    .then(|| decoder.take())
                    .transpose()?
                    .map(|batch| (batch, state)))
            }))
        };
        start.try_flatten_stream().boxed()
    }

    /// The connection is closed once the second of the two is dropped.
    async fn connect(&self) -> Result<(Client, JoinSet<()>)> {
        let (client, task) =
            self.address.open().await.map_err(|error| Error::Unavailable(error.to_string()))?;
        client.batch_execute(POSTGRES_SETTINGS).await.map_err(|error| self.failure(&error))?;
        Ok((client, task))
    }

    /// Only what the server says of a query may have values in it.
    fn failure(&self, error: &tokio_postgres::Error) -> Error {
        let cause = self.address.failure(error).to_string();
        match error.code().map(|code| &code.code()[..2]) {
            None | Some("08" | "57") => Error::Unavailable(cause),
            Some(_) => Error::Query(cause),
        }
    }
}
