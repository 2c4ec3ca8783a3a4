//! What runs statements.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::Optimizer;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use parking_lot::Mutex;
use propnet_catalog::Catalog;
use propnet_catalog::postgres::Address;
use propnet_lake::{ColumnCache, Lake, Location, Progress, Storage, Tally};

use crate::connections::Connections;
use crate::dialect::{Parameter, Script, parse_with, substitute};
use crate::error::{Error, Result};
use crate::part::Guest;
use crate::scratch::Scratch;
use crate::source::Surveys;
use crate::stack::{deep, deeply};
use crate::{Options, Output, machine};

/// Runs SQL on a home's tables and on files. Clones share their settings and caches, and any number of
/// engines and processes may work on one home.
///
/// It needs a tokio runtime. Dropping a statement's future cancels it, whole or not at all.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub lake: Lake,
    pub connections: Arc<Connections>,
    pub scratch: Arc<Scratch>,
    pub surveys: Arc<Surveys>,
    pub progress: Arc<Progress>,
    pub user: String,
    pub options: Options,
    /// What it is held to, if it works for someone other than the owner of the home.
    pub guest: Option<Guest>,
    /// What every statement's state starts from.
    pub state: SessionState,
    pub settings: Mutex<BTreeMap<String, String>>,
}

impl Engine {
    /// Opens a home, which is made if it is missing.
    ///
    /// # Errors
    ///
    /// If the folder cannot be made, or its catalog cannot be read.
    pub async fn open(home: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(home, Options::default()).await
    }

    /// As [`open`](Self::open), with options.
    pub async fn open_with(home: impl AsRef<Path>, options: Options) -> Result<Self> {
        let home = home.as_ref();
        let unusable =
            |error| Error::refused(format!("the home {} cannot be used: {error}", home.display()));
        let scratch = Scratch::open(std::path::absolute(home).map_err(unusable)?.join("spill"))
            .map_err(unusable)?;
        let catalog = match &options.catalog {
            Some(url) => Catalog::postgres(Address::parse(url)?).await?,
            None => Catalog::sqlite(std::path::absolute(home)?.join("catalog.db")).await?,
        };
        let connections = Arc::new(Connections::default());
        connections.refresh(&catalog).await?;
        options.cache.iter().try_for_each(ColumnCache::check)?;
        let storage = Storage::with_buckets(connections.clone());
        let storage = options.cache.iter().cloned().fold(storage, Storage::with_cache);
        let lake = match (&options.warehouse, &options.catalog) {
            (Some(warehouse), _) => {
                Lake::new(catalog, storage, Location::parse(&connections.resolve(warehouse))?)
            }
            (None, Some(_)) => Lake::new(catalog, storage, Location::of_path(home.join("tables"))?),
            (None, None) => {
                Lake::new(catalog, storage, Location::of_path(home.join("tables"))?).movable()
            }
        };
        let progress = Arc::<Progress>::default();
        Ok(Self(Arc::new(Shared {
            state: first_state(&options, &scratch, Arc::clone(&progress))?,
            lake,
            connections,
            scratch: scratch.into(),
            surveys: Arc::default(),
            progress,
            user: options.user_or_default(),
            settings: Mutex::new(options.settings()),
            guest: None,
            options,
        })))
    }

    /// Runs statements that are parted by `;`, and gives what the last one gives.
    ///
    /// # Errors
    ///
    /// At the first that fails. Those before it have taken effect, unless one is malformed; then none has.
    pub async fn sql(&self, statements: &str) -> Result<Output> {
        self.sql_with(statements, &[]).await
    }

    /// As [`sql`](Self::sql), with values for `$1`, `$2` and so on.
    pub async fn sql_with(&self, statements: &str, parameters: &[Parameter]) -> Result<Output> {
        deeply(Box::pin(self.run_script(statements, parameters))).await
    }

    async fn run_script(&self, statements: &str, parameters: &[Parameter]) -> Result<Output> {
        let parsed = Script::split(statements).statements.into_iter().map(|statement| {
            let text = substitute(&statement.text, parameters)?;
            let statement = parse_with(&self.0.options.parts, &text)?;
            self.admit(&statement).map(|()| (statement, text))
        });
        let mut output = Output::done(String::new());
        for (statement, text) in parsed.collect::<Result<Vec<_>>>()? {
            while output.try_next().await?.is_some() {}
            output = self.run(&statement, &text).await?;
        }
        Ok(output)
    }

    /// Checks that a statement is well formed, without running it.
    pub fn check(&self, statement: &str) -> Result<()> {
        deep(|| parse_with(&self.0.options.parts, &substitute(statement, &[])?).map(drop))
    }

    /// A lake table as it is now, for a DataFusion session of your own. It reads with this engine's
    /// connections and column cache, and knows nothing of lineage or of sites' policies.
    ///
    /// # Errors
    ///
    /// If there is no such table, or its metadata cannot be read.
    pub async fn provider(&self, table: &str) -> Result<Arc<dyn TableProvider>> {
        self.0.connections.refresh(self.catalog()).await?;
        Ok(self.lake_table(table).await?.provider().await?)
    }

    /// How much its statements have read and written so far.
    pub fn progress(&self) -> Tally {
        self.0.progress.tally()
    }

    pub(crate) fn lake(&self) -> &Lake {
        &self.0.lake
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.0.lake.catalog()
    }

    pub(crate) fn storage(&self) -> &Storage {
        self.0.lake.storage()
    }

    pub(crate) fn warn(&self, warning: &str) {
        match &self.0.options.on_warning {
            Some(listener) => listener(warning),
            None => tracing::warn!("{warning}"),
        }
    }
}

fn first_state(
    options: &Options,
    scratch: &Scratch,
    progress: Arc<Progress>,
) -> Result<SessionState> {
    let limit = options.memory_limit.unwrap_or_else(|| machine::memory() / 2);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(limit)))
        .with_temp_file_path(scratch.path())
        .with_max_temp_directory_size(u64::MAX);
    let mut config =
        SessionConfig::new().with_extension(progress).with_create_default_catalog_and_schema(false);
    let execution = &mut config.options_mut().execution;
    execution.target_partitions = options.threads.unwrap_or(execution.target_partitions);
    crate::memory::fit(execution, limit);
    // With only constants to group by, that rule makes a group of no rows.
    let mut rules = Optimizer::new().rules;
    rules.retain(|rule| rule.name() != "eliminate_group_by_constant");
    Ok(SessionStateBuilder::new()
        .with_optimizer_rules(rules)
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_default_features()
        .build())
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("catalog", self.catalog()).finish_non_exhaustive()
    }
}
