//! A catalog in a file, for the processes of one machine.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, ErrorCode, TransactionBehavior, params_from_iter};

use crate::script::{Row, Statement, Value};
use crate::{Error, Sharing, Turn, schema, turn};

/// How long to wait for another process's transaction.
const BUSY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(crate) struct Sqlite {
    path: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

impl Sqlite {
    pub async fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause: &dyn ToString| failure(path, cause);
        let connection = Connection::open(path).map_err(|error| failed(&error))?;
        let sqlite = Self { path: path.to_owned(), connection: Arc::new(Mutex::new(connection)) };
        sqlite.with(prepare).await?;
        Ok(sqlite)
    }

    pub fn name(&self) -> String {
        format!("the catalog {}", self.path.display())
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Error> {
        self.with(move |connection| rows(connection, &statement)).await
    }

    /// Runs statements as one transaction, and gives the rows of the first.
    pub async fn run(&self, script: Vec<Statement>) -> Result<Vec<Row>, Error> {
        let run = move |connection: &mut Connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut first = None;
            for statement in &script {
                let rows = rows(&transaction, statement)?;
                if !statement.accepts(&rows) {
                    return Ok(None);
                }
                first.get_or_insert(rows);
            }
            transaction.commit().map(|()| first)
        };
        self.with(run).await?.ok_or(Error::Conflict)
    }

    /// Freed pages are zeroed anyway, so only the log can still hold what was deleted.
    pub async fn scrub(&self) -> Result<(), Error> {
        let emptied = self.query(Statement::new("PRAGMA wal_checkpoint(TRUNCATE)", [])).await?;
        match emptied.first().map(|row| row.integer(0)) {
            Some(0) => Ok(()),
            _ => Err(failure(&self.path, &"another process keeps its log from being emptied")),
        }
    }

    pub async fn turn(
        &self,
        name: &str,
        sharing: Sharing,
        patience: Duration,
    ) -> Result<Turn, Error> {
        let failed = |error: std::io::Error| failure(&self.path, &error);
        let folder = self.path.with_extension("turns");
        std::fs::create_dir_all(&folder).map_err(failed)?;
        let file =
            File::create(folder.join(format!("{:016x}", turn::number_of(name)))).map_err(failed)?;
        let start = Instant::now();
        loop {
            match if sharing == Sharing::Alone { file.try_lock() } else { file.try_lock_shared() } {
                Ok(()) => return Ok(Turn { held: Some(Box::new(file)) }),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                    tokio::time::sleep(POLL).await;
                }
                Err(_) => return Ok(Turn { held: None }),
            }
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = Arc::clone(&self.connection);
        let done = tokio::task::spawn_blocking(move || work(&mut connection.lock())).await;
        done.map_err(|error| failure(&self.path, &error))?
            .map_err(|error| failure(&self.path, &error))
    }
}

fn failure(path: &Path, cause: &dyn ToString) -> Error {
    Error::Database {
        database: format!("the catalog {}", path.display()),
        cause: cause.to_string(),
    }
}

fn prepare(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(BUSY)?;
    let start = Instant::now();
    // Turning the log on does not wait for other processes that do the same.
    while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || start.elapsed() > BUSY {
            return Err(error);
        }
        std::thread::sleep(POLL);
    }
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")?;
    if connection.table_exists(None, "propnet_counters")? {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&schema::create("BINARY"))?;
    transaction.commit()
}

fn rows(connection: &Connection, statement: &Statement) -> rusqlite::Result<Vec<Row>> {
    // SQLite would number `$1` and `$2` by where they first stand.
    let mut prepared = connection.prepare_cached(&statement.sql.replace('$', "?"))?;
    let parameters = statement.parameters.iter().map(|value| match value {
        Value::Integer(integer) => SqlValue::Integer(*integer),
        Value::Text(text) => text.clone().map_or(SqlValue::Null, SqlValue::Text),
    });
    let columns = prepared.column_count();
    let field = |value: ValueRef| match value {
        ValueRef::Integer(integer) => Value::Integer(integer),
        other => Value::Text(other.as_str().ok().map(str::to_owned)),
    };
    let read = |row: &rusqlite::Row| {
        (0..columns).map(|column| row.get_ref(column).map(field)).collect::<Result<_, _>>().map(Row)
    };
    prepared.query_map(params_from_iter(parameters), read)?.collect()
}
