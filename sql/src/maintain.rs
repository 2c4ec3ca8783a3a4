//! `OPTIMIZE` and `VACUUM`, and taking a table back from another engine.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use futures::TryStreamExt;
use propnet_catalog::{Sharing, Transaction, Turn, Version};
use propnet_lake::{Retention, Table, Vacuumed};
use propnet_provenance::bulk::{Manner, Run, Write};
use roaring::RoaringTreemap;

use crate::error::{Error, Result};
use crate::lineage::{Rulings, Step, Steps};
use crate::output::counted;
use crate::source::space_of;
use crate::{Engine, Output};

const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * 86_400);

impl Engine {
    /// Commits a change to tables, unless a correction is under way; then it waits for that.
    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<Version> {
        let _turn = self.turn_to_commit(Sharing::Shared).await?;
        Ok(self.catalog().commit(transaction).await?)
    }

    /// A lake table whose rows all have numbers. For use within [`persist`](Self::persist).
    pub(crate) async fn table_to_change(&self, name: &str) -> Result<Table> {
        let table = self.lake_table(name).await?;
        if table.is_changed_by_others() { Err(self.adopt(&table).await) } else { Ok(table) }
    }

    /// Rewrites a table that another engine has committed to, whose rows are then original records.
    /// It gives a conflict, so that the caller starts over, or else what went wrong.
    pub(crate) async fn adopt(&self, table: &Table) -> Error {
        let adopting = async {
            let (mut batches, mut writer, mut rows) =
                (table.scan(0).await?.batches(), table.writer()?, RoaringTreemap::new());
            while let Some(batch) = batches.try_next().await? {
                rows.insert_range(writer.append(&batch).await?);
            }
            let mut change = table.change("adopt").await?;
            change.clear();
            change.add(&writer.finish().await?)?;
            let (space, mut run) = (space_of(table.id())?, Run::default());
            run.added = space.records(&rows);
            let mut write = Write::new(space, Manner::Told, Vec::new(), run);
            write.clears = true;
            let mut transaction = change.prepare().await?;
            Step::new(&self.session().await?, table, "adopt", write).put(&mut transaction);
            self.catalog().commit(transaction).await?;
            self.warn(&format!(
                "another engine has changed {}, so its rows' lineage starts anew",
                table.name()
            ));
            Ok(())
        };
        adopting.await.err().unwrap_or(Error::CONFLICT)
    }

    pub(crate) async fn optimize(&self, name: &str) -> Result<String> {
        let _turn = self.turn_at(name).await?;
        self.persist(|_| async { self.optimize_now(&self.table_to_change(name).await?).await })
            .await
    }

    pub(crate) async fn optimize_now(&self, table: &Table) -> Result<String> {
        let optimized = table.optimize().await?;
        let Some(change) = optimized.change else {
            return Ok(format!("{} has nothing to gain", table.name()));
        };
        let version = self.commit(change.prepare().await?).await?;
        Ok(format!(
            "rewrote {} of {}, version {version}",
            counted(optimized.files, "file"),
            table.name()
        ))
    }

    pub(crate) async fn vacuum(
        &self,
        name: Option<&str>,
        age: Option<Duration>,
        dry_run: bool,
    ) -> Result<Output> {
        self.session().await?;
        let ids = match name {
            Some(name) => vec![self.lake_table(name).await?.id()],
            None => self.lake().ids().await?,
        };
        let mut retention = Retention::default();
        (retention.age, retention.dry_run) = (age.unwrap_or(DEFAULT_RETENTION), dry_run);
        let (mut done, mut steps) = (Vec::new(), None);
        for id in ids {
            let Some((name, _)) = self.lake().identify(id).await? else { continue };
            let _turn = self.turn_at(&name).await?;
            let vacuumed = loop {
                match self.vacuum_one(id, retention.clone(), &mut steps, Vec::new()).await {
                    Err(Error::CONFLICT) => steps = None,
                    outcome => break outcome?,
                }
            };
            done.extend((vacuumed != Vacuumed::default()).then_some((name, vacuumed)));
        }
        let each = |count: fn(&Vacuumed) -> u64| {
            Vec::from_iter(done.iter().map(|(_, vacuumed)| count(vacuumed) as i64))
        };
        let [versions, files, bytes] =
            [each(|one| one.versions), each(|one| one.files), each(|one| one.bytes)];
        if !dry_run {
            let [versions, files, bytes] =
                [versions, files, bytes].map(|counts| counts.iter().sum::<i64>() as u64);
            return Ok(Output::done(format!(
                "removed {} and {}, {}",
                counted(versions, "version"),
                counted(files, "file"),
                counted(bytes, "byte")
            )));
        }
        Output::of_columns([
            (
                "table",
                Arc::new(StringArray::from_iter_values(done.iter().map(|(name, _)| name)))
                    as ArrayRef,
            ),
            ("versions", Arc::new(Int64Array::from(versions))),
            ("files", Arc::new(Int64Array::from(files))),
            ("bytes", Arc::new(Int64Array::from(bytes))),
        ])
    }

    pub(crate) async fn vacuum_one(
        &self,
        id: u64,
        mut retention: Retention,
        steps: &mut Option<Steps>,
        turns: Vec<Turn>,
    ) -> Result<Vacuumed> {
        let Some(table) = self.lake().table_by_id(id).await? else {
            return Ok(Vacuumed::default());
        };
        if table.is_changed_by_others() {
            return Err(self.adopt(&table).await);
        }
        // Steps that were read before the table's last change would not name all of its files of edges.
        let steps = match steps {
            Some(steps) if steps.version >= table.version() => steps,
            stale => stale.insert(Steps::all(self).await?),
        };
        let (space, mut also) = (space_of(id)?, Transaction::new());
        if Rulings::load(self).await?.any_restorable() {
            retention.reserve = (&steps.history.restorable(space)
                - &steps.history.stored(space, u64::MAX))
                .rows(space);
        }
        retention.attachments = steps.drop_unneeded(&table, retention.age, &mut also)?;
        Ok(table.vacuum(&retention, also, turns).await?)
    }
}
