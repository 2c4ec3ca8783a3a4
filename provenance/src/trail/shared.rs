//! Sharing a history with other writers, in front of a store that cannot commit with it.
//!
//! A record is the intent: once it is in its chain, its write will happen. Its writer makes it happen, and
//! now and then notes how far its chain is settled. What is past that note, anyone makes happen again.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::{Chain, Result, Sealed, Trail, Version};

const SETTLED: &str = "settled/";

/// How far back to look for another writer's rule, whose clock may be behind.
const SKEW: Duration = Duration::from_secs(300);

impl Trail {
    /// Reads the policies and rulings that other writers have recorded since about this time.
    pub fn refresh(&self, since: SystemTime) -> Result<()> {
        self.load_rules(since.checked_sub(SKEW).map_or(Version::FIRST, Version::at))
    }

    /// Its own chain, and how long that is.
    pub fn reach(&self) -> (Chain, u64) {
        let chains = self.pen.chains.lock();
        (chains.own, chains.head.tip(chains.own).length)
    }

    /// Notes that every write up to a place in a chain has happened.
    pub fn settled(&self, (chain, length): (Chain, u64)) -> Result<()> {
        self.history.note(&format!("{SETTLED}{chain}"), length)
    }

    /// Hands `redo` the records that are not known to be settled, some at a time, and then notes that they are.
    pub fn recover(&self, mut redo: impl FnMut(&[Sealed]) -> Result<()>) -> Result<()> {
        let settled = self.settled_lengths()?;
        for (chain, length) in self.history.lengths()? {
            let mut done = settled.get(&chain).copied().unwrap_or(0);
            while done < length {
                let records =
                    self.history.read(chain, done + 1, (length - done).min(256) as usize)?;
                // `verify` reports what is missing.
                let Some(last) = records.last() else { break };
                self.history.relist(&records)?;
                records.iter().for_each(|record| self.enter(record.event()));
                redo(&records)?;
                done = last.position();
                self.settled((chain, done))?;
            }
        }
        Ok(())
    }

    pub(super) fn settled_lengths(&self) -> Result<HashMap<Chain, u64>> {
        let chain = |name: String| name.strip_prefix(SETTLED)?.parse().ok();
        Ok(self
            .history
            .notes()?
            .into_iter()
            .filter_map(|(name, at)| Some((chain(name)?, at)))
            .collect())
    }

    /// The history, for its notes.
    pub fn history(&self) -> &dyn super::History {
        &*self.history
    }
}
