//! Expiring old versions, erasing rows, and removing the files that nothing refers to any more.
//!
//! The folder is listed first, then a commit counts a sweep, and then files of that listing are
//! removed. A writer whose files were listed finds the sweep at its own commit, and starts over.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt, stream};
use propnet_catalog::{Stored, Transaction, Turn};
use roaring::RoaringTreemap;

use crate::contents::CONCURRENT_READS;
use crate::error::Result;
use crate::record::{Commit, TableRecord, micros, table_key};
use crate::{Change, Entry, Location, Table};

/// The folders of a table. It removes nothing from any other.
const FOLDERS: [&str; 4] = ["data", "metadata", "reserve", ATTACHMENTS];
const ATTACHMENTS: &str = "lineage";

/// What must stay.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Retention {
    /// Versions that were current less than this long ago, and files that are younger.
    pub age: Duration,
    /// The rows of the reserve that are still wanted.
    pub reserve: RoaringTreemap,
    /// The names of the [attachments](Table::attachment) that are.
    pub attachments: HashSet<String>,
    /// Whether a file stays as it is while less than a fifth of its rows are deleted.
    pub spares_few_deletes: bool,
    /// Whether only to count what would go.
    pub dry_run: bool,
}

/// What has gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vacuumed {
    /// How many versions.
    pub versions: u64,
    /// How many files.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

impl Table {
    /// Where a file of lineage goes, which is kept beside the data so that it can be guarded apart.
    pub fn attachment(folder: &Location, name: &str) -> Location {
        folder.join(&format!("{ATTACHMENTS}/{name}"))
    }

    /// The folder for what its writers keep from one commit to the next. They sweep it themselves,
    /// and it goes with the table.
    pub fn state_folder(folder: &Location) -> Location {
        folder.join("state")
    }

