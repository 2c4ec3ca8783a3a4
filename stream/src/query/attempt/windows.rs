//! Which partitions an attempt waits for, and closing the windows that none holds open.

use std::time::Duration;

use futures::future::try_join_all;

use super::Attempt;
use crate::Result;
use crate::chunk::Chunk;
use crate::query::backlog::Cut;
use crate::query::micros;
use crate::query::round::Round;
use crate::query::watermark::{Admission, Terms, Watermarks, micros_in};

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

impl Attempt<'_> {
    /// Judges the next records of a stream, if the query has windows.
    pub(super) async fn admit(&self, stream: usize, chunks: &[Chunk]) -> Result<Option<Admission>> {
        let Some(windows) = &self.landings.rows.intake(stream).windows else { return Ok(None) };
        let (tap, mut admission) = (&self.taps[stream], Admission::default());
        let mut watermarks = match windows.grid.counts_rows() {
            true => Watermarks::above(i64::MIN),
            false => self.watermarks(IDLE_TIMEOUT).await?,
        };
        let rows = Vec::from_iter(chunks.iter().map(|chunk| chunk.rows.clone()));
        let retracted = self.landings.rows.retracted(stream, &rows).await?;
        let terms = Terms { windows, settings: &self.run.settings[stream], retracted };
        for own in Chunk::by_partition(chunks) {
            let number = own[0].extent.partition;
            let (partition, reached) = (&tap.partitions[&number], tap.positions.of(number).reached);
            watermarks.admit(partition, reached, own, &terms, &mut admission)?;
        }
        Ok(Some(admission))
    }

    /// Lands the windows that are due with no more records. One that `has_caught_up`, and ends for that,
    /// does not wait for its partitions to be idle unless it has been told how long to.
    pub(super) async fn close_windows(&mut self, has_caught_up: bool) -> Result<()> {
        let highest = self.taps.iter().flat_map(|tap| {
            let lateness = self.run.settings[tap.at].lateness;
            tap.partitions
                .keys()
                .map(move |&number| Watermarks::behind(tap.positions.of(number).reached, lateness))
        });
        if !self.query().has_windows() || !self.is_due(highest.max().unwrap_or(i64::MIN)) {
            return Ok(());
        }
        let timeout = if has_caught_up { Duration::ZERO } else { IDLE_TIMEOUT };
        let admission =
            Admission { watermark: self.watermarks(timeout).await?.now(), ..Admission::default() };
        let (watermark, round) =
            (admission.watermark, Round { stream: 0, cut: Cut::new(), admission: Some(admission) });
        while self.is_due(watermark) {
            self.commit_round(&round, &[])
                .await?
                .map_err(|error| self.blame(&round, &[], error))?;
        }
        Ok(())
    }

    fn is_due(&self, watermark: i64) -> bool {
        self.landings.rows.is_due(&self.open, watermark)
    }

    /// A partition is idle once it has had no record for its stream's timeout, or else for this one, and
    /// has none that is unread.
    async fn watermarks(&self, timeout: Duration) -> Result<Watermarks> {
        let (mut watermarks, now) = (Watermarks::above(self.open.closed()), micros());
        for (tap, settings) in self.taps.iter().zip(&self.run.settings) {
            let timeout = settings.idle_timeout.unwrap_or(timeout);
            if tap.partitions.is_empty() && self.began.elapsed() < timeout {
                watermarks.hold();
            }
            let each = tap.partitions.values().map(async |partition| {
                let position = tap.positions.of(partition.number);
                let is_quiet = now.saturating_sub(position.heard).max(0) >= micros_in(timeout);
                Ok::<_, propnet_sql::Error>((
                    position,
                    is_quiet && tap.has_caught_up(partition).await?,
                ))
            });
            for (position, is_idle) in try_join_all(Vec::from_iter(each)).await? {
                watermarks.add(
                    position.space,
                    Watermarks::behind(position.reached, settings.lateness),
                    is_idle,
                );
            }
        }
        Ok(watermarks)
    }
}
