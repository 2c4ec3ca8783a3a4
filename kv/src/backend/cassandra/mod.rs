//! The data, the history or both in one keyspace of Cassandra.

mod data;
mod history;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

use super::BackendError;
use crate::reactor;

type Result<T> = std::result::Result<T, BackendError>;

/// [`Data`](super::Data) and a [`History`](super::History), in tables of one keyspace. Clones share the connection.
///
/// It reads and writes at the session's consistency, which by default is `LOCAL_QUORUM`.
#[derive(Clone)]
pub struct Cassandra {
    session: Arc<Session>,
    keyspace: Arc<str>,
    prepared: Arc<RwLock<HashMap<&'static str, PreparedStatement>>>,
}

fn failed(error: impl fmt::Display) -> BackendError {
    BackendError::store(format!("Cassandra: {error}"))
}

fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    reactor::block_on(work).map_err(BackendError::Store)?
}

impl Cassandra {
    /// Connects to `cassandra://USER:PASSWORD@HOST:PORT,HOST:PORT/KEYSPACE`, in which the user and the ports may
    /// be left out, and goes on as [`over`](Self::over) does.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or the cluster refuses. The message has no password.
    pub fn connect(url: &str) -> Result<Self> {
        let malformed = "a Cassandra URL is cassandra://USER:PASSWORD@HOST:PORT/KEYSPACE";
        let parts = url.strip_prefix("cassandra://").and_then(|rest| rest.rsplit_once('/'));
        let (authority, keyspace) =
            parts.ok_or_else(|| BackendError::Malformed(malformed.to_owned()))?;
        check(keyspace)?;
        let (login, nodes) = authority.rsplit_once('@').unwrap_or(("", authority));
        let mut builder =
            SessionBuilder::new().known_nodes(nodes.split(',')).keyspaces_to_fetch([keyspace]);
        if let Some((user, password)) = login.split_once(':') {
            let [user, password] =
                [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy());
            builder = builder.user(user, password);
        }
        Self::over(Arc::new(wait(async { builder.build().await.map_err(failed) })?), keyspace)
    }

    /// Uses a session that is set up as you need it, with TLS for one, and makes the tables that are missing. A
    /// missing keyspace is made with three replicas, or one on each node if there are fewer.
    ///
    /// # Errors
    ///
    /// If the name is not one that a keyspace can have, or the cluster refuses.
    pub fn over(session: Arc<Session>, keyspace: &str) -> Result<Self> {
        check(keyspace)?;
        let cassandra = Self { session, keyspace: keyspace.into(), prepared: Arc::default() };
        // An auditor's role may have no right to create anything.
        if wait(cassandra.prepare("SELECT name FROM {}.notes_1")).is_err() {
            let replicas = cassandra.session.get_cluster_state().get_nodes_info().len().clamp(1, 3);
            let create = format!(
                "CREATE KEYSPACE IF NOT EXISTS {{}} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}"
            );
            for statement in [&*create].into_iter().chain(data::TABLES).chain(history::TABLES) {
                wait(async {
                    cassandra
                        .session
                        .query_unpaged(cassandra.text(statement), ())
                        .await
                        .map_err(failed)
                })?;
            }
        }
        Ok(cassandra)
    }

    /// `{}` stands for the keyspace.
    fn text(&self, statement: &str) -> String {
        statement.replace("{}", &format!("\"{}\"", self.keyspace))
    }

    async fn prepare(&self, statement: &'static str) -> Result<PreparedStatement> {
        if let Some(prepared) = self.prepared.read().get(statement) {
            return Ok(prepared.clone());
        }
        let mut prepared = self.session.prepare(self.text(statement)).await.map_err(failed)?;
        prepared.set_is_idempotent(true);
        prepared.set_page_size(256);
        self.prepared.write().insert(statement, prepared.clone());
        Ok(prepared)
    }

    async fn execute(&self, statement: &'static str, values: impl SerializeRow) -> Result<()> {
        self.session
            .execute_unpaged(&self.prepare(statement).await?, values)
            .await
            .map(drop)
            .map_err(failed)
    }

    /// Writes rows of one partition, which Cassandra does all or none.
    async fn execute_all(
        &self,
        statement: &'static str,
        mut rows: Vec<impl SerializeRow>,
    ) -> Result<()> {
        if rows.len() == 1 {
            return self.execute(statement, rows.remove(0)).await;
        }
        let statements = vec![self.prepare(statement).await?.into(); rows.len()];
        let batch = Batch::new_with_statements(BatchType::Unlogged, statements);
        self.session.batch(&batch, rows).await.map(drop).map_err(failed)
    }

    async fn select<T>(&self, statement: &'static str, values: impl SerializeRow) -> Result<Vec<T>>
    where
        T: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata> + 'static,
    {
        let pages = self
            .session
            .execute_iter(self.prepare(statement).await?, values)
            .await
            .map_err(failed)?;
        pages.rows_stream().map_err(failed)?.try_collect().await.map_err(failed)
    }
}

fn check(keyspace: &str) -> Result<()> {
    let is_plain =
        keyspace.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    let rule = "the name of a Cassandra keyspace has 1 to 48 letters, digits and underscores";
    (is_plain && (1..=48).contains(&keyspace.len()))
        .then_some(())
        .ok_or_else(|| BackendError::Malformed(rule.to_owned()))
}

/// A count, as `LIMIT` takes it.
fn limited(limit: usize) -> i32 {
    limit.try_into().unwrap_or(i32::MAX)
}

impl fmt::Debug for Cassandra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cassandra").field(&self.keyspace).finish()
    }
}
