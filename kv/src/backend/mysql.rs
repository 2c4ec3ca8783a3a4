//! The history in MySQL or MariaDB. An append is one transaction.

use std::collections::HashMap;
use std::fmt;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Opts, OptsBuilder, Pool, TxOpts, Value};

use super::{BackendError, History, Sealed, Span, Topic, checked, readable};
use crate::{Chain, reactor};

type Result<T> = std::result::Result<T, BackendError>;

/// Their names end in the version of their format. Text is kept as bytes, which no collation can touch.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS propnet_records_1 (
        chain BINARY(16) NOT NULL, position BIGINT UNSIGNED NOT NULL, resource BLOB NOT NULL,
        accessor BLOB NOT NULL, operation VARBINARY(16) NOT NULL, record MEDIUMBLOB NOT NULL,
        PRIMARY KEY (chain, position)) ENGINE = InnoDB;
    CREATE TABLE IF NOT EXISTS propnet_listings_1 (
        topic BINARY(20) NOT NULL, version BINARY(16) NOT NULL,
        chain BINARY(16) NOT NULL, position BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (topic, version)) ENGINE = InnoDB;
    CREATE TABLE IF NOT EXISTS propnet_notes_1 (
        name VARBINARY(64) PRIMARY KEY, number BIGINT UNSIGNED NOT NULL) ENGINE = InnoDB";

const RECORDS: &str = "SELECT r.chain, r.position, r.resource, r.accessor, r.operation, r.record";

/// A statement ends with the row that reaches either. The server's least default packet is 16 MiB.
const STATEMENT_ROWS: usize = 64;
const STATEMENT_BYTES: usize = 4 << 20;

/// Those of [`RECORDS`], and the version that it is listed by.
type Row = (String, u64, Vec<u8>, Vec<u8>, Vec<u8>, Vec<u8>, Vec<u8>);

/// A [`History`] in three tables of a MySQL or MariaDB database.
#[derive(Clone)]
pub struct MySql(Pool);

fn wait<T>(work: impl Future<Output = mysql_async::Result<T>>) -> Result<T> {
    let outcome = reactor::block_on(work).map_err(BackendError::Store)?;
    outcome.map_err(|error| BackendError::store(format!("MySQL: {error}")))
}

impl MySql {
    /// Connects to `mysql://USER:PASSWORD@HOST:PORT/DATABASE`, and makes the tables that are missing. Add
    /// `?require_ssl=true` for TLS.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or the server refuses. The message has no password.
    pub fn connect(url: &str) -> Result<Self> {
        let malformed =
            "a MySQL URL is mysql://USER:PASSWORD@HOST:PORT/DATABASE, with known options";
        let options = Opts::from_url(url).ok().filter(|options| options.db_name().is_some());
        let options = options.ok_or_else(|| BackendError::Malformed(malformed.to_owned()))?;
        // No statement leaves anything behind in its session, and a reset would drop the prepared ones.
        let pool = options.pool_opts().clone().with_reset_connection(false);
        let options = OptsBuilder::from_opts(options)
            .pool_opts(pool)
            .prefer_socket(false)
            .stmt_cache_size(256);
        let history = Self(Pool::new(options));
        wait(async {
            let mut connection = history.0.get_conn().await?;
            // An auditor's account may have no right to create anything.
            if connection.query_drop("SELECT 1 FROM propnet_notes_1 LIMIT 0").await.is_err() {
                for table in TABLES.split(';') {
                    connection.query_drop(table).await?;
                }
            }
            Ok(())
        })?;
        Ok(history)
    }

    fn select<T: FromRow + Send + 'static>(
        &self,
        statement: &str,
        values: Vec<Value>,
    ) -> Result<Vec<T>> {
        wait(async { self.0.get_conn().await?.exec(statement, values).await })
    }

    /// Runs statements in one transaction.
    fn commit(&self, statements: Vec<(String, Vec<Value>)>) -> Result<()> {
        wait(async {
            let mut transaction = self.0.start_transaction(TxOpts::default()).await?;
            for (statement, values) in statements {
                transaction.exec_drop(statement, values).await?;
            }
            transaction.commit().await
        })
    }
}

