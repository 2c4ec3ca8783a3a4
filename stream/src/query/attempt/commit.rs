//! Landing what an attempt has read, and committing it.

use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::{Field, Schema};
use propnet_catalog::{Transaction, Turn};
use propnet_provenance::bulk::Records;
use propnet_sql::Error;
use propnet_sql::part::{Landing, Order, Yield};
use uuid::Uuid;

use super::{Attempt, CONFLICT};
use crate::Result;
use crate::chunk::Chunk;
use crate::decode::rejects_schema;
use crate::query::backlog::Backlog;
use crate::query::delivery::Delivery;
use crate::query::flow::Flow;
use crate::query::position::{Counts, Position};
use crate::query::record::Query;
use crate::query::run::is_passing;
use crate::query::show::{rejects_columns, rejects_query};

impl Attempt<'_> {
    /// Commits all that has been read. If a record makes the query fail, it commits those before it,
    /// by trying ever fewer, and names that one.
    pub(super) async fn commit(&mut self) -> Result<()> {
        let (start, mut limit) = (Instant::now(), usize::MAX);
        while self.waiting.is_some() {
            let backlog = self.flow.backlog();
            let cut = backlog.cut(limit);
            let chunks = backlog.before(&cut);
            if chunks.is_empty() {
                break;
            }
            // If the partitions are the same now, they were when these were read.
            self.look().await?;
            let _turns =
                self.refresh(chunks.iter().any(|chunk| chunk.rejects.num_rows() > 0)).await?;
            match self.flow.land(&cut).await {
                Ok(yields) => {
                    self.commit_yields(&chunks, &yields).await?;
                    self.flow.tell(Backlog::above(&cut))?;
                    limit = limit.saturating_mul(2);
                }
                Err(error) if is_passing(&error) => return Err(error),
                Err(error) => {
                    limit =
                        Some(chunks.iter().map(|chunk| chunk.rows.num_rows()).sum::<usize>() / 2)
                            .filter(|&half| half > 0)
                            .ok_or_else(|| self.blame(&chunks, error))?;
                    if let Some(sender) = &self.landings.sender {
                        sender.abort().await?;
                    }
                    self.flow = Flow::new(&self.landings, self.flow.backlog())?;
                }
            }
        }
        (self.waiting, self.latency) = (None, start.elapsed());
        Ok(())
    }

    /// Plans anew what is out of date, and keeps sweeps off the tables until the turns are dropped.
    async fn refresh(&mut self, has_rejects: bool) -> Result<Vec<Turn>> {
        let (home, order) = (self.run.home.clone(), self.query().order());
        let (mut turns, mut is_changed) = (vec![home.hold_off_sweeps(order.table).await?], false);
        if !self.landings.rows.is_current().await? {
            let rows = Landing::prepare(&home, &order).await?;
            let is_decoded = |column: &String| {
                self.landings.rows.columns().contains(column) || self.ruled_on.contains(column)
            };
            if !rows.columns().iter().chain(&rows.columns_ruled_on()?).all(is_decoded) {
                return Err(CONFLICT);
            }
            (self.landings.rows, is_changed) = (Arc::new(rows), true);
        }
        if has_rejects {
            let columns = Schema::new(
                rejects_columns().map(|(name, kind)| Field::new(name, kind, true)).to_vec(),
            );
            let table =
                home.target("system.rejects", &columns.into(), &Default::default()).await?.id();
            turns.push(home.hold_off_sweeps(table).await?);
            if !matches!(&self.landings.rejects, Some(rejects) if rejects.is_current().await?) {
                let order = Order {
                    query: rejects_query(&self.run.query.key),
                    feed: Some(rejects_schema()),
                    table,
                    ..order
                };
                (self.landings.rejects, is_changed) =
                    (Some(Arc::new(Landing::prepare(&home, &order).await?)), true);
            }
        }
        if is_changed {
            self.flow = Flow::new(&self.landings, self.flow.backlog())?;
        }
        Ok(turns)
    }

    async fn commit_yields(&mut self, chunks: &[Chunk], yields: &[Yield]) -> Result<()> {
        let (home, stored) = (&self.run.home, &self.run.query);
        let by_partition = chunks.chunk_by(|one, next| one.extent.space == next.extent.space);
        let before = Vec::from_iter(
            by_partition.clone().map(|own| self.positions.of(own[0].extent.partition)),
        );
        let moved = Vec::from_iter(
            by_partition
                .zip(&before)
                .map(|(own, before)| moved(*before, own, &yields[0].fired.accepted)),
        );
        let mut transaction = self.positions.moving(&moved);
        transaction.expect::<Query>(&stored.key, Some(stored.version));
        let key = format!("{}/{}", stored.value.id, Uuid::new_v4().simple());
        let sending =
            self.landings.sender.as_ref().and_then(|sender| Some((sender, sender.proof()?)));
        if let Some((_, proof)) = sending.clone() {
            let rows = yields.iter().fold(Records::default(), |all, one| &all | one.fired.rows());
            transaction.put(&key, &Delivery { proof, rows, before });
        }
        let version = home.commit_landed(yields, &transaction).await?;
        self.positions.note(&moved, version);
        if let Some((sender, _)) = sending {
            sender.commit().await?;
            let mut settled = Transaction::new();
            settled.delete::<Delivery>(&key);
            home.catalog().commit(settled).await?;
        }
        self.run
            .note_commit(&moved, yields.iter().map(|one| one.landing.table().id()).collect())
            .await;
        Ok(())
    }

    /// An error, with the one row among some chunks that has caused it.
    fn blame(&self, chunks: &[Chunk], error: Error) -> Error {
        let Some((chunk, offset)) =
            chunks.iter().find_map(|chunk| Some((chunk, chunk.offset_of(0)?)))
        else {
            return error;
        };
        let partition = &self.partitions[&chunk.extent.partition];
        let record = self.source.describe(&partition.source, partition.number, offset);
        Error::Refused(format!(
            "{record} cannot be landed: {error}; reword the query or retract that record, and it goes on from there"
        ))
    }
}

/// A position after some chunks of its partition.
fn moved(before: Position, chunks: &[Chunk], accepted: &Records) -> Position {
    let records: u64 = chunks.iter().map(Chunk::records).sum();
    let (accepted, rejected) = (
        accepted.within(before.space).len(),
        chunks.iter().map(|chunk| chunk.rejects.num_rows() as u64).sum(),
    );
    Position {
        next: chunks.last().map_or(before.next, |last| last.extent.offsets.end),
        mark: chunks.iter().rev().find_map(|chunk| chunk.mark).or(before.mark),
        counts: before.counts.plus(Counts {
            accepted,
            rejected,
            filtered: records - accepted - rejected,
            late: 0,
        }),
        ..before
    }
}
