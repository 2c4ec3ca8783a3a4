//! One of the streams that an attempt reads.

use std::collections::{BTreeMap, BTreeSet};

use propnet_sql::part::Landing;

use super::CONFLICT;
use crate::Result;
use crate::query::backlog::Backlog;
use crate::query::flow::Flow;
use crate::query::position::Positions;
use crate::query::run::Run;
use crate::source::{Pace, Partition, Reader, Source, Stretch};

pub(super) struct Tap {
    /// Its position among the query's streams.
    pub at: usize,
    pub source: Source,
    /// The partitions that are for it to read, unless all are.
    share: Option<BTreeSet<i32>>,
    pub partitions: BTreeMap<i32, Partition>,
    pub positions: Positions,
    /// The columns that are decoded, also for the sake of standing retractions.
    decoded: Vec<String>,
    pub reader: Reader,
}

impl Tap {
    pub async fn open(
        run: &Run,
        source: Source,
        mut positions: Positions,
        share: Option<BTreeSet<i32>>,
        landing: &Landing,
        flow: &Flow,
    ) -> Result<Self> {
        let (at, mut all) = (positions.stream, source.partitions().await?);
        if all.is_empty() && !positions.is_empty() && source.topic().await?.is_some() {
            return Err(source.missing());
        } else if all.is_empty() {
            run.home.warn(&format!("{} yet", source.missing()));
        }
        all.retain(|own| share.as_ref().is_none_or(|share| share.contains(&own.number)));
        let mut stretches = Vec::new();
        for partition in &all {
            stretches.push(run.enter(&mut positions, flow, &source, partition).await?);
        }
        let (columns, ruled_on) = (&landing.intake(at).columns, landing.columns_ruled_on(at)?);
        let projection = source.guarded(columns, &ruled_on, &run.settings[at]);
        let is_abreast =
            landing.intake(at).windows.as_ref().is_some_and(|own| !own.grid.counts_rows());
        let pace = Pace { follows: !run.until_idle, is_abreast };
        Ok(Self {
            reader: source.reader(projection, stretches, pace).await?,
            partitions: all.into_iter().map(|partition| (partition.number, partition)).collect(),
            decoded: [&columns[..], &ruled_on].concat(),
            at,
            source,
            share,
            positions,
        })
    }

    /// Has the reader take up what is new. It is a conflict if a partition is no longer the one that has been read.
    pub async fn look(&mut self, run: &Run, flow: &Flow) -> Result<()> {
        let mut all = self.source.partitions().await?;
        if all.is_empty() && !self.partitions.is_empty() && self.source.topic().await?.is_some() {
            return Err(self.source.missing());
        }
        all.retain(|own| self.share.as_ref().is_none_or(|share| share.contains(&own.number)));
        for partition in all {
            match self.partitions.get(&partition.number) {
                Some(known) if known.space != partition.space => return Err(CONFLICT),
                known if known == Some(&partition) || run.until_idle => {}
                _ => {
                    let entering = run.enter(&mut self.positions, flow, &self.source, &partition);
                    self.reader.add(entering.await?);
                    self.partitions.insert(partition.number, partition);
                }
            }
        }
        Ok(())
    }

    /// Whether its records have all the columns that a landing needs.
    pub fn suits(&self, landing: &Landing) -> Result<bool> {
        let ruled_on = landing.columns_ruled_on(self.at)?;
        Ok(landing
            .intake(self.at)
            .columns
            .iter()
            .chain(&ruled_on)
            .all(|own| self.decoded.contains(own)))
    }

    /// Whether all the records that a partition has now have been committed.
    pub async fn has_caught_up(&self, partition: &Partition) -> Result<bool> {
        let end = match self.source.topic().await? {
            Some(topic) => Some(topic.offsets(partition.number).await?.end),
            None => self.reader.end_of(partition),
        };
        Ok(end.is_some_and(|end| end <= self.positions.of(partition.number).next))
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
        let skips = self.settings[positions.stream].skips_losses.then_some(&*self.query.key);
        let mut stretch = positions.enter(&self.home, source, partition, skips).await?;
        if !self.until_idle {
            stretch.offsets.end = u64::MAX;
        }
        flow.tell(Backlog::above(&[(partition.space, stretch.offsets.start)].into()))
            .map(|()| stretch)
    }
}