/// Statements that insert some rows, each given with about its size.
fn inserts<const N: usize>(
    into: &str,
    rows: impl Iterator<Item = ([Value; N], usize)>,
) -> Vec<(String, Vec<Value>)> {
    let (mut groups, mut bytes) = (Vec::<Vec<Value>>::new(), 0);
    for (row, size) in rows {
        match groups.last_mut() {
            Some(group) if group.len() < N * STATEMENT_ROWS && bytes < STATEMENT_BYTES => {
                group.extend(row);
            }
            _ => {
                groups.push(row.into());
                bytes = 0;
            }
        }
        bytes += size;
    }
    let row = format!("({})", ["?"; N].join(","));
    let statement =
        |values: &[Value]| format!("{into} VALUES {}", vec![&*row; values.len() / N].join(","));
    groups.into_iter().map(|values| (statement(&values), values)).collect()
}

fn parse(
    (chain, position, resource, accessor, operation, bytes, listed): Row,
) -> Result<(Sealed, Vec<u8>)> {
    let text =
        [resource, accessor, operation].map(|text| String::from_utf8_lossy(&text).into_owned());
    Ok((checked(Sealed::parse(bytes, chain.parse()?, position)?, text)?, listed))
}

fn place(record: &Sealed) -> [Value; 2] {
    [record.chain().to_string().into(), record.position().into()]
}

impl History for MySql {
    fn append(&self, records: &[Sealed]) -> Result<()> {
        let rows = records.iter().map(|record| {
            let ([chain, position], [resource, accessor, operation]) =
                (place(record), readable(record).map(Value::from));
            (
                [chain, position, resource, accessor, operation, record.bytes().into()],
                2 * record.bytes().len(),
            )
        });
        let listings = records.iter().flat_map(|record| {
            record.topics().into_iter().map(|topic| {
                let [chain, position] = place(record);
                ([topic.digest().into(), record.version().to_bytes().into(), chain, position], 0)
            })
        });
        // Two writers may record one expiry.
        let listings = inserts("INSERT IGNORE INTO propnet_listings_1", listings);
        self.commit([inserts("INSERT INTO propnet_records_1", rows), listings].concat())
    }

    fn lengths(&self) -> Result<Vec<(Chain, u64)>> {
        let statement = "SELECT chain, MAX(position) FROM propnet_records_1 GROUP BY chain";
        let lengths: Vec<(String, u64)> = self.select(statement, Vec::new())?;
        lengths.into_iter().map(|(chain, length)| Ok((chain.parse()?, length))).collect()
    }

    fn read(&self, chain: Chain, from: u64, limit: usize) -> Result<Vec<Sealed>> {
        let statement = format!(
            "{RECORDS}, '' FROM propnet_records_1 r WHERE chain = ? AND position >= ? ORDER BY position LIMIT ?"
        );
        let rows =
            self.select(&statement, vec![chain.to_string().into(), from.into(), limit.into()])?;
        rows.into_iter().map(|row| Ok(parse(row)?.0)).collect()
    }

    fn find(&self, topic: &Topic, span: Span) -> Result<Vec<Sealed>> {
        let statement = format!(
            "{RECORDS}, l.version FROM propnet_listings_1 l STRAIGHT_JOIN propnet_records_1 r ON r.chain = l.chain AND r.position = l.position \
             WHERE l.topic = ? AND l.version BETWEEN ? AND ? ORDER BY l.version {} LIMIT ?",
            if span.newest_first { "DESC" } else { "ASC" }
        );
        let [first, last] = [span.first, span.last].map(|end| end.to_bytes().into());
        let rows =
            self.select(&statement, vec![topic.digest().into(), first, last, span.limit.into()])?;
        rows.into_iter()
            .map(|row| parse(row).and_then(|(record, at)| Ok(record.listed(topic, &at)?)))
            .collect()
    }

    fn erase(&self, records: &[Sealed]) -> Result<()> {
        let update = |record: &Sealed| {
            let [chain, position] = place(record);
            let statement =
                "UPDATE propnet_records_1 SET record = ? WHERE chain = ? AND position = ?";
            (statement.to_owned(), vec![record.bytes().into(), chain, position])
        };
        self.commit(records.iter().map(update).collect())
    }

    fn notes(&self) -> Result<HashMap<String, u64>> {
        Ok(self
            .select::<(String, u64)>("SELECT name, number FROM propnet_notes_1", Vec::new())?
            .into_iter()
            .collect())
    }

    fn note(&self, name: &str, number: u64) -> Result<()> {
        self.commit(vec![(
            "REPLACE INTO propnet_notes_1 VALUES (?, ?)".to_owned(),
            vec![name.into(), number.into()],
        )])
    }
}

impl fmt::Debug for MySql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MySql").finish_non_exhaustive()
    }
}
