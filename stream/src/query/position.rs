//! How far a query has come in each partition, and what it has lost.

use std::collections::BTreeMap;

use propnet_catalog::{Record, Stored, Transaction, Version};
use propnet_provenance::bulk::Space;
use propnet_sql::Error;
use propnet_sql::part::{Home, Open};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::micros;
use super::record::Query;
use crate::Result;
use crate::source::{Mark, Partition, Source, Stretch};

/// It is kept under the query's id, the position of its stream and the partition's number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    /// The position of its stream among the query's.
    pub stream: usize,
    pub partition: i32,
    /// The partition that has had this number.
    pub space: Space,
    pub next: u64,
    pub mark: Option<Mark>,
    pub counts: Counts,
    /// For windows of time, the latest time that its records have had. For those of rows, how many it has had.
    pub reached: Option<i64>,
    /// When it has last had a record, or else when the query has found it, in microseconds.
    pub heard: i64,
}

impl Record for Position {
    const KIND: &str = "query position";
}

/// What has become of the records that a query has committed. Each is counted once.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub accepted: u64,
    pub filtered: u64,
    pub rejected: u64,
    pub late: u64,
}

/// Records that were gone before a query could read them.
#[derive(Serialize, Deserialize)]
pub(super) struct Gap {
    pub query: String,
    pub source: String,
    pub partition: i32,
    pub first: u64,
    /// There is no telling if the partition has been replaced.
    pub last: Option<u64>,
    pub micros: i64,
}

impl Record for Gap {
    const KIND: &str = "query gap";
}

/// Those of one query in one stream, each with the version that wrote it unless it has never been committed.
pub(super) struct Positions {
    id: String,
    pub stream: usize,
    all: BTreeMap<i32, (Position, Option<Version>)>,
}

/// Where a query goes on from.
pub(super) struct Checkpoint {
    /// For each of its streams.
    pub positions: Vec<Positions>,
    pub open: Option<Stored<Open>>,
}

impl Checkpoint {
    pub async fn load(home: &Home, query: &Query) -> Result<Self> {
        // The windows come first. Every commit changes them and expects them unchanged, so if one
        // comes between, this query's own is refused.
        let (open, mut positions) = (home.catalog().get(&query.id).await?, Vec::new());
        for stream in 0..query.intakes.len() {
            positions.push(Positions::load(home, &query.id, stream).await?);
        }
        Ok(Self { positions, open })
    }
}

impl Counts {
    /// Those of the query with this id.
    pub async fn of(home: &Home, id: &str) -> Result<Self> {
        let all = home.catalog().list::<Position>(&format!("{id}/")).await?;
        Ok(all.iter().fold(Self::default(), |all, own| all.plus(own.value.counts)))
    }

    pub fn consumed(&self) -> u64 {
        self.accepted + self.filtered + self.rejected + self.late
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            accepted: self.accepted + more.accepted,
            filtered: self.filtered + more.filtered,
            rejected: self.rejected + more.rejected,
            late: self.late + more.late,
        }
    }
}

impl Position {
    pub fn new(stream: usize, partition: &Partition, next: u64, mark: Option<Mark>) -> Self {
        Self {
            stream,
            partition: partition.number,
            space: partition.space,
            next,
            mark,
            counts: Counts::default(),
            reached: None,
            heard: micros(),
        }
    }

    pub fn key(&self, query: &str) -> String {
        format!("{query}/{}/{:06}", self.stream, self.partition)
    }
}

impl Positions {
    async fn load(home: &Home, id: &str, stream: usize) -> Result<Self> {
        let all = home.catalog().list::<Position>(&format!("{id}/{stream}/")).await?.into_iter();
        Ok(Self {
            stream,
            id: id.to_owned(),
            all: all
                .map(|stored| (stored.value.partition, (stored.value, Some(stored.version))))
                .collect(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// That of a partition which has been [entered](Self::enter).
    pub fn of(&self, partition: i32) -> Position {
        self.all[&partition].0
    }

    /// A transaction that moves some, on the condition that nobody else has.
    pub fn moving(&self, moved: &[Position]) -> Transaction {
        let mut transaction = Transaction::new();
        for position in moved {
            let (key, version) = (
                position.key(&self.id),
                self.all.get(&position.partition).and_then(|(_, version)| *version),
            );
            transaction.expect::<Position>(&key, version).put(&key, position);
        }
        transaction
    }

    /// Notes that such a transaction has been committed.
    pub fn note(&mut self, moved: &[Position], version: Version) {
        self.all
            .extend(moved.iter().map(|&position| (position.partition, (position, Some(version)))));
    }

    /// What is left to read of a partition, which is all of it if it is new. Records that have gone
    /// unread stop the query, unless it `skips` them in the name that is given.
    pub async fn enter(
        &mut self,
        home: &Home,
        source: &Source,
        partition: &Partition,
        skips: Option<&str>,
    ) -> Result<Stretch> {
        let there = match source.topic().await? {
            Some(topic) => topic.offsets(partition.number).await?,
            None => 0..u64::MAX,
        };
        let fresh = Position::new(self.stream, partition, there.start, None);
        // From here on, records that expire are a loss.
        if partition.file.is_none() && !self.all.contains_key(&partition.number) {
            self.note(&[fresh], home.catalog().commit(self.moving(&[fresh])).await?);
        }
        let (own, _) = *self.all.entry(partition.number).or_insert((fresh, None));
        let (name, number, next) = (&partition.source, partition.number, own.next);
        let (loss, last) = match () {
            () if own.space != partition.space && partition.file.is_some() => {
                (format!("{name} was replaced or rewritten since it was read"), None)
            }
            () if own.space != partition.space => (
                format!("the topic {name} was replaced by another of that name since it was read"),
                None,
            ),
            () if next < there.start => {
                let lost = format!(
                    "offsets {next}-{} of partition {number} of {name} were lost: the topic has expired them unread",
                    there.start - 1
                );
                (lost, Some(there.start - 1))
            }
            () if next > there.end => {
                return Err(Error::Refused(format!(
                    "partition {number} of {name} was replaced or cut short: it ends at offset {}, and was read up to {next}; DROP QUERY starts it anew",
                    there.end
                )));
            }
            () => {
                return Ok(Stretch {
                    partition: partition.clone(),
                    offsets: next..there.end,
                    mark: own.mark,
                });
            }
        };
        let Some(query) = skips else {
            return Err(Error::Refused(format!(
                "{loss}; to read all that is there now, add OPTIONS (on_loss 'continue') after EMIT INTO …"
            )));
        };
        let reached = own.reached.filter(|_| own.space == fresh.space);
        let moved = [Position { counts: own.counts, reached, ..fresh }];
        let (mut transaction, gap) = (
            self.moving(&moved),
            Gap {
                query: query.to_owned(),
                source: name.clone(),
                partition: number,
                first: next,
                last,
                micros: micros(),
            },
        );
        transaction.put(&Uuid::new_v4().to_string(), &gap);
        self.note(&moved, home.catalog().commit(transaction).await?);
        home.warn(&format!("{loss}; {query} goes on with what is there, and system.gaps has that"));
        Ok(Stretch { partition: partition.clone(), offsets: there, mark: None })
    }
}
