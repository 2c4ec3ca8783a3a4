//! Which rows two versions of a table differ in, and which its files have beside its own.

use std::collections::{HashMap, HashSet};

use roaring::RoaringTreemap;

use crate::Table;
use crate::contents::{Contents, Data};
use crate::error::Result;

impl Table {
    /// The numbers of the rows that it has lost since an earlier version, and of those that it has gained.
    /// Only the files that the two do not share are read.
    pub async fn difference_from(&self, earlier: &Self) -> Result<[RoaringTreemap; 2]> {
        let (then, now) = (earlier.contents().await?, self.contents().await?);
        let (had, has) =
            (self.rows_beside(&then, &now).await?, self.rows_beside(&now, &then).await?);
        Ok([&had - &has, has - had])
    }

    /// The numbers of the rows that are in its reserve, or deleted from a file that some version has.
    pub async fn hidden_rows(&self) -> Result<RoaringTreemap> {
        let (storage, mut rows, mut deleted) =
            (&self.lake.storage, RoaringTreemap::new(), HashMap::new());
        for spare in &self.record.reserve {
            self.holder_of(spare)?
                .stored
                .each_number(storage, |_, number| _ = rows.insert(number))
                .await?;
        }
        for pointer in self.commits().await?.into_iter().filter_map(|commit| commit.value.metadata)
        {
            let files = self.pointing_at(pointer).await?.contents().await?.data.into_iter();
            // A file's last deletes have all its earlier ones.
            deleted.extend(
                files
                    .filter(|data| !data.deletes.is_empty())
                    .map(|data| (data.own.location.clone(), data)),
            );
        }
        for data in deleted.values() {
            let positions = data.deleted(storage).await?;
            let note = |position, number| {
                if positions.contains(position) {
                    rows.insert(number);
                }
            };
            data.own.stored().each_number(storage, note).await?;
        }
        Ok(rows)
    }

    /// The rows of those of some files that the others lack, or have with other deletes.
    async fn rows_beside(&self, own: &Contents, others: &Contents) -> Result<RoaringTreemap> {
        let shared = HashSet::<_>::from_iter(others.data.iter().map(paths));
        let (storage, mut rows) = (&self.lake.storage, RoaringTreemap::new());
        for data in &own.data {
            if !shared.contains(&paths(data)) {
                let deleted = data.deleted(storage).await?;
                let note = |position, number| {
                    if !deleted.contains(position) {
                        rows.insert(number);
                    }
                };
                data.own.stored().each_number(storage, note).await?;
            }
        }
        Ok(rows)
    }
}

fn paths(data: &Data) -> Vec<&str> {
    [&data.own].into_iter().chain(&data.deletes).map(|file| file.entry.file_path()).collect()
}
