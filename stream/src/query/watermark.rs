//! How far a query has come in its records' time, and which records are too late for their windows.
//!
//! A partition's watermark is the latest time that it has had, less the lateness that is allowed. The
//! query's is the lowest among the partitions that are not idle, or the highest if all are. A window
//! closes once that reaches its end.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use propnet_provenance::bulk::{Records, Space};
use propnet_sql::part::{ROW, Windows};
use serde::{Deserialize, Serialize};

use super::late::{Late, Reason};
use super::micros;
use crate::Result;
use crate::chunk::Chunk;
use crate::settings::Settings;
use crate::source::Partition;

/// Those of all of a query's partitions. `i64::MIN` stands for none yet.
#[derive(Clone, Debug)]
pub(super) struct Watermarks {
    /// The windows that end by this time have closed.
    closed: i64,
    active: BTreeMap<Space, i64>,
    /// The highest among the idle partitions.
    idle: i64,
    /// Whether a stream is waited for that has no partitions yet.
    is_held: bool,
}

/// What the records of one stream are judged by.
pub(super) struct Terms<'a> {
    pub windows: &'a Windows,
    pub settings: &'a Settings,
    /// These move no watermark, so that a query can start anew without a time that was wrong.
    pub retracted: Records,
}

/// What is to become of the records in one round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Admission {
    pub watermark: i64,
    pub late: Vec<Late>,
    /// What each partition has [reached](super::position::Position::reached), before and after them.
    pub reached: BTreeMap<Space, (Option<i64>, Option<i64>)>,
}

impl Watermarks {
    pub fn above(closed: i64) -> Self {
        Self { closed, active: BTreeMap::new(), idle: i64::MIN, is_held: false }
    }

    /// The watermark of a partition whose latest record has this time.
    pub fn behind(reached: Option<i64>, lateness: Duration) -> i64 {
        reached.map_or(i64::MIN, |time| time.saturating_sub(micros_in(lateness)))
    }

    pub fn add(&mut self, space: Space, watermark: i64, is_idle: bool) {
        match is_idle {
            true => self.idle = self.idle.max(watermark),
            false => _ = self.active.insert(space, watermark),
        }
    }

    pub fn hold(&mut self) {
        self.is_held = true;
    }

    /// The query's own.
    pub fn now(&self) -> i64 {
        let lowest = self.active.values().copied().min().unwrap_or(self.idle);
        if self.is_held { self.closed } else { self.closed.max(lowest) }
    }

    /// Goes through the next records of a partition, as if the query's watermark moved with each. So with
    /// one partition, it makes no difference where a commit ends.
    pub fn admit(
        &mut self,
        partition: &Partition,
        before: Option<i64>,
        chunks: &[Chunk],
        Terms { windows, settings, retracted }: &Terms,
        admission: &mut Admission,
    ) -> Result<()> {
        let (space, mut reached) = (partition.space, before);
        if windows.grid.counts_rows() {
            let rows: usize = chunks.iter().map(|chunk| chunk.rows.num_rows()).sum();
            admission.reached.insert(space, (before, Some(before.unwrap_or(0) + rows as i64)));
            return Ok(());
        }
        self.active.insert(space, i64::MAX);
        let (others, horizon) =
            (self.now(), micros().saturating_add(micros_in(settings.max_ahead)));
        let mut late = BTreeMap::<Reason, Records>::new();
        for Chunk { rows, .. } in chunks {
            let stamps = rows[ROW].as_primitive::<UInt64Type>().values();
            for (time, &stamp) in windows.places(rows, 0)?.iter().zip(stamps) {
                let watermark =
                    self.closed.max(others.min(Self::behind(reached, settings.lateness)));
                let reason = match time {
                    None => Reason::Untimed,
                    Some(time) if time > horizon => Reason::Ahead,
                    Some(time) if time < watermark && windows.grid.first_end(time) <= watermark => {
                        Reason::Closed
                    }
                    Some(_) => {
                        if time > reached && !retracted.contains(stamp) {
                            reached = time;
                        }
                        continue;
                    }
                };
                late.entry(reason).or_default().insert(stamp);
            }
        }
        self.active.insert(space, Self::behind(reached, settings.lateness));
        let source = || partition.source.clone();
        admission.late.extend(late.into_iter().map(|(reason, records)| Late {
            space,
            source: source(),
            reason,
            records,
        }));
        admission.reached.insert(space, (before, reached));
        admission.watermark = self.now();
        Ok(())
    }
}

impl Admission {
    pub fn late_in(&self, space: Space) -> impl Iterator<Item = &Late> {
        self.late.iter().filter(move |late| late.space == space)
    }
}

pub(super) fn micros_in(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}