    /// Expires old versions, and removes their files and those that no version ever had. `also` commits with it.
    ///
    /// Deleted rows are rewritten out of the files that stay. Their old files go with the version that
    /// was current until now. The `turns` end with its commit, before any file is removed.
    pub async fn vacuum(
        &self,
        retention: &Retention,
        also: Transaction,
        turns: Vec<Turn>,
    ) -> Result<Vacuumed> {
        let cutoff = match retention.age {
            Duration::ZERO => u64::MAX,
            age => micros(SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH)),
        };
        let mut listing = self.list().await?;
        listing.retain(|entry| micros(entry.modified) <= cutoff);
        let commits = self.commits().await?;
        let ends = commits.iter().skip(1).map(|next| next.value.micros).chain([u64::MAX]);
        let (mut doomed, mut kept): (Vec<_>, Vec<_>) =
            commits.iter().zip(ends).partition(|(_, end)| *end <= cutoff);
        doomed.retain(|(commit, _)| commit.value.metadata.is_some());
        let is_over = self.is_gone()
            || self.is_dropped()
                && commits.iter().any(|commit| {
                    commit.value.operation == "drop" && commit.value.micros <= cutoff
                });
        if is_over {
            doomed.append(&mut kept);
            listing.extend(self.lake.storage.list(&Self::state_folder(&self.folder)).await?);
        }
        let mut sweep = Sweep {
            listing,
            doomed: doomed.into_iter().map(|(commit, _)| commit.clone()).collect(),
            kept: kept.into_iter().map(|(commit, _)| commit.clone()).collect(),
            change: None,
            is_purge: false,
        };
        let has_spares = self.record.reserve.iter().any(|spare| spare.micros <= cutoff);
        if !is_over {
            let mut change = self.change("vacuum").await?;
            let mut untidy = change.contents.data.clone();
            untidy.retain(|data| {
                let is_few = 5 * data.live_rows() > 4 * data.own.entry.record_count();
                !(data.deletes.is_empty() || retention.spares_few_deletes && is_few)
            });
            let is_current =
                |commit: &Stored<Commit>| commit.value.metadata == self.record.metadata;
            if has_spares || !sweep.doomed.iter().all(is_current) {
                if !retention.dry_run {
                    for data in &untidy {
                        change.rewrite(data, &RoaringTreemap::new()).await?;
                    }
                    change.sift_reserve(cutoff, &retention.reserve, true).await?;
                }
                sweep.change = Some(change);
            } else {
                sweep.kept.append(&mut sweep.doomed);
            }
        }
        let vacuumed = sweep.run(self, is_over, retention, also, turns).await?;
        if is_over && !self.is_gone() && !retention.dry_run {
            self.lake.storage.cache.forget(self.cache_scope()?).await?;
            self.forget_workload().await?;
        }
        Ok(vacuumed)
    }

    /// Erases rows from every file: from the table and its reserve, and by expiring the versions that
    /// have them. What else those versions have, but for the `current` rows, moves to the reserve.
    pub async fn erase(
        &self,
        rows: &RoaringTreemap,
        current: &RoaringTreemap,
        attachments: HashSet<String>,
    ) -> Result<Vacuumed> {
        let retention = Retention { attachments, ..Retention::default() };
        if self.is_gone() {
            return self.vacuum(&retention, Transaction::new(), Vec::new()).await;
        }
        let mut sweep = Sweep {
            listing: self.list().await?,
            doomed: Vec::new(),
            kept: Vec::new(),
            change: None,
            is_purge: !rows.is_empty(),
        };
        let mut purged = self.clone();
        purged.record.purges += u64::from(sweep.is_purge);
        let (storage, mut change) = (&self.lake.storage, purged.change("purge").await?);
        let mut is_changed = change.sift_reserve(u64::MAX, rows, false).await?;
        let (mut affected, mut covered) =
            (HashMap::<String, RoaringTreemap>::new(), rows | current);
        for commit in self.commits().await? {
            let mut is_doomed = false;
            for holder in self.holders_at(commit.value.metadata.clone()).await? {
                if !affected.contains_key(&holder.stored.path) {
                    let positions = holder.find(storage, rows).await?.positions;
                    if !positions.is_empty() {
                        let skipped = holder.find(storage, &covered).await?.positions;
                        change
                            .copy_to_reserve(&holder, &skipped, micros(SystemTime::now()))
                            .await?;
                        holder
                            .stored
                            .each_number(storage, |_, number| _ = covered.insert(number))
                            .await?;
                    }
                    affected.insert(holder.stored.path.clone(), positions);
                }
                is_doomed |= !affected[&holder.stored.path].is_empty();
            }
            is_changed |= is_doomed;
            if is_doomed { &mut sweep.doomed } else { &mut sweep.kept }.push(commit);
        }
        for data in change.contents.data.clone() {
            if let Some(positions) =
                affected.get(data.own.entry.file_path()).filter(|positions| !positions.is_empty())
            {
                change.rewrite(&data, positions).await?;
            }
        }
        sweep.change = is_changed.then_some(change);
        let vacuumed =
            sweep.run(&purged, false, &retention, Transaction::new(), Vec::new()).await?;
        if !rows.is_empty() {
            storage.cache.forget(purged.cache_scope()?).await?;
        }
        Ok(vacuumed)
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for folder in FOLDERS {
            entries.extend(self.lake.storage.list(&self.folder.join(folder)).await?);
        }
        Ok(entries)
    }

    /// Adds the files that this version is made of.
    async fn note_files(&self, files: &mut HashSet<Location>) -> Result<()> {
        let contents = self.contents().await?;
        let list = self.metadata()?.current_snapshot().map(|snapshot| snapshot.manifest_list());
        let spares = self.record.reserve.iter().map(|spare| spare.path.as_str());
        for path in self.pointer.as_deref().into_iter().chain(list).chain(spares) {
            files.insert(self.locate(path)?);
        }
        for (file, manifest) in &contents.manifests {
            if files.insert(self.locate(&file.manifest_path)?) {
                for entry in manifest.entries() {
                    files.insert(self.locate(entry.file_path())?);
                }
            }
        }
        Ok(())
    }

    /// Whether its folder has since become another table's.
    async fn is_succeeded(&self) -> Result<bool> {
        let others = self.lake.catalog.list::<TableRecord>("").await?.into_iter();
        let mut others = others.filter(|other| other.key > table_key(self.id));
        Ok(others.any(|other| self.lake.folder_of(&other.value).below(&self.folder).is_some()))
    }
}

impl Change {
    /// Keeps in the reserve's files up to `cutoff` just these rows, or all but these. Says whether that changes any.
    async fn sift_reserve(
        &mut self,
        cutoff: u64,
        rows: &RoaringTreemap,
        keep: bool,
    ) -> Result<bool> {
        let mut is_changed = false;
        for spare in std::mem::take(&mut self.record.reserve) {
            let holder = self.table.holder_of(&spare)?;
            let found = holder.find(&self.table.lake.storage, rows).await?.positions;
            let skipped = if keep { holder.all_but(&found) } else { found };
            if spare.micros > cutoff || skipped.is_empty() {
                self.record.reserve.push(spare);
            } else {
                is_changed = true;
                self.copy_to_reserve(&holder, &skipped, spare.micros).await?;
            }
        }
        Ok(is_changed)
    }
}

