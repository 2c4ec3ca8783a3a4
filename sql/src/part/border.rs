//! Tables at sites, whose rows may not go everywhere.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use propnet_catalog::Transaction;
use propnet_lake::Table;

use super::Home;
use crate::Output;
use crate::error::Result;

/// What stands between statements and the tables of sites.
#[async_trait]
pub trait Border: Send + Sync {
    /// The tables of all sites, as `SITE.TABLE`, each with its location.
    async fn names(&self, home: &Home) -> Result<Vec<(String, String)>>;

    /// The table of a site, or of the only one that has it. It has columns, and cannot be scanned.
    async fn table(
        &self,
        home: &Home,
        site: Option<&str>,
        name: &str,
        location: Option<&str>,
    ) -> Result<Option<Arc<dyn TableProvider>>>;

    /// Refuses a statement, unless all that it gives may be where that is delivered. Nothing is run yet.
    async fn clear(&self, home: &Home, passage: &Passage) -> Result<Arc<dyn Clearance>>;

    /// Answers `EXPLAIN` for a query over sites.
    async fn explain(&self, home: &Home, passage: &Passage, analyze: bool) -> Result<Output>;
}

/// A statement's query, with what it reads.
#[derive(Clone, Debug)]
pub struct Passage {
    /// Its plan as it is written.
    pub written: LogicalPlan,
    /// The same, optimized.
    pub plan: LogicalPlan,
    /// What it has been planned with.
    pub state: SessionState,
    /// Where its user says that it is delivered.
    pub location: Option<String>,
    /// The lake tables that it reads, each with whether that is at a past version.
    pub tables: Vec<(Arc<dyn TableProvider>, Table, bool)>,
}

/// Leave for a statement to run.
#[async_trait]
pub trait Clearance: Send + Sync {
    /// Runs the parts of its plan that read sites.
    async fn deliver(&self) -> Result<Vec<Delivery>>;

    /// What passes the restrictions on its rows on to a table. `sources` has the plan's column for each of
    /// the table's, and `clears` says that the earlier rows go.
    async fn bequeath(
        &self,
        table: &Table,
        sources: &[Option<usize>],
        clears: bool,
    ) -> Result<Transaction>;
}

/// The rows that a part of a plan has given.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// That part.
    pub part: LogicalPlan,
    /// They have its columns, under other names.
    pub rows: Arc<dyn TableProvider>,
    /// The tables that they rest on, as `SITE.TABLE`, each with whether there would be no rows without it.
    pub tables: Vec<(String, bool)>,
    /// What of each of those tables has crossed which border under which policy, in words.
    pub crossings: Vec<(String, String)>,
}
