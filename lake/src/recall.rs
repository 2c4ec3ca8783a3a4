//! Finding rows by their numbers, whether they are in the table, in an old version or in its reserve.

use std::collections::HashSet;
use std::time::SystemTime;

use futures::TryStreamExt;
use iceberg::spec::Struct;
use propnet_catalog::Version;
use roaring::RoaringTreemap;

use crate::contents::{Data, Listed, numbers};
use crate::error::{Error, Result};
use crate::file::Stored;
use crate::record::{Spare, micros};
use crate::scan::{Numbering, ScanFile};
use crate::{Change, Scan, Storage, Table, Written};

/// A file with numbered rows.
#[derive(Clone)]
pub(crate) struct Holder {
    pub stored: Stored,
    rows: u64,
    numbers: Option<(u64, u64)>,
}

/// Where a file has some rows.
#[derive(Default)]
pub(crate) struct Found {
    pub positions: RoaringTreemap,
    /// Those of the positions whose row is at an earlier one too. A row that was deleted and brought
    /// back is twice in the file that both its files are [merged](Table::compact) into.
    repeats: RoaringTreemap,
    numbers: RoaringTreemap,
}

impl Holder {
    pub async fn find(&self, storage: &Storage, rows: &RoaringTreemap) -> Result<Found> {
        let mut found = Found::default();
        let (first, last) = self.numbers.unwrap_or((1, u64::MAX));
        if rows.rank(last) > rows.rank(first.saturating_sub(1)) {
            let note = |position, number| {
                if rows.contains(number) {
                    found.positions.insert(position);
                    if !found.numbers.insert(number) {
                        found.repeats.insert(position);
                    }
                }
            };
            self.stored.each_number(storage, note).await?;
        }
        Ok(found)
    }

    pub fn all_but(&self, positions: &RoaringTreemap) -> RoaringTreemap {
        let mut all = RoaringTreemap::new();
        all.insert_range(0..self.rows);
        all - positions
    }
}

impl Listed {
    pub fn holder(&self) -> Holder {
        Holder { stored: self.stored(), rows: self.entry.record_count(), numbers: self.numbers() }
    }
}

impl Data {
    pub async fn deleted(&self, storage: &Storage) -> Result<RoaringTreemap> {
        self.own
            .stored()
            .deleted_by(storage, &Vec::from_iter(self.deletes.iter().map(Listed::stored)))
            .await
    }
}

/// Takes each wanted row once, from the first file that has it.
struct Search<'a> {
    storage: &'a Storage,
    missing: RoaringTreemap,
    seen: HashSet<String>,
    found: Vec<(Holder, RoaringTreemap)>,
}

impl Search<'_> {
    async fn through(&mut self, holders: Vec<Holder>) -> Result<()> {
        for holder in holders {
            if !self.missing.is_empty() && self.seen.insert(holder.stored.path.clone()) {
                let Found { positions, repeats, numbers } =
                    holder.find(self.storage, &self.missing).await?;
                self.missing -= numbers;
                self.found.extend((!positions.is_empty()).then(|| (holder, positions - repeats)));
            }
        }
        Ok(())
    }
}

impl Table {
    /// A scan of the rows with these numbers, as for [`scan`](Self::scan), and the numbers of those that
    /// are nowhere any more. It looks in `staged` first, and then in the version `near`.
    pub async fn recall(
        &self,
        rows: &RoaringTreemap,
        near: Version,
        staged: &[Written],
        base: u64,
    ) -> Result<(Scan, RoaringTreemap)> {
        let Search { found, missing, .. } = self.search(rows, near, staged).await?;
        let files = found.into_iter().map(|(holder, positions)| ScanFile {
            skipped: holder.all_but(&positions),
            ..ScanFile::new(holder.stored, holder.rows, Numbering::Stored { base })
        });
        Ok((self.scan_of(files.collect())?, missing))
    }

