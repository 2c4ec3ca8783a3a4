//! One commit to a table.

use std::collections::HashSet;
use std::time::SystemTime;

use iceberg::spec::{DataContentType, DataFile, MAIN_BRANCH, Operation};
use propnet_catalog::Transaction;
use roaring::RoaringTreemap;
use uuid::Uuid;

use crate::contents::{Contents, Data, Listed, numbers};
use crate::error::{Error, Result};
use crate::manifests::Successor;
use crate::record::{Commit, Name, Spare, TableRecord, commit_key, micros, table_key};
use crate::{Table, Written};

/// How many snapshots a metadata file lists, for other engines. Every version has a file of its own,
/// so this does not limit time travel.
const LISTED_SNAPSHOTS: usize = 20;

/// A change to a table. Nothing of it is seen until the transaction that it [prepares](Self::prepare) commits.
pub struct Change {
    pub(crate) table: Table,
    operation: String,
    pub(crate) contents: Contents,
    pub(crate) record: TableRecord,
    pub(crate) added: Vec<DataFile>,
    pub(crate) removed: HashSet<String>,
    /// Whether the rows stay the same, and only their files change.
    pub(crate) only_rewrites: bool,
    /// If there are any, no other snapshots stay listed but for the current one.
    pub(crate) kept_snapshots: Option<HashSet<i64>>,
}

impl Table {
    /// Starts a change. `operation` is what the new version is listed as.
    pub async fn change(&self, operation: &str) -> Result<Change> {
        Ok(Change {
            table: self.clone(),
            operation: operation.to_owned(),
            contents: self.contents().await?,
            record: self.record.clone(),
            added: Vec::new(),
            removed: HashSet::new(),
            only_rewrites: false,
            kept_snapshots: None,
        })
    }

    /// A transaction that changes nothing, but fails if the table has changed, and fails changes that
    /// were prepared before it.
    pub fn touch(&self) -> Transaction {
        self.put_record(&self.record)
    }

    pub(crate) fn put_record(&self, record: &TableRecord) -> Transaction {
        let (mut transaction, key) = (Transaction::new(), table_key(self.id));
        transaction.expect::<TableRecord>(&key, Some(self.version)).put(&key, record);
        transaction
    }
}

impl Change {
    /// Adds the rows that a [`Table::writer`] has written.
    pub fn add(&mut self, written: &Written) -> Result<()> {
        self.added.extend(written.files(&self.table)?);
        Ok(())
    }

    /// Removes all rows that the table has, and says how many those are.
    pub fn clear(&mut self) -> u64 {
        let entries = self.contents.manifests.iter().flat_map(|(_, manifest)| manifest.entries());
        self.removed.extend(entries.map(|entry| entry.file_path().to_owned()));
        self.contents.data.iter().map(Data::live_rows).sum()
    }

