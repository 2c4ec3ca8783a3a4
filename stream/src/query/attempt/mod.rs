//! One attempt at running a query: from its committed positions until something comes between.

mod commit;

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use propnet_sql::Error;
use propnet_sql::part::Landing;
use tokio::time::sleep_until;

use super::backlog::Backlog;
use super::delivery;
use super::flow::{Flow, Landings};
use super::position::Positions;
use super::record::Query;
use super::run::Run;
use crate::Result;
use crate::chunk::Chunk;
use crate::kafka::{Address, Cluster, Sender};
use crate::source::{BACKLOG_BYTES, Partition, Reader, Source, Stretch};

/// How often it looks for new partitions, for files that have grown, and at its own record.
const LOOK_AT_TOPIC: Duration = Duration::from_secs(1);
const LOOK_AT_FILES: Duration = Duration::from_millis(100);
/// An attempt that has lasted this long is past what has held up the ones before.
const CALM: Duration = Duration::from_secs(15);

const CONFLICT: Error = Error::Lake(propnet_lake::Error::Catalog(propnet_catalog::Error::Conflict));

/// Why an attempt has ended, if not by an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// It has caught up, or has been told to finish.
    Finished,
    /// The query has been stopped, dropped, reworded or taken over.
    Superseded,
    /// It has other partitions now.
    Reassigned,
}

pub(super) struct Attempt<'a> {
    run: &'a mut Run,
    source: Source,
    /// The partitions that are for it to read, unless all are.
    share: Option<BTreeSet<i32>>,
    partitions: BTreeMap<i32, Partition>,
    positions: Positions,
    landings: Landings,
    /// The columns that are decoded for the sake of standing retractions.
    ruled_on: Vec<String>,
    flow: Flow,
    reader: Reader,
    /// When the oldest record was read that is not committed, and the size of all of them.
    waiting: Option<(Instant, usize)>,
    /// How long the last commit has taken.
    latency: Duration,
}

impl<'a> Attempt<'a> {
    pub async fn start(
        run: &'a mut Run,
        source: Source,
        share: Option<BTreeSet<i32>>,
    ) -> Result<Self> {
        let (home, query) = (&run.home, &run.query.value);
        let partitions = source.partitions().await?;
        let mut positions = Positions::load(home, &query.id).await?;
        let mut sender = None;
        if let Some(address) = Address::parse(&query.target)? {
            let cluster = Cluster::of(home, &address).await?;
            while delivery::settle(home, query, &cluster, share.as_ref()).await? {
                positions = Positions::load(home, &query.id).await?;
            }
            // No two processes have the same first partition.
            let name = format!("{}-{}", query.id, share.iter().flatten().next().unwrap_or(&0));
            sender = Some(Sender::open(cluster, &name, query.options.get("key").cloned()).await?);
        }
        if partitions.is_empty() && !positions.is_empty() && source.topic().await?.is_some() {
            return Err(source.missing());
        } else if partitions.is_empty() {
            home.warn(&format!("{} yet", source.missing()));
        }
        let rows = Arc::new(Landing::prepare(home, &query.order()).await?);
        let ruled_on = rows.columns_ruled_on()?;
        let projection = source.guarded(
            rows.columns(),
            &ruled_on,
            run.settings.incompatible.unwrap_or_default(),
        );
        let landings = Landings { rows, sender, rejects: None };
        let (flow, mut stretches) = (Flow::new(&landings, Backlog::default())?, Vec::new());
        let partitions = Vec::from_iter(
            partitions
                .into_iter()
                .filter(|own| share.as_ref().is_none_or(|share| share.contains(&own.number))),
        );
        for partition in &partitions {
            stretches.push(run.enter(&mut positions, &flow, &source, partition).await?);
        }
        let reader = source.reader(projection, stretches, !run.until_idle).await?;
        let partitions =
            partitions.into_iter().map(|partition| (partition.number, partition)).collect();
        Ok(Self {
            run,
            source,
            share,
            partitions,
            positions,
            landings,
            ruled_on,
            flow,
            reader,
            waiting: None,
            latency: Duration::ZERO,
        })
    }

