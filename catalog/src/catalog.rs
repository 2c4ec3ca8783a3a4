//! Reading and changing a catalog.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::postgres::{Address, Postgres};
use crate::schema::{FORMAT, ours};
use crate::script::{Row, Statement, end_of};
use crate::sqlite::Sqlite;
use crate::{Error, Record, Sharing, Stored, Transaction, Turn, Version};

/// How many commits can be asked about by a writer whose connection has broken.
const REMEMBERED: i64 = 10_000;

/// How often it asks, and how long it waits before each time.
const INQUIRIES: u32 = 20;
const INQUIRY_PAUSE: Duration = Duration::from_millis(250);

/// A catalog. Any number of processes may have it open, and clones share a connection.
///
/// Each method fails if the database cannot be reached, or holds what this release cannot read.
#[derive(Clone)]
pub struct Catalog(Arc<Backend>);

enum Backend {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

macro_rules! on_backend {
    ($catalog:expr, $backend:ident => $work:expr) => {
        match &*$catalog.0 {
            Backend::Sqlite($backend) => $work,
            Backend::Postgres($backend) => $work,
        }
    };
}

impl Catalog {
    /// Opens the catalog in a file, which is made if it is missing.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::checked(Backend::Sqlite(Sqlite::open(path.as_ref()).await?)).await
    }

    /// Opens the catalog in a PostgreSQL database, and makes its tables if they are missing.
    pub async fn postgres(address: Address) -> Result<Self, Error> {
        Self::checked(Backend::Postgres(Box::new(Postgres::open(address).await?))).await
    }

    async fn checked(backend: Backend) -> Result<Self, Error> {
        let catalog = Self(Arc::new(backend));
        match catalog.counter("format").await? {
            ..=FORMAT => Ok(catalog),
            found => Err(Error::Newer { what: catalog.to_string(), found, known: FORMAT }),
        }
    }

    /// The version of the last transaction.
    pub async fn version(&self) -> Result<Version, Error> {
        Ok(Version(self.counter("version").await? as u64))
    }

    /// The record with this key.
    pub async fn get<R: Record>(&self, key: &str) -> Result<Option<Stored<R>>, Error> {
        let sql = format!("{} WHERE kind = $1 AND key = $2", Stored::<R>::SELECT);
        let rows = self.query(Statement::new(sql, [R::KIND.into(), key.into()])).await?;
        rows.first().map(Stored::decode).transpose()
    }

    /// The records whose keys start with `prefix`, in the order of their keys.
    pub async fn list<R: Record>(&self, prefix: &str) -> Result<Vec<Stored<R>>, Error> {
        let select = Stored::<R>::SELECT;
        let sql = format!("{select} WHERE kind = $1 AND key >= $2 AND key < $3 ORDER BY key");
        let listing = Statement::new(sql, [R::KIND.into(), prefix.into(), end_of(prefix)]);
        self.query(listing).await?.iter().map(Stored::decode).collect()
    }

    /// Where an Iceberg table's current metadata is.
    pub async fn pointer(&self, table: &str) -> Result<Option<String>, Error> {
        let sql = format!(
            "SELECT metadata_location FROM iceberg_tables WHERE {} AND table_name = $1",
            ours()
        );
        let rows = self.query(Statement::new(sql, [table.into()])).await?;
        Ok(rows.first().map(|row| row.text(0).to_owned()))
    }

    /// The names of the Iceberg tables, sorted.
    pub async fn tables(&self) -> Result<Vec<String>, Error> {
        let sql = format!("SELECT table_name FROM iceberg_tables WHERE {}", ours());
        let rows = self.query(Statement::new(sql, [])).await?;
        let mut names = Vec::from_iter(rows.iter().map(|row| row.text(0).to_owned()));
        names.sort();
        Ok(names)
    }

