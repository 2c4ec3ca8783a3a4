//! The statements that a replica is made and changed by, all in one transaction.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use propnet_catalog::Version;
use propnet_catalog::postgres::Address;
use propnet_lake::Table;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use super::json::Column;
use crate::error::{Error, Result};
use crate::source::quoted;

/// The table, in a replica's schema, that says which version of which lake table each has.
const VERSIONS: &str = "propnet_replicas";
const FORMAT: i32 = 1;
/// The keys of the rows that are to stay.
const MARKED: &str = "pg_temp.propnet_keys";
/// PostgreSQL cuts a longer name short.
const MAX_NAME_BYTES: usize = 63;

/// A process that is paused must not keep the lock for long, nor a correction wait long for any.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL TIME ZONE 'UTC';
    SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '30s';
    SET LOCAL idle_in_transaction_session_timeout = '2min'";

const COLUMNS: &str = "
    SELECT a.attname::text, a.atttypid = ANY ('{json,jsonb,json[],jsonb[]}'::regtype[]::oid[]), coalesce(a.attnum = ANY (i.indkey), false)
    FROM pg_attribute a LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
    WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped";

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Insert,
    Upsert,
    /// These two need only a row's [identity](Replica::identity). Each takes one row.
    Delete,
    Mark,
}

/// Its transaction is rolled back if it is dropped.
pub(super) struct Replica {
    url: String,
    address: Address,
    client: Client,
    /// Its own name and that of the table with its version, in SQL.
    table: String,
    versions: String,
    columns: Vec<Column>,
    /// Its primary key, if the lake table has all of that.
    key: Option<Vec<Column>>,
}

impl Replica {
    /// Waits until no other process is at it.
    pub async fn lock(url: &str, address: Address, [schema, table]: [String; 2]) -> Result<Self> {
        let (client, versions) = (address.connect().await?, format!("{schema}.{VERSIONS}"));
        let (url, table) = (url.to_owned(), format!("{schema}.{table}"));
        let replica =
            Self { url, address, client, table, versions, columns: Vec::new(), key: None };
        replica.client.batch_execute(BEGIN).await.map_err(|error| replica.failure(&error))?;
        replica.wait_for(&replica.table).await.map(|()| replica)
    }