    pub async fn run(mut self) -> Result<Ending> {
        let outcome = self.follow().await;
        if let Some(sender) = &self.landings.sender {
            // If this fails, the next sender or the broker ends the transaction.
            let _ = sender.abort().await;
        }
        outcome
    }

    async fn follow(&mut self) -> Result<Ending> {
        self.run.note_start();
        let (began, mut next_look) = (Instant::now(), Instant::now());
        loop {
            let due = self.due();
            let mut ending = tokio::select! {
                biased;
                () = when(due) => None,
                () = when(Some(next_look)) => {
                    let start = Instant::now();
                    if self.run.is_superseded().await? {
                        return Ok(Ending::Superseded);
                    }
                    self.look().await?;
                    if self.waiting.is_none() && began.elapsed() > CALM {
                        self.run.note_calm().await;
                    }
                    // A large folder is listed less often.
                    let pause = if self.source.topic().await?.is_some() { LOOK_AT_TOPIC } else { LOOK_AT_FILES };
                    next_look = Instant::now() + pause.max(10 * start.elapsed()).min(10 * LOOK_AT_TOPIC);
                    continue;
                }
                ending = self.run.interrupted() => Some(Ok(ending)),
                found = self.reader.chunks.recv() => match found {
                    Some(Ok((chunk, since))) => {
                        self.take(chunk, since)?;
                        continue;
                    }
                    Some(Err(error)) => Some(Err(error)),
                    None => Some(Ok(Ending::Finished)),
                },
            };
            while ending.is_none()
                && let Ok(found) = self.reader.chunks.try_recv()
            {
                match found {
                    Ok((chunk, since)) => self.take(chunk, since)?,
                    Err(error) => ending = Some(Err(error)),
                }
            }
            self.commit().await?;
            if let Some(ending) = ending {
                return ending;
            }
        }
    }

    fn take(&mut self, chunk: Chunk, since: Instant) -> Result<()> {
        let (_, bytes) = self.waiting.get_or_insert((since, 0));
        *bytes += chunk.bytes();
        self.flow.tell(Backlog::of(chunk))
    }

    /// When to start a commit, so that it ends within the interval. The source has half its memory
    /// left to read on in meanwhile.
    fn due(&self) -> Option<Instant> {
        let ((since, bytes), interval) = (self.waiting?, self.run.settings.commit_interval);
        let wait = (interval * 3 / 4).saturating_sub(self.latency).max(interval / 4);
        Some(if bytes >= BACKLOG_BYTES / 2 { since } else { since + wait })
    }

    /// Has the reader take up what is new. It is a conflict if a partition is no longer the one that has been read.
    async fn look(&mut self) -> Result<()> {
        let all = self.source.partitions().await?;
        if all.is_empty() && !self.partitions.is_empty() && self.source.topic().await?.is_some() {
            return Err(self.source.missing());
        }
        for partition in all
            .into_iter()
            .filter(|own| self.share.as_ref().is_none_or(|share| share.contains(&own.number)))
        {
            match self.partitions.get(&partition.number) {
                Some(known) if known.space != partition.space => return Err(CONFLICT),
                known if known == Some(&partition) || self.run.until_idle => {}
                _ => {
                    self.reader.add(
                        self.run
                            .enter(&mut self.positions, &self.flow, &self.source, &partition)
                            .await?,
                    );
                    self.partitions.insert(partition.number, partition);
                }
            }
        }
        Ok(())
    }

    fn query(&self) -> &Query {
        &self.run.query.value
    }
}

impl Run {
    async fn enter(
        &self,
        positions: &mut Positions,
        flow: &Flow,
        source: &Source,
        partition: &Partition,
    ) -> Result<Stretch> {
        let skips = self.settings.skips_losses.then_some(&*self.query.key);
        let mut stretch = positions.enter(&self.home, source, partition, skips).await?;
        if !self.until_idle {
            stretch.offsets.end = u64::MAX;
        }
        flow.tell(Backlog::above(&[(partition.space, stretch.offsets.start)].into()))
            .map(|()| stretch)
    }
}

async fn when(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => {}
        Some(time) => sleep_until(time.into()).await,
        None => pending().await,
    }
}
