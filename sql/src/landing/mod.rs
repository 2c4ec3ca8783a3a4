//! A query that is run again and again, on the records that a stream has brought since the last time.
//!
//! Each time is an `INSERT` with a step of its own, so lineage and corrections need nothing new. What
//! is added here is keeping the lookups in memory, keeping the records of open windows and the latest
//! events of a change log, committing beside other writers, and keeping a table in check that gets a
//! commit every second.

mod close;
mod commit;
mod fold;
mod inlet;
mod keeper;
mod kept;
mod lookups;
mod open;
mod prepare;
mod rebuild;
mod run;
mod segment;
mod shape;
mod tags;
mod target;
mod tidy;
mod times;
mod upsert;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use parking_lot::Mutex;
use propnet_lake::Table;
use propnet_provenance::bulk::Records;

pub use self::close::Tide;
pub use self::commit::Yield;
use self::inlet::Inlet;
pub use self::inlet::Intake;
pub use self::keeper::Keeper;
pub(crate) use self::lookups::Watched;
pub use self::open::Open;
pub use self::prepare::{Order, Shape};
pub use self::run::{Feed, Fired, Outlet};
pub(crate) use self::segment::erase_from_state;
pub(crate) use self::target::{SENT, is_receipts};
pub(crate) use self::times::Times;
use self::upsert::Memory;
use crate::deliver::Delivered;
use crate::dialect::Statement;
use crate::lineage::{Recipe, Rulings, Step};
use crate::session::Session;
use crate::source::Edition;

/// A landing query, planned on its lookups and the retractions as they were at one time.
pub struct Landing {
    session: Session,
    /// The id of its query.
    query: String,
    statement: Statement,
    recipe: Recipe,
    /// It has one stream, unless it has windows.
    inlets: Vec<Inlet>,
    /// What its other names stand for, each with the columns that it reads.
    lookups: Vec<(TableReference, Arc<dyn TableProvider>, Vec<String>)>,
    delivered: Delivered,
    watched: Vec<Watched>,
    editions: Vec<Edition>,
    rulings: Rulings,
    /// The records that the standing ones among them have taken back since.
    ruled: Mutex<Records>,
    table: Mutex<Table>,
    /// What all its steps have in common.
    step: Step,
    is_traced: bool,
    /// For a change log: whether each of its rows gives the query's by itself, and what is known of both.
    is_per_key: bool,
    memory: Mutex<Option<Memory>>,
}

impl Landing {
    /// What it reads of the stream at a position, which has the columns that it has been planned on.
    pub fn intake(&self, stream: usize) -> &Intake {
        &self.inlets[stream].intake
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
