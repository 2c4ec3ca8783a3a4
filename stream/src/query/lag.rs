//! How far each query has come, and how far it is behind.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use propnet_catalog::Version;
use propnet_provenance::bulk::Space;
use propnet_sql::Engine;
use propnet_sql::part::Home;
use tokio::task::JoinSet;

use super::position::{Counts, Position};
use super::record::Query;
use crate::Result;
use crate::source::{Partition, Source, Stretch};

/// Takes readings again and again. It keeps its links to brokers, and its counts of what files have.
pub struct Meter {
    home: Home,
    /// By a query's name, and the version that wrote it.
    gauges: HashMap<(String, Version), Slot>,
}

/// A gauge that is slow goes on from one reading to the next, and holds up no other.
enum Slot {
    Idle(Gauge),
    Busy(JoinSet<(Gauge, Option<u64>)>),
}

/// One query at one time.
#[derive(Debug)]
pub struct Reading {
    /// Its name.
    pub query: String,
    /// How many records it has committed.
    pub consumed: u64,
    /// How many more its streams have, unless they are out of reach. In a topic it counts offsets.
    pub lag: Option<u64>,
}

#[derive(Default)]
struct Gauge {
    sources: Vec<Source>,
    files: HashMap<(usize, Space), Unread>,
}

/// What has been counted of a file.
struct Unread {
    /// Where the query was.
    from: u64,
    records: u64,
    /// The file as it was, and what comes after those records.
    rest: Stretch,
}

impl Meter {
    /// One for the queries of an engine's catalog.
    pub fn new(engine: &Engine) -> Self {
        Self::on(Home::of(engine))
    }

    pub(super) fn on(home: Home) -> Self {
        Self { home, gauges: HashMap::new() }
    }

    /// A reading of each query. It waits no longer than `patience` for brokers and files.
    pub async fn read(&mut self, patience: Duration) -> Result<Vec<Reading>> {
        let (home, mut earlier) = (&self.home, std::mem::take(&mut self.gauges));
        let each = home.catalog().list::<Query>("").await?.into_iter().map(|stored| {
            let (key, query) = ((stored.key, stored.version), stored.value);
            let slot = earlier.remove(&key).unwrap_or(Slot::Idle(Gauge::default()));
            async move {
                let positions = home.catalog().list::<Position>(&format!("{}/", query.id)).await?;
                let positions = Vec::from_iter(positions.into_iter().map(|stored| stored.value));
                let counts =
                    positions.iter().fold(Counts::default(), |all, own| all.plus(own.counts));
                let mut task = slot.start(home.clone(), query, positions);
                let (slot, lag) = match tokio::time::timeout(patience, task.join_next()).await {
                    Ok(Some(Ok((gauge, lag)))) => (Slot::Idle(gauge), lag),
                    Ok(_) => (Slot::Idle(Gauge::default()), None),
                    Err(_) => (Slot::Busy(task), None),
                };
                Result::Ok((
                    Reading { query: key.0.clone(), consumed: counts.consumed(), lag },
                    (key, slot),
                ))
            }
        });
        let readings;
        (readings, self.gauges) = join_all(each).await.into_iter().collect::<Result<_>>()?;
        Ok(readings)
    }
}

impl Slot {
    fn start(
        self,
        home: Home,
        query: Query,
        positions: Vec<Position>,
    ) -> JoinSet<(Gauge, Option<u64>)> {
        match self {
            Self::Busy(task) => task,
            Self::Idle(mut gauge) => JoinSet::from_iter([async move {
                let lag = gauge.lag(&home, &query, &positions).await;
                (gauge, lag.ok())
            }]),
        }
    }
}

impl Gauge {
    async fn lag(&mut self, home: &Home, query: &Query, positions: &[Position]) -> Result<u64> {
        for intake in &query.intakes[self.sources.len()..] {
            self.sources.push(Source::open(home, &intake.stream).await?);
        }
        let positions =
            HashMap::<_, _>::from_iter(positions.iter().map(|own| ((own.stream, own.space), own)));
        let mut lag = 0;
        for (stream, source) in self.sources.iter().enumerate() {
            for partition in source.partitions().await? {
                let key = (stream, partition.space);
                let position = positions.get(&key).copied();
                lag += match source.topic().await? {
                    Some(topic) => {
                        let there = topic.offsets(partition.number).await?;
                        there
                            .end
                            .saturating_sub(position.map_or(0, |own| own.next).max(there.start))
                    }
                    None => {
                        let unread =
                            Unread::of(source, partition, position, self.files.remove(&key))
                                .await?;
                        self.files.entry(key).or_insert(unread).records
                    }
                };
            }
        }
        Ok(lag)
    }
}

impl Unread {
    async fn of(
        source: &Source,
        partition: Partition,
        position: Option<&Position>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let (from, mark) = position.map_or((0, None), |own| (own.next, own.mark));
        // Between two positions a file may have blank lines, so this is exact only once the query has caught up.
        let left = |own: &Self| own.records.saturating_sub(from - own.from);
        let (records, rest) = match earlier
            .filter(|own| own.from == from || (own.from..own.rest.offsets.start).contains(&from))
        {
            Some(own) if own.rest.partition == partition => {
                return Ok(Self { from, records: left(&own), ..own });
            }
            Some(own) => (left(&own), Stretch { partition, ..own.rest }),
            None => (0, Stretch { partition, offsets: from..u64::MAX, mark }),
        };
        let (more, rest) = source.count(rest).await?;
        Ok(Self { from, records: records + more, rest })
    }
}
