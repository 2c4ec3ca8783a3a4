//! A query that is run again and again, on the records that a stream has brought since the last time.
//!
//! Each time is an `INSERT` with a step of its own, so lineage and corrections need nothing new. What
//! is added here is keeping the lookups in memory, committing beside other writers, and keeping a
//! table in check that gets a commit every second.

mod commit;
mod fold;
mod lookups;
mod prepare;
mod run;
mod shape;
mod target;
mod tidy;
mod times;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use parking_lot::Mutex;
use propnet_lake::Table;

pub use self::commit::Yield;
pub(crate) use self::lookups::Watched;
pub use self::prepare::{Order, Shape};
pub use self::run::{Feed, Fired, Outlet};
pub(crate) use self::target::{SENT, is_receipts};
pub(crate) use self::times::Times;
use crate::dialect::Statement;
use crate::lineage::{Recipe, Rulings, Step};
use crate::part::{Log, Stream};
use crate::session::Session;
use crate::source::{Edition, Input};

/// A landing query, planned on its lookups and the retractions as they were at one time.
pub struct Landing {
    session: Session,
    log: Arc<dyn Log>,
    statement: Statement,
    recipe: Recipe,
    /// What its records are called in the statement, and their columns.
    feed: (TableReference, Input),
    /// The stream's columns that it reads.
    columns: Vec<String>,
    /// What its other names stand for, each with the columns that it reads.
    lookups: Vec<(TableReference, Arc<dyn TableProvider>, Vec<String>)>,
    watched: Vec<Watched>,
    editions: Vec<Edition>,
    rulings: Rulings,
    table: Mutex<Table>,
    /// What all its steps have in common.
    step: Step,
    is_traced: bool,
    /// Whether its records have the stream's columns, for conditions to be tried on.
    has_columns: bool,
}

impl Landing {
    /// Its stream, with the columns that it has been planned on.
    pub fn stream(&self) -> &Stream {
        self.log.stream()
    }

    /// Those of them that the query reads.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Its table, as it was last seen.
    pub fn table(&self) -> Table {
        self.table.lock().clone()
    }

    /// Whether that has lineage.
    pub fn is_traced(&self) -> bool {
        self.is_traced
    }
}

impl std::fmt::Debug for Landing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Landing").field(&self.step.table).finish()
    }
}
