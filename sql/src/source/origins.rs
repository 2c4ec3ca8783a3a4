//! Which original record each row of an attached table's edition is. The catalog has them, a page at a time.

use propnet_catalog::{Record, Transaction};
use propnet_provenance::bulk::Space;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::Edition;
use crate::Engine;
use crate::attach::Origin;
use crate::error::{Error, Result};

/// How many rows a page has. Stored row numbers depend on it.
pub(super) const PAGE: u64 = 1024;

#[derive(Serialize, Deserialize)]
struct Origins(Vec<Origin>);

impl Record for Origins {
    const KIND: &str = "origins";
}

impl Edition {
    /// The number of each page's first row.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = u64> + use<> {
        (0..self.last_record.div_ceil(PAGE)).map(|page| page * PAGE + 1)
    }
}

impl Engine {
    pub(super) async fn has_origins(&self, edition: &Edition) -> Result<bool> {
        let Some(last) = edition.pages().next_back() else { return Ok(true) };
        Ok(self.catalog().get::<Origins>(&format!("{}/{last}", edition.space)).await?.is_some())
    }

    pub(super) async fn note_origins(
        &self,
        space: Space,
        first: u64,
        page: Vec<Origin>,
    ) -> Result<()> {
        let mut transaction = Transaction::new();
        transaction.put(&format!("{space}/{first}"), &Origins(page));
        Ok(self.catalog().commit(transaction).await.map(drop)?)
    }

    /// The page that starts with a row.
    pub(crate) async fn origins(&self, space: Space, first: u64) -> Result<Vec<Origin>> {
        let page = self.catalog().get::<Origins>(&format!("{space}/{first}")).await?;
        let lost =
            || Error::refused(format!("the catalog has lost the source with the id {space}"));
        Ok(page.ok_or_else(lost)?.value.0)
    }

    pub(crate) async fn origins_of(
        &self,
        space: Space,
        rows: &RoaringTreemap,
    ) -> Result<Vec<Origin>> {
        let (mut found, mut first, mut page) = (Vec::new(), 0, Vec::new());
        for row in rows {
            if row >= first + page.len() as u64 {
                first = (row - 1) / PAGE * PAGE + 1;
                page = self.origins(space, first).await?;
            }
            found.extend(page.get((row - first) as usize).cloned());
        }
        Ok(found)
    }
}
