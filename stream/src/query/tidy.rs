//! When a query tidies its tables. It does so beside its commits, and not at all once it has long been idle.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use propnet_sql::part::Home;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::run::is_passing;

/// The longest time between two looks for versions that have expired.
const MOST_PAUSE: Duration = Duration::from_secs(60);

/// It stops when it is dropped.
pub(super) struct Tidier {
    shared: Arc<Shared>,
    task: JoinSet<()>,
}

struct Shared {
    home: Home,
    history: Duration,
    /// The ids of the tables, and when each has last been committed to.
    tables: Mutex<BTreeMap<u64, Instant>>,
    committed: Notify,
}

impl Tidier {
    pub fn start(home: &Home, table: u64, history: Duration) -> Self {
        let tables = Mutex::new([(table, Instant::now())].into());
        let (shared, mut task) = (
            Arc::new(Shared { home: home.clone(), history, tables, committed: Notify::new() }),
            JoinSet::new(),
        );
        task.spawn(Arc::clone(&shared).keep_tidy());
        Self { shared, task }
    }

    pub fn note_commit(&self, tables: Vec<u64>) {
        self.shared.tables.lock().extend(tables.into_iter().map(|table| (table, Instant::now())));
        self.shared.committed.notify_one();
    }

    /// Tidies once more, for a query that is run now and then.
    pub async fn finish(mut self) {
        self.task.shutdown().await;
        self.shared.tidy(true).await;
    }
}

impl Shared {
    async fn keep_tidy(self: Arc<Self>) {
        let (pause, mut expired) = (MOST_PAUSE.min(self.history / 4), Instant::now());
        loop {
            let _ = timeout(pause, self.committed.notified()).await;
            let expires = expired.elapsed() >= pause;
            self.tidy(expires).await;
            if expires {
                expired = Instant::now();
            }
        }
    }

    /// What fails is left for the next time.
    async fn tidy(&self, expires: bool) {
        let tables = self.tables.lock().clone();
        for (table, _) in tables
            .into_iter()
            .filter(|(_, committed)| committed.elapsed() < self.history + 3 * MOST_PAUSE)
        {
            match self.home.tidy(table, expires.then_some(self.history)).await {
                Err(error) if expires && !is_passing(&error) => {
                    self.home.warn(&format!("a table cannot be tidied: {error}"));
                }
                Err(error) => tracing::debug!("a table cannot be tidied now: {error}"),
                Ok(()) => {}
            }
        }
    }
}