    async fn search(
        &self,
        rows: &RoaringTreemap,
        near: Version,
        staged: &[Written],
    ) -> Result<Search<'_>> {
        let mut search = Search {
            storage: &self.lake.storage,
            missing: rows.clone(),
            seen: HashSet::new(),
            found: Vec::new(),
        };
        for written in staged {
            let holders = written.files(self)?.into_iter().map(|file| {
                let stored = Stored::ours(
                    self.locate(file.file_path())?,
                    file.file_path(),
                    file.file_size_in_bytes(),
                );
                Ok(Holder { stored, rows: file.record_count(), numbers: numbers(&file) })
            });
            search.through(holders.collect::<Result<_>>()?).await?;
        }
        if search.missing.is_empty() {
            return Ok(search);
        }
        // A file that was written later may lack a column that has been dropped since.
        let mut commits = self.commits().await?;
        let nearest = commits.partition_point(|commit| commit.created <= near).saturating_sub(1);
        commits.rotate_left(nearest);
        let mut pointers = commits.into_iter().filter_map(|commit| commit.value.metadata);
        search.through(self.holders_at(pointers.next()).await?).await?;
        search
            .through(
                self.record
                    .reserve
                    .iter()
                    .map(|spare| self.holder_of(spare))
                    .collect::<Result<_>>()?,
            )
            .await?;
        for pointer in pointers {
            if !search.missing.is_empty() {
                search.through(self.holders_at(Some(pointer)).await?).await?;
            }
        }
        Ok(search)
    }

    pub(crate) async fn holders_at(&self, pointer: Option<String>) -> Result<Vec<Holder>> {
        let Some(pointer) = pointer else { return Ok(Vec::new()) };
        Ok(self
            .pointing_at(pointer)
            .await?
            .contents()
            .await?
            .data
            .iter()
            .map(|data| data.own.holder())
            .collect())
    }

    pub(crate) fn holder_of(&self, spare: &Spare) -> Result<Holder> {
        let stored = Stored::ours(self.locate(&spare.path)?, &spare.path, spare.size);
        Ok(Holder { stored, rows: spare.rows, numbers: Some((spare.first_row, spare.last_row)) })
    }
}

impl Change {
    /// Copies rows to the table's reserve, from wherever [`Table::recall`] finds them. Queries do not see
    /// them there, but they outlast the versions that have them.
    pub async fn reserve(&mut self, rows: &RoaringTreemap, staged: &[Written]) -> Result<()> {
        let table = self.table.clone();
        let mut wanted = rows.clone();
        for spare in &self.record.reserve {
            wanted -= table.holder_of(spare)?.find(&table.lake.storage, &wanted).await?.numbers;
        }
        for (holder, positions) in table.search(&wanted, table.version, staged).await?.found {
            self.copy_to_reserve(&holder, &holder.all_but(&positions), micros(SystemTime::now()))
                .await?;
        }
        Ok(())
    }

    /// Adds rows to the table, with the numbers that they have, from wherever [`Table::recall`] finds
    /// them. Gives the numbers of those that are nowhere any more.
    pub async fn bring_back(
        &mut self,
        rows: &RoaringTreemap,
        staged: &[Written],
    ) -> Result<RoaringTreemap> {
        let (scan, missing) = self.table.recall(rows, self.table.version, staged, 0).await?;
        self.copy(&scan).await?;
        Ok(missing)
    }

    pub(crate) async fn copy(&mut self, scan: &Scan) -> Result<()> {
        let (mut batches, mut writer) = (scan.numbered("").batches(), self.table.writer()?);
        while let Some(batch) = batches.try_next().await? {
            writer.copy(&batch).await?;
        }
        self.add(&writer.finish().await?)
    }

    pub(crate) async fn copy_to_reserve(
        &mut self,
        holder: &Holder,
        skipped: &RoaringTreemap,
        micros: u64,
    ) -> Result<()> {
        if let Some(copy) =
            self.table.packer("reserve").await?.copy_but(&holder.stored, skipped).await?
        {
            let no_columns = iceberg::spec::Schema::builder().build().map_err(Error::from)?;
            self.add_spare(&copy.data_file(&no_columns, 0, &Struct::empty())?, micros);
        }
        Ok(())
    }
}