    /// Makes it, or adds the columns that it lacks. Gives the version of the lake table that it has, unless
    /// its rows are all to be replaced.
    pub async fn prepare(&mut self, source: &Table) -> Result<Option<Version>> {
        if self.run(COLUMNS, &[&self.versions]).await?.is_empty() {
            self.wait_for(&self.versions).await?;
            let columns = "name text PRIMARY KEY, format integer NOT NULL, source text NOT NULL, relation oid NOT NULL, version bigint NOT NULL";
            self.run(&format!("CREATE TABLE IF NOT EXISTS {} ({columns})", self.versions), &[])
                .await?;
        }
        let noted = format!(
            "SELECT format, source, relation IS NOT DISTINCT FROM to_regclass($1)::oid, version FROM {} WHERE name = $1",
            self.versions
        );
        let (noted, uuid) = (self.run(&noted, &[&self.table]).await?.pop(), source.uuid()?);
        if noted.as_ref().is_some_and(|row| row.get::<_, i32>(0) > FORMAT) {
            return Err(self.refusal("a later release has written it; upgrade propnet"));
        }
        let noted = noted.filter(|row| row.get::<_, &str>(1) == uuid);
        let has_grown = self.fit(source).await?;
        let is_empty =
            self.run(&format!("SELECT 1 FROM {} LIMIT 1", self.table), &[]).await?.is_empty();
        if noted.is_none() && !is_empty {
            return Err(self.refusal(
                "it has rows, and is no copy of a table here; empty it, or land in another",
            ));
        }
        // It may have been emptied, made anew or robbed of a column.
        let noted = noted.filter(|row| row.get(2) && !is_empty && !has_grown);
        Ok(noted.map(|row| Version(row.get::<_, i64>(3) as u64)))
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The columns that a row is found by.
    pub fn identity(&self) -> &[Column] {
        self.key.as_ref().unwrap_or(&self.columns)
    }

    pub async fn clear(&self) -> Result<()> {
        self.run(&format!("DELETE FROM {}", self.table), &[]).await.map(drop)
    }

    /// Does something for each object of an array in JSON.
    pub async fn send(&self, verb: Verb, rows: String) -> Result<()> {
        let (table, names, all) = (&self.table, list(self.identity(), ""), list(&self.columns, ""));
        let given = format!("json_populate_recordset(NULL::{table}, $1::text::json)");
        let insert = format!(
            "INSERT INTO {table} ({all}) OVERRIDING SYSTEM VALUE SELECT {all} FROM {given}"
        );
        let mut others = self.columns.clone();
        others.retain(|column| self.identity().iter().all(|own| own.name != column.name));
        let statement = match verb {
            Verb::Insert => insert,
            Verb::Upsert if others.is_empty() => format!("{insert} ON CONFLICT ({names}) DO NOTHING"),
            Verb::Upsert => format!(
                "{insert} ON CONFLICT ({names}) DO UPDATE SET ({}) = ROW({})",
                list(&others, ""),
                list(&others, "excluded.")
            ),
            Verb::Mark => format!("INSERT INTO {MARKED} SELECT {names} FROM {given}"),
            Verb::Delete if self.has_key() => {
                format!("DELETE FROM {table} WHERE ({names}) IN (SELECT {names} FROM {given})")
            }
            // Rows are compared as text, since some types have no equality and a null equals nothing.
            Verb::Delete => format!(
                "DELETE FROM {table} WHERE (tableoid, ctid) IN (
                   SELECT part, place FROM (
                     SELECT own.tableoid AS part, own.ctid AS place, gone.count, row_number() OVER (PARTITION BY gone.text) AS rank
                     FROM {table} own JOIN (SELECT ROW({names})::text AS text, count(*) FROM {given} GROUP BY 1) gone
                       ON ROW({})::text = gone.text
                   ) found WHERE rank <= count)",
                list(self.identity(), "own.")
            ),
        };
        self.run(&statement, &[&rows]).await.map(drop)
    }

    pub async fn start_marking(&self) -> Result<()> {
        let (table, names) = (&self.table, list(self.identity(), ""));
        let make = format!(
            "CREATE TEMPORARY TABLE {MARKED} ON COMMIT DROP AS SELECT {names} FROM {table} WITH NO DATA"
        );
        self.run(&make, &[]).await?;
        self.run(&format!("ALTER TABLE {MARKED} ADD PRIMARY KEY ({names})"), &[]).await.map(drop)
    }

    pub async fn delete_unmarked(&self) -> Result<()> {
        let [own, marked] = ["own.", "marked."].map(|prefix| list(self.identity(), prefix));
        let condition =
            format!("NOT EXISTS (SELECT FROM {MARKED} marked WHERE ({marked}) = ({own}))");
        self.run(&format!("DELETE FROM {} own WHERE {condition}", self.table), &[]).await.map(drop)
    }

    /// Notes that it now has the rows of a lake table.
    pub async fn commit(self, source: &Table) -> Result<()> {
        let noted = format!(
            "INSERT INTO {} VALUES ($1, {FORMAT}, $2, to_regclass($1), $3) ON CONFLICT (name) DO UPDATE
             SET (format, source, relation, version) = (excluded.format, excluded.source, excluded.relation, excluded.version)",
            self.versions
        );
        self.run(&noted, &[&self.table, &source.uuid()?, &(source.version().0 as i64)]).await?;
        self.client.batch_execute("COMMIT").await.map_err(|error| self.failure(&error))
    }

