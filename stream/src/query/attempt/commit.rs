//! Landing what an attempt has read, and committing it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use propnet_catalog::{Transaction, Turn};
use propnet_provenance::bulk::Records;
use propnet_sql::Error;
use propnet_sql::part::{Landing, Open, Order, Yield};
use uuid::Uuid;

use super::{Attempt, CONFLICT};
use crate::Result;
use crate::chunk::Chunk;
use crate::query::aside::Aside;
use crate::query::backlog::Backlog;
use crate::query::delivery::Delivery;
use crate::query::flow::Flow;
use crate::query::micros;
use crate::query::position::{Counts, Position};
use crate::query::record::Query;
use crate::query::round::Round;
use crate::query::run::is_passing;

impl Attempt<'_> {
    /// Commits all that has been read.
    pub(super) async fn commit(&mut self) -> Result<()> {
        let start = Instant::now();
        if self.waiting.is_some() {
            // If the partitions are the same now, they were when their records were read.
            self.look().await?;
            for stream in 0..self.taps.len() {
                self.commit_stream(stream).await?;
            }
        }
        (self.waiting, self.latency) = (None, start.elapsed());
        Ok(())
    }

    /// If a record makes the query fail, it commits those before it, by trying ever fewer, and names that one.
    async fn commit_stream(&mut self, stream: usize) -> Result<()> {
        let spaces =
            BTreeSet::from_iter(self.taps[stream].partitions.values().map(|own| own.space));
        let mut limit = usize::MAX;
        loop {
            let backlog = self.flow.backlog();
            let cut = backlog.cut(limit, |space| spaces.contains(&space));
            let chunks = backlog.before(&cut);
            if chunks.is_empty() {
                return Ok(());
            }
            let round = Round { stream, cut, admission: self.admit(stream, &chunks).await? };
            let Err(error) = self.commit_round(&round, &chunks).await? else {
                self.flow.tell(Backlog::above(&round.cut))?;
                limit = limit.saturating_mul(2);
                continue;
            };
            limit = Some(chunks.iter().map(|chunk| chunk.rows.num_rows()).sum::<usize>() / 2)
                .filter(|&half| half > 0)
                .ok_or_else(|| self.blame(&round, &chunks, error))?;
            if let Some(sender) = &self.landings.sender {
                sender.abort().await?;
            }
            self.flow = Flow::new(&self.landings, backlog)?;
        }
    }

    /// The inner error is one that the query itself has met on these records, and would meet again.
    pub(super) async fn commit_round(
        &mut self,
        round: &Round,
        chunks: &[Chunk],
    ) -> Result<Result<()>> {
        let _turns = self.refresh(round.stream, round.asides(chunks)).await?;
        match self.flow.land(round, &self.open).await {
            Ok(yields) => self.commit_yields(round, chunks, &yields).await.map(Ok),
            Err(error) if is_passing(&error) => Err(error),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Plans anew what is out of date, and keeps sweeps off the tables until the turns are dropped.
    async fn refresh(&mut self, stream: usize, asides: Vec<Aside>) -> Result<Vec<Turn>> {
        let (home, order) = (self.run.home.clone(), self.query().order());
        let (mut turns, mut is_changed) = (vec![home.hold_off_sweeps(order.table).await?], false);
        if !self.landings.rows.is_current().await? {
            let rows = Landing::prepare(&home, &order).await?;
            for tap in &self.taps {
                if !tap.suits(&rows)? {
                    return Err(CONFLICT);
                }
            }
            rows.succeed(&self.landings.rows);
            (self.landings.rows, is_changed) = (Arc::new(rows), true);
        }
        for aside in asides {
            let table =
                home.target(aside.table(), &aside.schema(), &Default::default()).await?.id();
            turns.push(home.hold_off_sweeps(table).await?);
            if !matches!(self.landings.asides.get(&(stream, aside)), Some(own) if own.is_current().await?)
            {
                let order = Order {
                    query: aside.query(&self.run.query.key),
                    streams: vec![order.streams[stream].clone()],
                    feed: Some(aside.feed(&self.taps[stream].source)),
                    table,
                    ..order.clone()
                };
                self.landings
                    .asides
                    .insert((stream, aside), Landing::prepare(&home, &order).await?.into());
                is_changed = true;
            }
        }
        if is_changed {
            self.flow = Flow::new(&self.landings, self.flow.backlog())?;
        }
        Ok(turns)
    }

    async fn commit_yields(
        &mut self,
        round: &Round,
        chunks: &[Chunk],
        yields: &[Yield],
    ) -> Result<()> {
        let (home, stored, fired) = (&self.run.home, &self.run.query, &yields[0].fired);
        let (id, positions) = (&stored.value.id, &mut self.taps[round.stream].positions);
        let before = Vec::from_iter(
            Chunk::by_partition(chunks).map(|own| positions.of(own[0].extent.partition)),
        );
        let each = Chunk::by_partition(chunks).zip(&before);
        let moved =
            Vec::from_iter(each.map(|(own, before)| moved(*before, own, round, &fired.accepted)));
        let mut transaction = positions.moving(&moved);
        transaction.expect::<Query>(&stored.key, Some(stored.version));
        if let Some(open) = &fired.open {
            transaction.expect::<Open>(id, self.opened).put(id, open);
        }
        let key = format!("{id}/{}", Uuid::new_v4().simple());
        let sending =
            self.landings.sender.as_ref().and_then(|sender| Some((sender, sender.proof()?)));
        if let Some((_, proof)) = sending.clone() {
            let rows = yields.iter().fold(Records::default(), |all, one| &all | one.fired.rows());
            let open = fired.open.as_ref().map(|_| self.open.clone());
            transaction.put(&key, &Delivery { proof, rows, before, open });
        }
        let version = home.commit_landed(yields, &transaction).await?;
        positions.note(&moved, version);
        if let Some((sender, _)) = sending {
            sender.commit().await?;
            let mut settled = Transaction::new();
            settled.delete::<Delivery>(&key);
            home.catalog().commit(settled).await?;
        }
        if let Some(open) = &fired.open {
            (self.open, self.opened) = (open.clone(), Some(version));
            home.sweep_state(stored.value.table, id, Some(open)).await?;
        }
        self.replicated = None;
        self.keep_replicated().await?;
        self.run
            .note_commit(&moved, yields.iter().map(|one| one.landing.table().id()).collect())
            .await;
        Ok(())
    }

    /// An error, with the one row among some chunks that has caused it, or the windows that have.
    pub(super) fn blame(&self, round: &Round, chunks: &[Chunk], error: Error) -> Error {
        let tap = &self.taps[round.stream];
        let record = chunks.iter().find_map(|chunk| {
            let partition = &tap.partitions[&chunk.extent.partition];
            Some(tap.source.describe(&partition.source, partition.number, chunk.offset_of(0)?))
        });
        let counts_rows =
            self.query().intakes[0].windows.as_ref().map(|own| own.grid.counts_rows());
        let watermark = round
            .admission
            .as_ref()
            .and_then(|own| Timestamp::from_microsecond(own.watermark).ok());
        let (what, which) = match (counts_rows, record, watermark) {
            (None, Some(record), _) => (record, "that record"),
            (Some(true), Some(record), _) => {
                (format!("the window that ends with {record}"), "its record at fault")
            }
            (Some(false), _, Some(time)) => {
                (format!("a window that ends by {time}"), "its record at fault")
            }
            _ => return error,
        };
        Error::Refused(format!(
            "{what} cannot be landed: {error}; reword the query or retract {which}, and it goes on from there"
        ))
    }
}

/// A position after some chunks of its partition.
fn moved(before: Position, chunks: &[Chunk], round: &Round, accepted: &Records) -> Position {
    let (records, admission) =
        (chunks.iter().map(Chunk::records).sum::<u64>(), round.admission.as_ref());
    let accepted = accepted.within(before.space).len();
    let rejected = chunks.iter().map(|chunk| chunk.rejects.num_rows() as u64).sum();
    let late = admission
        .iter()
        .flat_map(|own| own.late_in(before.space))
        .map(|late| late.records.len())
        .sum();
    Position {
        next: chunks.last().map_or(before.next, |last| last.extent.offsets.end),
        mark: chunks.iter().rev().find_map(|chunk| chunk.mark).or(before.mark),
        counts: before.counts.plus(Counts {
            accepted,
            rejected,
            late,
            filtered: records - accepted - rejected - late,
        }),
        reached: admission.and_then(|own| own.reached[&before.space].1),
        heard: if records > 0 { micros() } else { before.heard },
        ..before
    }
}