struct Sweep {
    listing: Vec<Entry>,
    doomed: Vec<Stored<Commit>>,
    kept: Vec<Stored<Commit>>,
    /// A new version, if the table's own files or metadata must change.
    change: Option<Change>,
    /// A purge is counted even if no file has its rows any more, since a cache may.
    is_purge: bool,
}

impl Sweep {
    async fn run(
        mut self,
        table: &Table,
        is_over: bool,
        retention: &Retention,
        mut transaction: Transaction,
        turns: Vec<Turn>,
    ) -> Result<Vacuumed> {
        if table.is_gone() && table.is_succeeded().await? {
            self.listing.clear();
        }
        self.doomed.retain(|commit| commit.value.metadata.is_some());
        let attachments =
            retention.attachments.iter().map(|name| Table::attachment(&table.folder, name));
        let mut wanted = HashSet::from_iter(attachments);
        let mut versionless = table.clone();
        versionless.record.reserve.clear();
        for pointer in self.kept.iter().filter_map(|commit| commit.value.metadata.clone()) {
            versionless.pointing_at(pointer).await?.note_files(&mut wanted).await?;
        }
        let has_strays = self.listing.iter().any(|entry| !wanted.contains(&entry.location));
        let commits = !retention.dry_run
            && (has_strays
                || self.is_purge
                || self.change.is_some()
                || !self.doomed.is_empty()
                || !transaction.is_empty());
        let mut after = Some(table.clone());
        if commits {
            transaction.append(self.prepare(table, is_over).await?);
            table.lake.catalog.commit(transaction).await?;
            after = table.lake.table_by_id(table.id).await?;
        }
        drop(turns);
        if let Some(after) = after.filter(|after| !after.is_gone() && !is_over) {
            after.note_files(&mut wanted).await?;
            // Others may have committed since, and what they have replaced is still of a version.
            for commit in
                after.commits().await?.into_iter().filter(|commit| commit.created > table.version)
            {
                if let Some(pointer) = commit.value.metadata {
                    versionless.pointing_at(pointer).await?.note_files(&mut wanted).await?;
                }
            }
        }
        self.listing.retain(|entry| !wanted.contains(&entry.location));
        if !retention.dry_run {
            let storage = &table.lake.storage;
            let each =
                Vec::from_iter(self.listing.iter().map(|entry| storage.delete(&entry.location)));
            stream::iter(each).buffer_unordered(CONCURRENT_READS).try_collect::<()>().await?;
        }
        Ok(Vacuumed {
            versions: self.doomed.len() as u64,
            files: self.listing.len() as u64,
            bytes: self.listing.iter().map(|entry| entry.size).sum(),
        })
    }

    async fn prepare(&mut self, table: &Table, is_over: bool) -> Result<Transaction> {
        let mut transaction = match self.change.take() {
            Some(mut change) => {
                change.only_rewrites = true;
                change.record.sweeps += 1;
                let kept = self.kept.iter().filter(|commit| commit.value.metadata.is_some());
                change.kept_snapshots =
                    Some(kept.filter_map(|commit| commit.value.snapshot).collect());
                change.prepare().await?
            }
            None => {
                let mut record =
                    TableRecord { sweeps: table.record.sweeps + 1, ..table.record.clone() };
                if is_over {
                    (record.metadata, record.reserve) = (None, Vec::new());
                }
                table.put_record(&record)
            }
        };
        // The first of a row of expired versions speaks for them all.
        let mut follows_expired = false;
        let doomed = HashSet::<&str>::from_iter(self.doomed.iter().map(|commit| &*commit.key));
        for commit in table.commits().await? {
            let is_doomed = doomed.contains(&*commit.key);
            let is_expired = is_doomed || commit.value.metadata.is_none();
            if is_expired && follows_expired && commit.value.operation != "drop" {
                transaction.delete::<Commit>(&commit.key);
            } else if is_doomed {
                transaction.put(&commit.key, &Commit { metadata: None, ..commit.value });
            }
            follows_expired = is_expired;
        }
        Ok(transaction)
    }
}
