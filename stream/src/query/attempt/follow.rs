//! What an attempt keeps up to date even while no record comes: the table of a change log, and a replica.

use std::time::{Duration, Instant};

use propnet_sql::Error;

use super::{Attempt, CALM};
use crate::Result;
use crate::query::backlog::Cut;
use crate::query::round::Round;

/// A correction may have failed to reach a replica, or that may have been dropped.
const LOOK_AT_REPLICA: Duration = Duration::from_secs(60);

impl Attempt<'_> {
    /// Has the table of a change log follow its lookups and the retractions, also while no event comes.
    pub(super) async fn keep_in_line(&mut self) -> Result<()> {
        let interval = self.run.settings[0].commit_interval;
        if !self.query().follows_changes() || self.checked.is_some_and(|at| at.elapsed() < interval)
        {
            return Ok(());
        }
        let rows = &self.landings.rows;
        if !rows.is_in_line(&self.open) || !rows.is_current().await? {
            let round = Round { stream: 0, cut: Cut::new(), admission: None };
            self.commit_round(&round, &[]).await??;
        }
        self.checked = Some(Instant::now());
        Ok(())
    }

    /// A row that the server refuses is borne with at first, since the records that wait may mend it.
    pub(super) async fn keep_replicated(&mut self) -> Result<()> {
        if self.replicated.is_some_and(|at| at.elapsed() < LOOK_AT_REPLICA) {
            return Ok(());
        }
        match self.replicate().await {
            Err(Error::Refused(_)) if self.began.elapsed() < CALM => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) async fn replicate(&mut self) -> Result<()> {
        self.run.home.replicate(&self.landings.rows.table()).await.map_err(|error| match error {
            Error::Refused(cause) => Error::Refused(format!(
                "{cause}; mend that row at its source, retract it or alter the table, and the query goes on from there"
            )),
            other => other,
        })?;
        self.replicated = Some(Instant::now());
        Ok(())
    }
}
