//! Taking rows out of a table: by files of position deletes, or by writing their files again.

use iceberg::spec::DataFile;
use roaring::RoaringTreemap;

use crate::Change;
use crate::contents::Data;
use crate::error::Result;
use crate::file::write_deletes;
use crate::scan::{Numbering, ScanFile};

/// A file below this is written again about as quickly as its deletes are.
const SMALL_BYTES: u64 = 256 << 10;

impl Change {
    /// Removes the rows with these numbers.
    pub async fn remove(&mut self, rows: &RoaringTreemap) -> Result<()> {
        self.remove_from(rows, |_, _| false).await.map(drop)
    }

    /// The same for a table that loses rows all the time. What is left of the files that are small or half
    /// deleted is merged. It says how many of the rows the table has had.
    pub async fn remove_and_merge(&mut self, rows: &RoaringTreemap) -> Result<u64> {
        let is_merged = |file: &DataFile, deleted: u64| {
            file.file_size_in_bytes() < SMALL_BYTES || 2 * deleted >= file.record_count()
        };
        self.remove_from(rows, is_merged).await
    }

    async fn remove_from(
        &mut self,
        rows: &RoaringTreemap,
        is_merged: impl Fn(&DataFile, u64) -> bool,
    ) -> Result<u64> {
        let (storage, mut count, mut rests) = (self.table.lake.storage.clone(), 0, Vec::new());
        for data in self.contents.data.clone() {
            let (Data { own, deletes }, total) = (&data, data.own.entry.record_count());
            let positions = own.holder().find(&storage, rows).await?.positions;
            if positions.is_empty() {
                continue;
            }
            let before = data.deleted(&storage).await?;
            let deleted = positions | &before;
            count += deleted.len() - before.len();
            if deleted.len() == total {
                self.remove_file(&data);
            } else if is_merged(own.file(), deleted.len()) {
                self.remove_file(&data);
                let whole = ScanFile::new(own.stored(), total, Numbering::Stored { base: 0 });
                rests.push(ScanFile { skipped: deleted, ..whole });
            } else if deleted.len() > before.len() {
                self.removed.extend(deletes.iter().map(|file| file.entry.file_path().to_owned()));
                self.delete_in(own.file(), own.spec, &deleted).await?;
            }
        }
        if !rests.is_empty() {
            self.copy(&self.table.scan_of(rests)?).await?;
        }
        Ok(count)
    }

    /// Gives a data file, which has this partition spec, its one file of deletes.
    pub(crate) async fn delete_in(
        &mut self,
        data: &DataFile,
        spec: i32,
        positions: &RoaringTreemap,
    ) -> Result<()> {
        let (storage, folder) = (&self.table.lake.storage, self.table.folder.join("data"));
        self.added.push(write_deletes((data, spec), storage, &folder, positions).await?);
        Ok(())
    }
}
