//! A catalog in PostgreSQL.

use std::time::Duration;

use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, GenericClient};

use super::Address;
use crate::script::{Row, Statement, Value};
use crate::{Error, Sharing, Turn, schema, turn};

/// A writer that stalls in a transaction holds up all others, so the server ends it after this.
const STALLED: &str = "SET idle_in_transaction_session_timeout = '30s'";

pub(crate) struct Postgres {
    address: Address,
    /// It is made anew once it has broken.
    client: Mutex<Option<Client>>,
}

impl Postgres {
    pub async fn open(address: Address) -> Result<Self, Error> {
        let postgres = Self { address, client: Mutex::default() };
        let exists = Statement::new("SELECT to_regclass('propnet_counters')::text", []);
        if postgres.query(exists).await?.iter().all(|row| row.text(0).is_empty()) {
            // `IF NOT EXISTS` does not hold against a process that makes the same table.
            let lock = turn::number_of("create") as i64;
            let create =
                format!("SELECT pg_advisory_xact_lock({lock}); {}", schema::create("\"C\""));
            let created = postgres.client().await?.batch_execute(&create).await;
            created.map_err(|error| postgres.address.failure(&error))?;
        }
        Ok(postgres)
    }

    pub fn name(&self) -> String {
        format!("the catalog {}", self.address)
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Error> {
        let mut result = rows(&*self.client().await?, &statement).await;
        // A connection shows that it has broken only when it is used.
        if result.is_err() && self.forget_client().await {
            result = rows(&*self.client().await?, &statement).await;
        }
        result.map_err(|error| self.address.failure(&error))
    }

    /// Runs statements as one transaction, and gives the rows of the first.
    pub async fn run(&self, script: Vec<Statement>) -> Result<Vec<Row>, Error> {
        self.query(Statement::new("SELECT 'connected'", [])).await?;
        let failed = |error| self.address.failure(&error);
        let mut client = self.client().await?;
        let transaction = client.transaction().await.map_err(failed)?;
        let mut first = None;
        for statement in &script {
            let rows = rows(&transaction, statement).await.map_err(failed)?;
            if !statement.accepts(&rows) {
                return Err(Error::Conflict);
            }
            first.get_or_insert(rows);
        }
        match transaction.commit().await {
            Ok(()) => Ok(first.unwrap_or_default()),
            Err(error) => Err(Error::Unsure { database: self.name(), cause: error.to_string() }),
        }
    }

    pub async fn scrub(&self) -> Result<(), Error> {
        let rewritten = self.client().await?.batch_execute("VACUUM FULL propnet_records").await;
        rewritten.map_err(|error| self.address.failure(&error))
    }

    pub async fn turn(
        &self,
        name: &str,
        sharing: Sharing,
        patience: Duration,
    ) -> Result<Turn, Error> {
        let client = self.address.connect().await?;
        let (number, millis) = (turn::number_of(name) as i64, patience.as_millis().max(1));
        let shared = if sharing == Sharing::Shared { "_shared" } else { "" };
        let lock =
            format!("SET lock_timeout = {millis}; SELECT pg_advisory_lock{shared}({number})");
        match client.batch_execute(&lock).await {
            Ok(()) => Ok(Turn { held: Some(Box::new(client)) }),
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                Ok(Turn { held: None })
            }
            Err(error) => Err(self.address.failure(&error)),
        }
    }

    async fn client(&self) -> Result<MappedMutexGuard<'_, Client>, Error> {
        let mut slot = self.client.lock().await;
        let client = match slot.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => {
                let client = self.address.connect().await?;
                client
                    .batch_execute(STALLED)
                    .await
                    .map_err(|error| self.address.failure(&error))?;
                client
            }
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(client)))
    }

    async fn forget_client(&self) -> bool {
        self.client.lock().await.take().is_some()
    }
}

async fn rows(
    client: &impl GenericClient,
    statement: &Statement,
) -> Result<Vec<Row>, tokio_postgres::Error> {
    let parameters = Vec::from_iter(statement.parameters.iter().map(|value| match value {
        Value::Integer(integer) => (integer as &(dyn ToSql + Sync), Type::INT8),
        Value::Text(text) => (text as _, Type::TEXT),
    }));
    let read = |row: &tokio_postgres::Row| {
        let field = |at: usize| match *row.columns()[at].type_() {
            Type::INT8 => row.try_get(at).map(Value::Integer),
            _ => row.try_get(at).map(Value::Text),
        };
        (0..row.len()).map(field).collect::<Result<_, _>>().map(Row)
    };
    client.query_typed(&statement.sql, &parameters).await?.iter().map(read).collect()
}
