//! A table of PostgreSQL that has the rows of the lake table which is named after it.
//!
//! A query lands in that lake table, which has its lineage and its corrections. The replica follows in
//! transactions of its own, each of which notes there which version it has brought it to. So any process
//! may do that at any time, and no change arrives twice or by halves.

mod json;
mod server;

use std::collections::HashSet;

use futures::TryStreamExt;
use propnet_catalog::Version;
use propnet_lake::{Scan, Table};

use self::server::Replica;
use crate::Engine;
use crate::error::Result;
use crate::source::server_and_table;

/// What the name of such a lake table starts with.
pub(crate) const REPLICA: &str = "postgresql://";

/// Rows are sent in statements of about this size.
const STATEMENT_BYTES: usize = 8 << 20;

pub(crate) fn has_replica(table: &Table) -> bool {
    table.name().starts_with(REPLICA) && !table.is_dropped()
}

impl Engine {
    /// Brings a table's replica to the latest version, if it has one.
    pub(crate) async fn replicate(&self, table: &Table) -> Result<()> {
        if !has_replica(table) {
            return Ok(());
        }
        let (address, name) = server_and_table(self, table.name())?;
        let mut replica = Replica::lock(table.name(), address, name).await?;
        // It is looked at under the lock, so that no replica is ever taken back to an earlier version.
        let Some(table) = self.lake().table_by_id(table.id()).await?.filter(has_replica) else {
            return Ok(());
        };
        let version = replica.prepare(&table).await?;
        if version == Some(table.version()) {
            return Ok(());
        }
        match changes_since(&table, version).await? {
            Some([lost, gained]) => {
                replica.delete_all(&lost, &gained).await?;
                replica.insert_all(&gained).await?;
            }
            None => {
                replica.clear().await?;
                replica.insert_all(&table.scan(0).await?).await?;
            }
        }
        replica.commit(&table).await
    }
}

/// The rows that a table has lost and gained, unless there is no telling any more.
async fn changes_since(table: &Table, version: Option<Version>) -> Result<Option<[Scan; 2]>> {
    let Some(version) = version.filter(|version| *version < table.version()) else {
        return Ok(None);
    };
    let earlier = match table.at(version).await {
        Err(propnet_lake::Error::Refused(_)) => return Ok(None),
        earlier => earlier?,
    };
    let [lost, gained] = table.difference_from(&earlier).await?;
    let (lost, missing) = table.recall(&lost, version, &[], 0).await?;
    let (gained, _) = table.recall(&gained, table.version(), &[], 0).await?;
    Ok(missing.is_empty().then_some([lost, gained]))
}

impl Replica {
    /// A row whose key is among the `gained` stays, to be updated.
    async fn delete_all(&self, lost: &Scan, gained: &Scan) -> Result<()> {
        if lost.stored_rows() == 0 {
            return Ok(());
        }
        let (mut updated, mut batches) = (HashSet::new(), gained.batches());
        while self.has_key()
            && let Some(batch) = batches.try_next().await?
        {
            updated.extend(json::objects(&batch, self.identity())?);
        }
        let (mut batches, mut statement) = (lost.batches(), Statement::default());
        while let Some(batch) = batches.try_next().await? {
            let rows = json::objects(&batch, self.identity())?;
            statement.add(rows.iter().filter(|row| !updated.contains(*row)));
            self.delete(statement.take(STATEMENT_BYTES)).await?;
        }
        self.delete(statement.take(0)).await
    }

    async fn insert_all(&self, rows: &Scan) -> Result<()> {
        let (mut batches, mut statement) = (rows.batches(), Statement::default());
        while let Some(batch) = batches.try_next().await? {
            statement.add(json::objects(&batch, self.columns())?.iter());
            self.insert(statement.take(STATEMENT_BYTES)).await?;
        }
        self.insert(statement.take(0)).await
    }
}

/// The rows for one statement, as the start of an array in JSON.
#[derive(Default)]
struct Statement(String);

impl Statement {
    fn add<'a>(&mut self, objects: impl Iterator<Item = &'a String>) {
        for object in objects {
            self.0.push(if self.0.is_empty() { '[' } else { ',' });
            self.0.push_str(object);
        }
    }

    /// The array, if it has more than so many bytes.
    fn take(&mut self, bytes: usize) -> Option<String> {
        (self.0.len() > bytes).then(|| std::mem::take(&mut self.0) + "]")
    }
}
