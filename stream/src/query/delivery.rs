//! Sending to a topic exactly once, though its transaction and the catalog's cannot be one.
//!
//! The catalog commits first, with a note of how to undo that. Then the topic commits, and the note is
//! removed. Whoever finds a note asks the topic, and undoes the catalog's commit unless the topic has its own.

use std::collections::BTreeSet;

use propnet_catalog::{Record, Transaction};
use propnet_provenance::bulk::Records;
use propnet_sql::part::{Home, Open};
use serde::{Deserialize, Serialize};

use super::position::Position;
use super::record::Query;
use crate::Result;
use crate::kafka::{Cluster, Proof};

/// It is kept under the query's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Delivery {
    pub proof: Proof,
    /// The receipts and rejects that have been committed, and the positions and open windows as they were before.
    pub rows: Records,
    pub before: Vec<Position>,
    pub open: Option<Open>,
}

impl Record for Delivery {
    const KIND: &str = "query delivery";
}

/// Settles the deliveries that are in doubt for any of some partitions, or for all. Says whether there were any.
pub(super) async fn settle(
    home: &Home,
    query: &Query,
    cluster: &Cluster,
    share: Option<&BTreeSet<i32>>,
) -> Result<bool> {
    let mut doubtful = home.catalog().list::<Delivery>(&format!("{}/", query.id)).await?;
    doubtful.retain(|stored| {
        share.is_none_or(|share| {
            stored.value.before.iter().any(|own| share.contains(&own.partition))
        })
    });
    for stored in &doubtful {
        let (Delivery { proof, rows, before, open }, mut transaction) =
            (&stored.value, Transaction::new());
        transaction
            .expect::<Delivery>(&stored.key, Some(stored.version))
            .delete::<Delivery>(&stored.key);
        let is_committed = proof.is_committed(cluster).await?;
        if is_committed == Some(true) {
            home.catalog().commit(transaction).await?;
            continue;
        } else if is_committed.is_none() {
            home.warn(&format!("{} has expired the messages that were last sent, so they are sent again in case they never counted", query.target));
        }
        before.iter().for_each(|position| _ = transaction.put(&position.key(&query.id), position));
        open.iter().for_each(|open| _ = transaction.put(&query.id, open));
        home.void_receipts(rows, transaction).await?;
    }
    Ok(!doubtful.is_empty())
}
