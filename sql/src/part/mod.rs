//! The hooks for propnet's other crates, which add statements, streams, sinks, sites and clusters.
//!
//! They are released together with this one. Nothing here is promised to anyone else.

mod border;
mod cluster;
mod guest;
mod home;
mod log;
mod site;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

pub use self::border::{Border, Clearance, Delivery, Passage};
pub use self::cluster::{Cluster, Placed};
pub use self::guest::Guest;
pub use self::home::Home;
pub use self::log::{
    Extent, HIDDEN, Log, Logs, OFFSET, OP, PARTITION, Stream, TIMESTAMP, UNCHANGED,
};
use crate::Output;
pub use crate::connection::{Connection, Kind};
pub use crate::dialect::{ColumnDefinition, Existing, Reader, normal_form, parse_predicate};
use crate::error::Result;
pub use crate::landing::{
    Feed, Fired, Intake, Keeper, Landing, Open, Order, Outlet, Shape, Tide, Yield,
};
pub use crate::lineage::{Derivation, Keeping, Making, RecordSet, Sample};
pub use crate::show::{texts, times, type_name};
pub use crate::source::{POSTGRES_SETTINGS, ROW, Served, is_table_file, quoted, those};
pub use crate::stack::{deep, deeply};
pub use crate::trace::Notes;
pub use crate::window::{Grid, PLACE, Windows};

/// What an engine can be [given](crate::Options::with).
#[async_trait]
pub trait Part: Send + Sync + 'static {
    /// Reads a statement, if it is one of this part's.
    fn parse(&self, reader: &mut Reader) -> Result<Option<Arc<dyn Command>>>;

    /// The names of the tables that it has under `system`.
    fn system_tables(&self) -> &[&str];

    /// The rows of one of those, unless a lake table with its whole name has them.
    async fn system_table(&self, home: &Home, name: &str) -> Result<Output>;

    /// What opens streams, if this part does.
    fn logs(&self) -> Option<&dyn Logs> {
        None
    }

    /// What stands between statements and sites, if this part does.
    fn border(&self) -> Option<&dyn Border> {
        None
    }

    /// What runs queries on other machines, if this part does.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}

/// A statement that a part has read.
#[async_trait]
pub trait Command: Debug + Send + Sync {
    /// Runs it.
    async fn run(&self, home: &Home) -> Result<Output>;

    /// Whether it changes nothing.
    fn only_reads(&self) -> bool;
}
