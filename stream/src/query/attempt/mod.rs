//! One attempt at running a query: from its committed positions until something comes between.

mod commit;
mod follow;
mod tap;
mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use propnet_catalog::Version;
use propnet_sql::Error;
use propnet_sql::part::{Intake, Landing, Open};
use tokio::time::sleep_until;

use self::tap::Tap;
use super::backlog::Backlog;
use super::delivery;
use super::flow::{Flow, Landings};
use super::position::Checkpoint;
use super::record::Query;
use super::run::Run;
use crate::Result;
use crate::chunk::Chunk;
use crate::kafka::{Address, Cluster, Sender};
use crate::source::{BACKLOG_BYTES, Source};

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
    /// It has other partitions now, or more columns.
    Reassigned,
}

pub(super) struct Attempt<'a> {
    run: &'a mut Run,
    taps: Vec<Tap>,
    landings: Landings,
    flow: Flow,
    /// Its state as it has been committed, and the version that has.
    open: Open,
    opened: Option<Version>,
    began: Instant,
    /// When the oldest record was read that is not committed, and the size of all of them.
    waiting: Option<(Instant, usize)>,
    /// How long the last commit has taken.
    latency: Duration,
    /// When it has last seen that the table of a change log is in line with its lookups and the retractions.
    checked: Option<Instant>,
    /// When the replica of its table has last been up to date.
    replicated: Option<Instant>,
}

impl<'a> Attempt<'a> {
    pub async fn start(
        run: &'a mut Run,
        sources: Vec<Source>,
        share: Option<BTreeSet<i32>>,
    ) -> Result<Self> {
        let (home, query) = (&run.home, &run.query.value);
        let (mut sender, mut checkpoint) = (None, Checkpoint::load(home, query).await?);
        if let Some(address) = Address::parse(&query.target)? {
            let cluster = Cluster::of(home, &address).await?;
            while delivery::settle(home, query, &cluster, share.as_ref()).await? {
                checkpoint = Checkpoint::load(home, query).await?;
            }
            // No two processes have the same first partition.
            let name = format!("{}-{}", query.id, share.iter().flatten().next().unwrap_or(&0));
            sender = Some(Sender::open(cluster, &name, query.options.get("key").cloned()).await?);
        }
        let rows = Arc::new(Landing::prepare(home, &query.order()).await?);
        let landings = Landings { rows, sender, asides: BTreeMap::new() };
        let (flow, mut taps) = (Flow::new(&landings, Backlog::default())?, Vec::new());
        for (source, positions) in sources.into_iter().zip(checkpoint.positions) {
            taps.push(
                Tap::open(run, source, positions, share.clone(), &landings.rows, &flow).await?,
            );
        }
        let (open, opened) = checkpoint.open.map(|stored| (stored.value, stored.version)).unzip();
        Ok(Self {
            run,
            taps,
            landings,
            flow,
            open: open.unwrap_or_default(),
            opened,
            began: Instant::now(),
            waiting: None,
            latency: Duration::ZERO,
            checked: None,
            replicated: None,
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
        let mut next_look = Instant::now();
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
                    // A large folder is listed less often.
                    let pause = self.pause().max(10 * start.elapsed()).min(10 * LOOK_AT_TOPIC);
                    if self.waiting.is_none() {
                        self.close_windows(false).await?;
                        self.keep_in_line().await?;
                        self.keep_replicated().await?;
                        if self.began.elapsed() > CALM {
                            self.run.note_calm().await;
                        }
                    }
                    next_look = Instant::now() + pause;
                    continue;
                }
                ending = self.run.interrupted() => Some(Ok(ending)),
                found = next(&mut self.taps) => match found {
                    Some(Ok((chunk, since))) => {
                        self.take(chunk, since)?;
                        continue;
                    }
                    Some(Err(error)) => Some(Err(error)),
                    None => {
                        self.commit().await?;
                        self.keep_in_line().await?;
                        self.close_windows(true).await?;
                        return self.replicate().await.map(|()| Ending::Finished);
                    }
                },
            };
            while ending.is_none()
                && let Some(found) =
                    self.taps.iter_mut().find_map(|tap| tap.reader.chunks.try_recv().ok())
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
            self.close_windows(false).await?;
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
        let ((since, bytes), interval) = (self.waiting?, self.run.settings[0].commit_interval);
        let wait = (interval * 3 / 4).saturating_sub(self.latency).max(interval / 4);
        Some(if bytes >= BACKLOG_BYTES / 2 { since } else { since + wait })
    }

    async fn look(&mut self) -> Result<()> {
        for tap in &mut self.taps {
            tap.look(self.run, &self.flow).await?;
        }
        Ok(())
    }

    /// The least time between two looks.
    fn pause(&self) -> Duration {
        let is_topic = |intake: &Intake| intake.stream.url.starts_with("kafka://");
        if self.query().intakes.iter().any(is_topic) { LOOK_AT_TOPIC } else { LOOK_AT_FILES }
    }

    fn query(&self) -> &Query {
        &self.run.query.value
    }
}

/// What any of their readers finds next, unless all have ended.
async fn next(taps: &mut [Tap]) -> Option<Result<(Chunk, Instant)>> {
    let each =
        taps.iter_mut().map(|tap| stream::poll_fn(|context| tap.reader.chunks.poll_recv(context)));
    let mut all = stream::select_all(each);
    all.next().await
}

async fn when(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => {}
        Some(time) => sleep_until(time.into()).await,
        None => pending().await,
    }
}
