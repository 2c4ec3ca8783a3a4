//! Keeping a table in check while it is landed in: few files, few versions and few steps.

use std::time::{Duration, SystemTime};

use propnet_catalog::{Sharing, Turn};
use propnet_lake::{Retention, Table};

use super::commit::MOMENT;
use crate::error::Result;
use crate::part::Home;

/// Fewer versions than this are not worth a vacuum, which makes one itself.
const FEW_VERSIONS: usize = 8;

impl Home {
    /// Keeps [`tidy`](Self::tidy) from sweeping a table, which would void the files being written for it.
    pub async fn hold_off_sweeps(&self, table: u64) -> Result<Turn> {
        Ok(self.catalog().turn(&format!("sweep/{table}"), Sharing::Shared, MOMENT).await?)
    }

    /// Merges a table's small files. With a `history`, it also expires the versions that are older than
    /// that, and folds their steps. It does nothing while another process is at it.
    pub async fn tidy(&self, id: u64, history: Option<Duration>) -> Result<()> {
        let engine = &self.0;
        let turn =
            self.catalog().turn(&format!("tidy/{id}"), Sharing::Alone, Duration::ZERO).await?;
        if !turn.is_undisputed() {
            return Ok(());
        }
        let table = engine.table_to_land_in(id).await?;
        if let Some(compaction) = table.compact().await? {
            let mut turns = Vec::new();
            if let Some(change) =
                compaction.apply(&engine.latest_in_turn(&table, &mut turns).await?).await?
            {
                engine.commit(change.prepare().await?).await?;
            }
        }
        let Some(history) = history else { return Ok(()) };
        // What the replica has must not be the version that expires.
        engine.replicate(&table).await?;
        // The files of the steps that are folded now go with the next sweep, when nothing reads them any more.
        self.expire(&table, history).await?;
        engine.replicate(&table).await?;
        engine.fold(&engine.table_to_land_in(id).await?, history).await
    }

    async fn expire(&self, table: &Table, history: Duration) -> Result<()> {
        let versions = table.versions().await?.into_iter().filter(|version| !version.expired);
        let is_old = |time| SystemTime::now().duration_since(time).is_ok_and(|age| age >= history);
        if versions.filter(|version| is_old(version.time)).count() <= FEW_VERSIONS {
            return Ok(());
        }
        let (engine, mut retention) = (&self.0, Retention::default());
        // A dry run reads all that the real one needs, so that the writers do not wait for that.
        (retention.age, retention.spares_few_deletes, retention.dry_run) = (history, true, true);
        engine.vacuum_one(table.id(), retention.clone(), &mut None, Vec::new()).await?;
        let mut turns = vec![
            self.catalog()
                .turn(&format!("sweep/{}", table.id()), Sharing::Alone, 5 * MOMENT)
                .await?,
        ];
        engine.latest_in_turn(table, &mut turns).await?;
        retention.dry_run = false;
        engine.vacuum_one(table.id(), retention, &mut None, turns).await.map(drop)
    }
}
