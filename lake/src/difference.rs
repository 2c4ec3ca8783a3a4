//! Which rows two versions of a table differ in. Only the files that they do not share are read.

use std::collections::HashSet;

use roaring::RoaringTreemap;

use crate::Table;
use crate::contents::{Contents, Data};
use crate::error::Result;

impl Table {
    /// The numbers of the rows that it has lost since an earlier version, and of those that it has gained.
    pub async fn difference_from(&self, earlier: &Self) -> Result<[RoaringTreemap; 2]> {
        let (then, now) = (earlier.contents().await?, self.contents().await?);
        let (had, has) =
            (self.rows_beside(&then, &now).await?, self.rows_beside(&now, &then).await?);
        Ok([&had - &has, has - had])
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