    /// Gives it all the columns of a lake table. One that is made gets that table's `key` as its own.
    /// Says whether it has lacked any.
    async fn fit(&mut self, source: &Table) -> Result<bool> {
        let (schema, mut own) = (source.schema()?, self.described().await?);
        let fields = schema.fields();
        if let Some(field) = fields.iter().find(|field| field.name().len() > MAX_NAME_BYTES) {
            return Err(self.refusal(&format!("the name {} has over 63 bytes", field.name())));
        }
        let missing = fields.iter().filter(|field| !own.contains_key(field.name()));
        let mut parts = Vec::from_iter(
            missing
                .map(|field| format!("{} {}", quoted(field.name()), type_name(field.data_type()))),
        );
        if !parts.is_empty() {
            let statement = if own.is_empty() {
                parts.extend(source.properties().get("key").map(|key| {
                    format!(
                        "PRIMARY KEY ({})",
                        Vec::from_iter(key.split(',').map(quoted)).join(", ")
                    )
                }));
                format!("CREATE TABLE {} ({})", self.table, parts.join(", "))
            } else {
                format!("ALTER TABLE {} ADD {}", self.table, parts.join(", ADD "))
            };
            self.run(&statement, &[]).await?;
            own = self.described().await?;
        }
        let columns = fields.iter().filter_map(|field| Some(own.get(field.name())?.0.clone()));
        self.columns = columns.collect();
        let mut key = self.columns.clone();
        key.retain(|column| own[&column.name].1);
        let length = own.values().filter(|(_, is_key)| *is_key).count();
        self.key = (length > 0 && key.len() == length).then_some(key);
        Ok(!parts.is_empty())
    }

    /// Its columns by name, each with whether it is of the primary key.
    async fn described(&self) -> Result<HashMap<String, (Column, bool)>> {
        let each = self.run(COLUMNS, &[&self.table]).await?.into_iter();
        let column = |row: &Row| Column { name: row.get(0), is_json: row.get(1) };
        Ok(each.map(|row| (row.get(0), (column(&row), row.get(2)))).collect())
    }

    async fn wait_for(&self, name: &str) -> Result<()> {
        self.run("SELECT pg_advisory_xact_lock(hashtext('propnet'), hashtext($1))", &[&name])
            .await
            .map(drop)
    }

    async fn run(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.client.query(sql, values).await.map_err(|error| self.failure(&error))
    }

    /// What the rows, the table or its grants are the cause of would come again. All else may pass.
    fn failure(&self, error: &tokio_postgres::Error) -> Error {
        const LASTING: [&str; 8] = ["0A", "21", "22", "23", "3F", "42", "54", "55000"];
        match error.as_db_error() {
            Some(said) if LASTING.iter().any(|class| said.code().code().starts_with(class)) => {
                let details =
                    [Some(said.message()), said.detail(), said.where_()].into_iter().flatten();
                self.refusal(&Vec::from_iter(details).join("; "))
            }
            _ => self.address.failure(error).into(),
        }
    }

    fn refusal(&self, cause: &str) -> Error {
        Error::refused(format!("{}: {cause}", self.url))
    }
}

fn list(columns: &[Column], prefix: &str) -> String {
    Vec::from_iter(columns.iter().map(|column| format!("{prefix}{}", quoted(&column.name))))
        .join(", ")
}

fn type_name(kind: &DataType) -> String {
    let name = match kind {
        DataType::Boolean => "boolean",
        DataType::Int32 => "integer",
        DataType::Int64 => "bigint",
        DataType::Float32 => "real",
        DataType::Float64 => "double precision",
        DataType::Decimal128(precision, scale) => return format!("numeric({precision}, {scale})"),
        DataType::Date32 => "date",
        DataType::Time64(_) => "time",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(_, Some(_)) => "timestamptz",
        DataType::List(item) if !item.data_type().is_nested() => {
            return format!("{}[]", type_name(item.data_type()));
        }
        _ if kind.is_nested() => "jsonb",
        _ if kind.is_binary() => "bytea",
        _ => "text",
    };
    name.to_owned()
}
