//! What runs queries on other machines.

use async_trait::async_trait;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use propnet_lake::Location;

use super::Home;
use crate::error::Result;

/// A cluster.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Runs an optimized plan on lake tables. If it is traced, each task is to store its [`Notes`](super::Notes) in a folder.
    async fn run(
        &self,
        home: &Home,
        state: &SessionState,
        plan: &LogicalPlan,
        notes: Option<&Location>,
    ) -> Result<Placed>;
}

/// Where a plan runs.
pub enum Placed {
    /// On the cluster, which gives these rows.
    There(SendableRecordBatchStream),
    /// In this process, for a reason.
    Here(String),
}

impl Home {
    /// Takes notice of connections that have been made or changed since its last statement.
    pub async fn refresh_connections(&self) -> Result<()> {
        self.0.0.connections.refresh(self.catalog()).await
    }
}