    /// Gives the table another name.
    pub fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.record.name);
    }

    /// Drops the table. Its files stay until they are vacuumed.
    pub fn drop_table(&mut self) {
        self.record.dropped = true;
    }

    /// Writes the new version's metadata. The transaction fails if the table has changed meanwhile, or
    /// if its name is new and is taken.
    pub async fn prepare(mut self) -> Result<Transaction> {
        let (table, before) = (&self.table, self.table.metadata()?);
        let last =
            table.lake.catalog.get::<Commit>(&commit_key(table.id, self.record.commits)).await?;
        let time = micros(SystemTime::now()).max(last.map_or(0, |last| last.value.micros + 1));
        let mut builder = before.as_ref().clone().into_builder(None);
        builder = builder.set_location(table.folder.url().to_owned());
        let mut current = before.current_snapshot_id();
        if !self.added.is_empty() || !self.removed.is_empty() {
            let successor = Successor {
                table,
                contents: &self.contents,
                added: &self.added,
                removed: &self.removed,
            };
            let snapshot = successor
                .write(self.kind(), before.last_updated_ms().max((time / 1000) as i64))
                .await?;
            current = Some(snapshot.snapshot_id());
            builder = builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?;
        }
        let mut past = Vec::from_iter(
            before.snapshots().filter(|snapshot| Some(snapshot.snapshot_id()) != current),
        );
        past.sort_by_key(|snapshot| -snapshot.sequence_number());
        let unlisted =
            past.iter().map(|snapshot| snapshot.snapshot_id()).enumerate().filter(|(age, id)| {
                *age >= LISTED_SNAPSHOTS
                    || self.kept_snapshots.as_ref().is_some_and(|kept| !kept.contains(id))
            });
        let metadata =
            builder.remove_snapshots(&Vec::from_iter(unlisted.map(|(_, id)| id))).build()?.metadata;

        self.record.commits += 1;
        let location = table.folder.join(&format!(
            "metadata/{:05}-{}.metadata.json",
            self.record.commits,
            Uuid::new_v4()
        ));
        table
            .lake
            .storage
            .write(&location, serde_json::to_vec(&metadata).map_err(Error::refused)?)
            .await?;
        self.record.metadata = Some(location.url().to_owned());
        let commit = Commit {
            operation: self.operation.clone(),
            micros: time,
            snapshot: current,
            metadata: self.record.metadata.clone(),
        };
        let mut transaction = table.put_record(&self.record);
        transaction.put(&commit_key(table.id, self.record.commits), &commit);
        self.move_pointer(&mut transaction);
        Ok(transaction)
    }

    fn move_pointer(&self, transaction: &mut Transaction) {
        let (from, to) = (self.table.pointer.as_deref(), self.record.metadata.as_deref());
        let before = from.filter(|_| !self.table.record.dropped).map(|_| self.table.name());
        let after = (!self.record.dropped).then_some(self.record.name.as_str());
        if let Some(name) = before.filter(|_| before == after) {
            transaction.swap(name, from, to);
            return;
        }
        if let Some(name) = before {
            transaction.swap(name, from, None).delete::<Name>(name);
        }
        if let Some(name) = after {
            transaction
                .expect::<Name>(name, None)
                .put(name, &Name(self.table.id))
                .swap(name, None, to);
        }
    }

    fn kind(&self) -> Operation {
        let adds_rows = self.added.iter().any(|file| file.content_type() == DataContentType::Data);
        let only_adds = self.removed.is_empty()
            && self.added.iter().all(|file| file.content_type() == DataContentType::Data);
        match () {
            () if self.only_rewrites => Operation::Replace,
            () if only_adds => Operation::Append,
            () if adds_rows => Operation::Overwrite,
            () => Operation::Delete,
        }
    }

    pub(crate) fn remove_file(&mut self, data: &Data) {
        self.removed.extend(
            data.deletes
                .iter()
                .chain([&data.own])
                .map(|file: &Listed| file.entry.file_path().to_owned()),
        );
    }

    /// Replaces a data file by a copy that lacks its deleted rows, and those at these positions.
    pub(crate) async fn rewrite(&mut self, data: &Data, skipped: &RoaringTreemap) -> Result<()> {
        let storage = &self.table.lake.storage;
        let skipped = data.deleted(storage).await? | skipped;
        if let Some(copy) =
            self.table.packer("data").await?.copy_but(&data.own.stored(), &skipped).await?
        {
            self.added.push(copy.data_file(
                self.table.metadata()?.current_schema(),
                data.own.spec,
                data.own.file().partition(),
            )?);
        }
        self.remove_file(data);
        Ok(())
    }

    pub(crate) fn add_spare(&mut self, file: &DataFile, micros: u64) {
        let (first_row, last_row) = numbers(file).unwrap_or((0, u64::MAX));
        let (path, size, rows) =
            (file.file_path().to_owned(), file.file_size_in_bytes(), file.record_count());
        self.record.reserve.push(Spare { path, size, rows, first_row, last_row, micros });
    }
}

impl std::fmt::Debug for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Change")
            .field("table", &self.record.name)
            .field("operation", &self.operation)
            .finish_non_exhaustive()
    }
}