    /// Makes a transaction's changes, durably.
    ///
    /// # Errors
    ///
    /// [`Error::Conflict`] if a condition does not hold. Only after [`Error::Unsure`] may anything
    /// have changed.
    pub async fn commit(&self, transaction: Transaction) -> Result<Version, Error> {
        let id = Uuid::new_v4().to_string();
        // The first statement locks the counter's row, so transactions run one after another.
        let mut script = vec![
            advance("version", 1),
            Statement::new(
                "INSERT INTO propnet_commits
                 SELECT value, $1 FROM propnet_counters WHERE name = 'version'",
                [id.as_str().into()],
            ),
            Statement::new(
                "DELETE FROM propnet_commits
                 WHERE version < (SELECT value FROM propnet_counters WHERE name = 'version') - $1",
                [REMEMBERED.into()],
            ),
        ];
        script.extend(transaction.statements);
        match self.run(script).await {
            Ok(rows) => Ok(Version(first_integer(&rows) as u64)),
            Err(Error::Unsure { database, cause }) => match self.inquire(&id).await {
                Some(Some(version)) => Ok(version),
                Some(None) => Err(Error::Database { database, cause }),
                None => Err(Error::Unsure { database, cause }),
            },
            Err(error) => Err(error),
        }
    }

    /// Takes `count` numbers of a sequence that starts at 1, and gives the first. It takes no version.
    pub async fn reserve(&self, sequence: &str, count: u64) -> Result<u64, Error> {
        let rows = self.run(vec![advance(&format!("sequence/{sequence}"), count as i64)]).await?;
        Ok(first_integer(&rows) as u64 - count + 1)
    }

    /// The sequences whose names start with `prefix`, each with how many numbers have been taken of it.
    pub async fn sequences(&self, prefix: &str) -> Result<Vec<(String, u64)>, Error> {
        let sql = "SELECT substr(name, 10), value FROM propnet_counters
                   WHERE substr(name, 1, length($1)) = $1";
        let rows = self.query(Statement::new(sql, [format!("sequence/{prefix}").as_str().into()]));
        Ok(rows.await?.iter().map(|row| (row.text(0).to_owned(), row.integer(1) as u64)).collect())
    }

    /// Removes sequences, which would then start at 1 again. It takes no version.
    pub async fn remove_sequences(&self, names: &[String]) -> Result<(), Error> {
        let removals = names.iter().map(|name| {
            let name = format!("sequence/{name}");
            Statement::new("DELETE FROM propnet_counters WHERE name = $1", [name.as_str().into()])
        });
        if names.is_empty() { Ok(()) } else { self.run(removals.collect()).await.map(drop) }
    }

    /// Waits for the turn with this name, but no longer than `patience`.
    pub async fn turn(
        &self,
        name: &str,
        sharing: Sharing,
        patience: Duration,
    ) -> Result<Turn, Error> {
        on_backend!(self, backend => backend.turn(name, sharing, patience).await)
    }

    /// Clears the database's files of what has been replaced or deleted. PostgreSQL's own log and
    /// its backups are beyond this.
    pub async fn scrub(&self) -> Result<(), Error> {
        on_backend!(self, backend => backend.scrub().await)
    }

    /// The version of the commit with this id, if it was made. `None` if there is no telling.
    async fn inquire(&self, id: &str) -> Option<Option<Version>> {
        for _ in 0..INQUIRIES {
            // Locking the counter waits for the commit in doubt to end, one way or the other.
            if self.run(vec![advance("version", 0)]).await.is_ok() {
                let sql = "SELECT version FROM propnet_commits WHERE id = $1";
                if let Ok(rows) = self.query(Statement::new(sql, [id.into()])).await {
                    return Some(rows.first().map(|row| Version(row.integer(0) as u64)));
                }
            }
            tokio::time::sleep(INQUIRY_PAUSE).await;
        }
        None
    }

    async fn counter(&self, name: &str) -> Result<i64, Error> {
        let sql = "SELECT value FROM propnet_counters WHERE name = $1";
        Ok(first_integer(&self.query(Statement::new(sql, [name.into()])).await?))
    }

    async fn query(&self, statement: Statement) -> Result<Vec<Row>, Error> {
        on_backend!(self, backend => backend.query(statement).await)
    }

    async fn run(&self, script: Vec<Statement>) -> Result<Vec<Row>, Error> {
        on_backend!(self, backend => backend.run(script).await)
    }
}

fn advance(counter: &str, by: i64) -> Statement {
    Statement::new(
        "INSERT INTO propnet_counters VALUES ($1, $2) ON CONFLICT (name)
         DO UPDATE SET value = propnet_counters.value + excluded.value RETURNING value",
        [counter.into(), by.into()],
    )
}

fn first_integer(rows: &[Row]) -> i64 {
    rows.first().map_or(0, |row| row.integer(0))
}

impl fmt::Display for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&on_backend!(self, backend => backend.name()))
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Catalog").field(&self.to_string()).finish()
    }
}
