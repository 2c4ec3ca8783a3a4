//! What one statement sees: one version of the catalog, one time, and its settings.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::ExprSchemable;
use parking_lot::Mutex;
use propnet_catalog::{Sharing, Turn, Version};
use propnet_lake::Table;

use crate::Engine;
use crate::error::{Error, Result};
use crate::relation::Relation;
use crate::stack::{deep, deeply};

/// How long a writer waits for one that may have stalled, and how often it starts over after losing to others.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);
const ATTEMPTS: u32 = 50;

/// The setting that says where a query over sites is delivered. All others are DataFusion's.
pub(crate) const LOCATION: &str = "location";

#[derive(Clone)]
pub(crate) struct Session {
    pub engine: Engine,
    pub version: Version,
    pub micros: u64,
    pub settings: BTreeMap<String, String>,
    /// What relative paths start from, if not the current folder.
    pub folder: Option<Arc<Path>>,
    /// The statement in lower case, for messages.
    text: Arc<str>,
    /// The warnings that it has given, unless it gives none.
    warned: Option<Arc<Mutex<HashSet<String>>>>,
}

impl Engine {
    pub(crate) async fn session(&self) -> Result<Session> {
        self.0.connections.refresh(self.catalog()).await?;
        let version = self.catalog().version().await?;
        let settings = self.0.settings.lock().clone();
        Ok(Session {
            engine: self.clone(),
            version,
            micros: now(),
            settings,
            folder: None,
            text: "".into(),
            warned: Some(Arc::default()),
        })
    }

    /// Does some work, and again from the start for as long as another writer gets in before its commit.
    pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        mut work: impl FnMut(Session) -> F,
    ) -> Result<T> {
        let warned = Arc::default();
        for attempt in 1..ATTEMPTS {
            let session = Session { warned: Some(Arc::clone(&warned)), ..self.session().await? };
            match deeply(work(session)).await {
                Err(Error::CONFLICT) => {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(
                        ..u64::from(attempt) * 10,
                    )))
                    .await;
                }
                outcome => return outcome,
            }
        }
        Err(Error::CONFLICT)
    }

    /// Waits until no other statement is changing a table.
    pub(crate) async fn turn_at(&self, table: &str) -> Result<Turn> {
        Ok(self.catalog().turn(&format!("table/{table}"), Sharing::Alone, PATIENCE).await?)
    }

    /// Commits share this turn. A correction has it alone, since any commit would make it start over.
    pub(crate) async fn turn_to_commit(&self, sharing: Sharing) -> Result<Turn> {
        Ok(self.catalog().turn("commits", sharing, PATIENCE).await?)
    }

    /// The lake table with this name, as it is now.
    pub(crate) async fn lake_table(&self, name: &str) -> Result<Table> {
        if let Some(table) = self.table_named(name).await? {
            return Ok(table);
        }
        Err(match self.catalog().get::<Relation>(name).await? {
            Some(relation) => Error::refused(format!(
                "{name} is {}, and is only read; CREATE TABLE … AS SELECT makes a lake table of it",
                relation.value.noun()
            )),
            None => Error::refused(format!("there is no table {name}; see SHOW TABLES")),
        })
    }
}

impl Session {
    /// Passes a warning on, unless this statement has given it before.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warned.as_ref().is_some_and(|warned| warned.lock().insert(warning.clone())) {
            self.engine.warn(&warning);
        }
    }

    /// For a statement that has given its warnings when it first ran.
    pub fn quiet(self) -> Self {
        Self { warned: None, ..self }
    }

    pub fn with_text(self, text: &str) -> Self {
        Self { text: text.to_lowercase().into(), ..self }
    }

    /// Whether the statement has a word, and not just as part of a longer one.
    pub fn mentions(&self, word: &str) -> bool {
        let is_part = |one: char| one.is_alphanumeric() || one == '_';
        let mut places = self
            .text
            .match_indices(&word.to_lowercase())
            .map(|(at, found)| (at, at + found.len()))
            .collect::<Vec<_>>()
            .into_iter();
        places.any(|(start, end)| {
            !self.text[..start].ends_with(is_part) && !self.text[end..].starts_with(is_part)
        })
    }

    /// DataFusion's state for it, which knows no tables yet.
    pub fn state(&self) -> Result<SessionState> {
        let mut state = self.engine.0.state.clone();
        for (key, value) in self.settings.iter().filter(|(key, _)| *key != LOCATION) {
            state.config_mut().options_mut().set(key, value)?;
        }
        state.mark_start_execution();
        state.execution_props_mut().query_execution_start_time =
            Some((UNIX_EPOCH + Duration::from_micros(self.micros)).into());
        Ok(state)
    }

    pub fn data_type(&self, sql: &str) -> Result<DataType> {
        let nothing = DFSchema::empty();
        Ok(self
            .engine
            .0
            .state
            .create_logical_expr(&format!("CAST(NULL AS {sql})"), &nothing)?
            .get_type(&nothing)?)
    }
}

/// Whole microseconds, so that `now()` can be stored in a table.
pub(crate) fn now() -> u64 {
    micros(SystemTime::now())
}

pub(crate) fn micros(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// Does blocking work on a thread of its own. A panic in it is an error.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(|| deep(work)).await.map_err(Error::refused)?
}
