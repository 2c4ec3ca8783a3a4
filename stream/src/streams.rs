//! What adds streams to an engine.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use propnet_sql::part::{Command, Home, Log, Logs, Part, Reader, Stream};
use propnet_sql::{Engine, Output};
use tokio::sync::watch;

use crate::query::Aside;
use crate::settings::Settings;
use crate::source::Source;
use crate::{Result, query, registry, statement};

/// Streams and their queries, for an engine that is opened [`with`](propnet_sql::Options::with) this.
/// Clones share the queries that run in the foreground.
#[derive(Clone, Default)]
#[must_use]
pub struct Streams {
    pub(crate) until_idle: bool,
    pub(crate) webhook: Option<String>,
    pub(crate) foreground: Arc<Foreground>,
}

#[derive(Default)]
pub(crate) struct Foreground {
    /// Whether one has ever started.
    pub has_started: watch::Sender<bool>,
    /// Each has a receiver of this for as long as it runs.
    pub must_finish: watch::Sender<bool>,
}

impl Streams {
    /// Has a bare `SELECT … EMIT INTO` end once it has committed what its stream had when it started.
    /// Otherwise it runs until it is stopped, fails, is taken over or is dropped.
    pub fn until_idle(self) -> Self {
        Self { until_idle: true, ..self }
    }

    /// Tells this URL of each query that fails and has no webhook of its own.
    pub fn webhook(self, url: impl Into<String>) -> Self {
        Self { webhook: Some(url.into()), ..self }
    }

    /// Runs the named queries of an engine's catalog, as they come and go, until it is dropped. Processes
    /// that do so on one catalog share each query's partitions.
    pub async fn serve(&self, engine: &Engine) {
        query::supervise(self, &Home::of(engine)).await;
    }

    /// Waits until a query has started in the foreground.
    pub async fn started(&self) {
        let _ = self.foreground.has_started.subscribe().wait_for(|has_started| *has_started).await;
    }

    /// Has the queries in the foreground commit what they have read and end, and waits for that.
    pub async fn finish(&self) {
        self.foreground.must_finish.send_replace(true);
        self.foreground.must_finish.closed().await;
        self.foreground.must_finish.send_replace(false);
    }
}

#[async_trait]
impl Part for Streams {
    fn parse(&self, reader: &mut Reader) -> Result<Option<Arc<dyn Command>>> {
        Ok(statement::parse(reader)?.map(|statement| Arc::new(statement.on(self)) as _))
    }

    fn system_tables(&self) -> &[&str] {
        &["queries", "rejects", "late", "gaps", "lag", "schemas"]
    }

    async fn system_table(&self, home: &Home, name: &str) -> Result<Output> {
        match name {
            "queries" => query::list(home, true).await,
            "gaps" => query::list_gaps(home).await,
            "lag" => query::list_lags(home).await,
            "schemas" => registry::list(home).await,
            "late" => Aside::Late.empty(),
            _ => Aside::Rejects.empty(),
        }
    }

    fn logs(&self) -> Option<&dyn Logs> {
        Some(self)
    }
}

#[async_trait]
impl Logs for Streams {
    fn check(&self, stream: &Stream) -> Result<()> {
        Settings::of_stream(&stream.options).map(drop)
    }

    async fn open(&self, home: &Home, stream: &Stream) -> Result<Arc<dyn Log>> {
        Ok(Arc::new(Source::open(home, stream).await?))
    }
}

/// It leaves out the webhook, whose URL may be a secret.
impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streams").field("until_idle", &self.until_idle).finish_non_exhaustive()
    }
}
