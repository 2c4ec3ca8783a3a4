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

use self::server::{Replica, Verb};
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
            Some([lost, gained]) if replica.has_key() => replica.update_all(&lost, &gained).await?,
            Some([lost, gained]) => {
                replica.send_all(Verb::Delete, &lost).await?;
                replica.send_all(Verb::Insert, &gained).await?;
            }
            None => replica.refill(&table.scan(0).await?).await?,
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
    /// A row that takes the place of one with its key updates that. Any other is inserted, so that the
    /// server refuses a key which the lake table has twice.
    async fn update_all(&self, lost: &Scan, gained: &Scan) -> Result<()> {
        let (mut freed, mut taken) = (HashSet::new(), HashSet::new());
        let mut batches = lost.batches();
        while let Some(batch) = batches.try_next().await? {
            freed.extend(json::objects(&batch, self.identity())?);
        }
        let mut batches = gained.batches();
        while !freed.is_empty()
            && let Some(batch) = batches.try_next().await?
        {
            taken.extend(
                json::objects(&batch, self.identity())?.iter().filter_map(|key| freed.take(key)),
            );
        }
        let [mut deletes, mut upserts, mut inserts] =
            [Verb::Delete, Verb::Upsert, Verb::Insert].map(|verb| Statement::new(self, verb));
        for key in &freed {
            deletes.add(key).await?;
        }
        deletes.send().await?;
        let mut batches = gained.batches();
        while let Some(batch) = batches.try_next().await? {
            let keys = json::objects(&batch, self.identity())?;
            for (key, row) in keys.iter().zip(json::objects(&batch, self.columns())?) {
                if taken.remove(key) { &mut upserts } else { &mut inserts }.add(&row).await?;
            }
        }
        upserts.send().await?;
        inserts.send().await
    }

    /// With a key, the rows that stay are not deleted first, since other tables may refer to them.
    async fn refill(&self, rows: &Scan) -> Result<()> {
        if !self.has_key() {
            self.clear().await?;
            return self.send_all(Verb::Insert, rows).await;
        }
        self.start_marking().await?;
        self.send_all(Verb::Mark, rows).await?;
        self.delete_unmarked().await?;
        self.send_all(Verb::Upsert, rows).await
    }

    async fn send_all(&self, verb: Verb, rows: &Scan) -> Result<()> {
        let (mut batches, mut statement) = (rows.batches(), Statement::new(self, verb));
        let columns = if matches!(verb, Verb::Delete | Verb::Mark) {
            self.identity()
        } else {
            self.columns()
        };
        while let Some(batch) = batches.try_next().await? {
            for row in json::objects(&batch, columns)? {
                statement.add(&row).await?;
            }
        }
        statement.send().await
    }
}

/// Gathers rows, and sends them once they are many.
struct Statement<'a> {
    replica: &'a Replica,
    verb: Verb,
    /// The start of an array in JSON.
    rows: String,
}

impl<'a> Statement<'a> {
    fn new(replica: &'a Replica, verb: Verb) -> Self {
        Self { replica, verb, rows: String::new() }
    }

    async fn add(&mut self, object: &str) -> Result<()> {
        self.rows.push(if self.rows.is_empty() { '[' } else { ',' });
        self.rows.push_str(object);
        if self.rows.len() < STATEMENT_BYTES { Ok(()) } else { self.send().await }
    }

    async fn send(&mut self) -> Result<()> {
        match std::mem::take(&mut self.rows) {
            rows if rows.is_empty() => Ok(()),
            rows => self.replica.send(self.verb, rows + "]").await,
        }
    }
}
