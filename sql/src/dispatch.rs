//! Having a cluster run a statement's query.

use arrow::array::RecordBatch;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use propnet_lake::{Location, Storage, Table};
use uuid::Uuid;

use crate::Engine;
use crate::bind::{Binder, Binding, Purpose};
use crate::error::{Error, Result};
use crate::part::{Cluster, Home, Placed};
use crate::query::execute;
use crate::session::Session;
use crate::trace::{Notes, Pen, Replay, carry_across_tasks};
use crate::write::assigns;

/// A statement whose query is for the engine's cluster.
#[derive(Clone)]
pub(crate) struct Dispatch(Session);

impl Engine {
    pub(crate) fn cluster(&self) -> Option<&dyn Cluster> {
        self.0.options.parts.iter().find_map(|part| part.cluster())
    }
}

impl Binder {
    /// There is none if a plan that this has made runs here. It warns if that is against the user's wish.
    pub fn dispatch(&self, plan: &LogicalPlan) -> Option<Dispatch> {
        self.session.engine.cluster()?;
        let is_own = |own: &Binding| matches!(own, Binding::Table { .. } | Binding::View(_));
        let reads_others =
            self.datasets.len() > self.versions.len() || !self.bindings.values().all(is_own);
        let dispatch = Dispatch(self.session.clone());
        let cause = match plan {
            _ if self.purpose == Purpose::Again => return None,
            LogicalPlan::Explain(_) => return None,
            _ if reads_others => "it reads more than lake tables",
            _ if self.versions.is_empty() => return None,
            LogicalPlan::Analyze(_) | LogicalPlan::Copy(_) => "it is a COPY or an EXPLAIN ANALYZE",
            _ if assigns(plan) => "it is an UPDATE or a MERGE that computes values",
            _ if !self.reads.iter().all(|own| Notes::can_tell_apart(own.space)) => {
                "the catalog has had over 15 million tables"
            }
            _ => return Some(dispatch),
        };
        dispatch.warn(cause);
        None
    }
}

impl Dispatch {
    /// Starts a plan. `notes` is the folder for what its tasks note, if it is traced.
    pub async fn execute(
        &self,
        state: &SessionState,
        plan: &LogicalPlan,
        notes: Option<&Location>,
    ) -> Result<SendableRecordBatchStream> {
        let engine = &self.0.engine;
        let Some(cluster) = engine.cluster() else { return execute(state, plan).await };
        match cluster.run(&Home::of(engine), state, plan, notes).await? {
            Placed::There(rows) => Ok(rows),
            Placed::Here(cause) => {
                self.warn(&cause);
                execute(state, plan).await
            }
        }
    }

    /// The same for a write to a table with lineage. The rows come with stamps of the pen's.
    pub async fn trace(
        &self,
        state: &SessionState,
        plan: &LogicalPlan,
        table: &Table,
        pen: &Pen,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (storage, width) = (self.0.engine.storage().clone(), plan.schema().fields().len());
        // What a killed statement leaves here is of no write, so a vacuum removes it.
        let folder =
            Table::attachment(table.location(), &format!("tasks-{}", Uuid::new_v4().simple()));
        let rows = match self.execute(state, &carry_across_tasks(plan, pen)?, Some(&folder)).await {
            Ok(rows) => rows,
            Err(error) => return remove(&storage, &folder).await.or(Ok(())).and(Err(error)),
        };
        let replay = Replay::new(pen.clone(), storage.clone(), folder.clone());
        let adopted = stream::try_unfold((rows, replay), move |(mut rows, replay)| {
            let (storage, folder) = (storage.clone(), folder.clone());
            async move {
                let Some(batch) = rows.try_next().await? else {
                    return remove(&storage, &folder).await.map(|()| None);
                };
                let (replay, batch) = replay.adopt(batch, width).await?;
                Ok::<_, Error>(Some((batch, (rows, replay))))
            }
        });
        Ok(adopted.boxed())
    }

    fn warn(&self, cause: &str) {
        self.0.warn(format!("this statement runs here and not on the cluster, since {cause}"));
    }
}

async fn remove(storage: &Storage, folder: &Location) -> Result<()> {
    for file in storage.list(folder).await? {
        storage.delete(&file.location).await?;
    }
    Ok(())
}
