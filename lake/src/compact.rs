//! Packing the small files of a table that is written to all the time into blocks.
//!
//! Files are merged with others of about their size, so a row is rewritten a few times in its life.
//! The work is done beside the writers, and only its result has to be put in place between two of them.
//! Deleted rows are merged too, so that each row's new position is known and the deletes can follow.

use std::collections::HashMap;

use iceberg::spec::{DataFile, Schema, Struct};
use roaring::RoaringTreemap;

use crate::contents::Data;
use crate::error::Result;
use crate::file::Stored;
use crate::record::Spare;
use crate::writer::FILE_BYTES;
use crate::{Change, Table};

/// This many files of a size make one of the next.
const FAN_IN: u64 = 8;
/// Files from this size up are read well enough as they are, so more of them are waited for.
const AMPLE_BYTES: u64 = 256 << 10;
const AMPLE_FAN_IN: u64 = 32;
/// Files below this are all of one size, whatever rows they have.
const TINY_BYTES: u64 = 32 << 10;

/// Merged files that are no part of a table until they are [applied](Self::apply).
pub struct Compaction {
    table: Table,
    data: Vec<(Vec<Data>, DataFile)>,
    spares: Vec<(Vec<Spare>, DataFile)>,
}

impl Table {
    /// Merges small files, of the table and of its reserve, if there are enough of them.
    pub async fn compact(&self) -> Result<Option<Compaction>> {
        let columns = self.metadata()?.current_schema();
        let (mut data, mut spares) = (Vec::new(), Vec::new());
        let mut partitions = HashMap::<_, Vec<_>>::new();
        for file in self.contents().await?.data {
            let partition = (file.own.spec, file.own.file().partition().clone());
            partitions.entry(partition).or_default().push((file.own.stored(), file));
        }
        for ((spec, partition), files) in partitions {
            for (stored, files) in self.groups(files).await? {
                let merged = self.packer("data").await?.concatenate(&stored).await?;
                data.push((files, merged.data_file(columns, spec, &partition)?));
            }
        }
        let reserve = self.record.reserve.iter();
        let reserve = reserve.map(|spare| Ok((self.holder_of(spare)?.stored, spare.clone())));
        for (stored, files) in self.groups(reserve.collect::<Result<_>>()?).await? {
            let merged = self.packer("reserve").await?.concatenate(&stored).await?;
            spares
                .push((files, merged.data_file(&Schema::builder().build()?, 0, &Struct::empty())?));
        }
        let is_idle = data.is_empty() && spares.is_empty();
        Ok((!is_idle).then(|| Compaction { table: self.clone(), data, spares }))
    }

    /// The files to merge, in groups that have the same columns and about the same size.
    async fn groups<T>(&self, files: Vec<(Stored, T)>) -> Result<Vec<(Vec<Stored>, Vec<T>)>> {
        let mut sizes = HashMap::<_, Vec<_>>::new();
        for (stored, file) in files {
            if stored.size < FILE_BYTES as u64 / FAN_IN {
                let size = (stored.size / TINY_BYTES).checked_ilog(FAN_IN);
                sizes.entry(size).or_default().push((stored, file));
            }
        }
        let mut groups = Vec::new();
        for files in sizes.into_values() {
            let are_ample = files[0].0.size >= AMPLE_BYTES;
            if (files.len() as u64) < if are_ample { AMPLE_FAN_IN } else { FAN_IN } {
                continue;
            }
            let mut alike = HashMap::<_, (Vec<Stored>, Vec<T>)>::new();
            for (stored, file) in files {
                let footer = stored.footer(&self.lake.storage).await?;
                let group = alike
                    .entry((footer.columns.schema.clone(), footer.columns.last_field))
                    .or_default();
                if group.0.iter().map(|own| own.size).sum::<u64>() < FILE_BYTES as u64 {
                    group.0.push(stored);
                    group.1.push(file);
                }
            }
            for (mut stored, mut files) in alike.into_values().filter(|own| own.0.len() > 1) {
                // Each has one row group as a rule, and 2^n of those need no decoding.
                let count = if are_ample { 1 << stored.len().ilog2() } else { stored.len() };
                stored.truncate(count);
                files.truncate(count);
                groups.push((stored, files));
            }
        }
        Ok(groups)
    }
}

impl Compaction {
    /// The change that puts them in place in a later state of the table. There is none if a file that
    /// they stand for has gone meanwhile.
    pub async fn apply(&self, table: &Table) -> Result<Option<Change>> {
        if !table.accepts_files_for(&self.table) {
            return Ok(None);
        }
        let mut change = table.change("compact").await?;
        change.only_rewrites = true;
        for (files, merged) in &self.data {
            let (mut deleted, mut start) = (RoaringTreemap::new(), 0);
            for file in files {
                let is_same = |now: &&Data| now.own.location == file.own.location;
                let Some(now) = change.contents.data.iter().find(is_same).cloned() else {
                    return Ok(None);
                };
                let own = now.deleted(&table.lake.storage).await?;
                deleted.extend(own.iter().map(|position| start + position));
                start += now.own.entry.record_count();
                change.remove_file(&now);
            }
            if !deleted.is_empty() {
                change.delete_in(merged, files[0].own.spec, &deleted).await?;
            }
            change.added.push(merged.clone());
        }
        for (files, merged) in &self.spares {
            if !files.iter().all(|spare| change.record.reserve.contains(spare)) {
                return Ok(None);
            }
            change.record.reserve.retain(|spare| !files.contains(spare));
            change.add_spare(
                merged,
                files.iter().map(|spare| spare.micros).max().unwrap_or_default(),
            );
        }
        Ok(Some(change))
    }
}

impl std::fmt::Debug for Compaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Compaction").field("table", &self.table.name()).finish_non_exhaustive()
    }
}
