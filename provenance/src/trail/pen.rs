//! Adding to chains. Callers that come at the same time share an append, and a sync.

use std::sync::{Arc, OnceLock};
use std::task::Waker;

use parking_lot::Mutex;

use super::head::Tip;
use super::{Chain, Draft, Head, Result, Sealed, Trail, TrailError};

/// The most that records which commit together may take. They cross a link in one message.
const MAX_UNIT: usize = 48 << 20;

pub(super) struct Pen {
    waiting: Mutex<Vec<Unit>>,
    /// Held through an append.
    pub chains: Mutex<Chains>,
    /// Held through a sync.
    syncing: Mutex<()>,
    pub synced: Mutex<Synced>,
}

struct Unit {
    drafts: Vec<Draft>,
    outcome: Arc<OnceLock<Result<()>>>,
}

pub(super) struct Chains {
    pub own: Chain,
    pub head: Head,
}

/// What outlasts a crash. Only that is sent to peers, or a chain could come to have two ends.
pub(super) struct Synced {
    pub head: Head,
    pub watchers: Vec<Waker>,
}

impl Pen {
    pub fn new(own: Chain, head: Head) -> Self {
        Self {
            waiting: Mutex::default(),
            chains: Mutex::new(Chains { own, head: head.clone() }),
            syncing: Mutex::default(),
            synced: Mutex::new(Synced { head, watchers: Vec::new() }),
        }
    }
}

impl Trail {
    /// Records some events, all or none. They outlast this process at once, and the machine after a
    /// [`sync`](Self::sync). If a shared history fails, they may have been recorded all the same.
    pub fn record(&self, drafts: Vec<Draft>) -> Result<()> {
        let outcome = Arc::new(OnceLock::new());
        self.pen.waiting.lock().push(Unit { drafts, outcome: Arc::clone(&outcome) });
        let mut chains = self.pen.chains.lock();
        if outcome.get().is_none() {
            let units = std::mem::take(&mut *self.pen.waiting.lock());
            self.seal(units, &mut chains);
        }
        let lost = || Err(TrailError::store("the history panicked while it was written"));
        outcome.get().cloned().unwrap_or_else(lost)
    }

    fn seal(&self, units: Vec<Unit>, chains: &mut Chains) {
        let (mut records, mut outcomes) = (Vec::<Sealed>::new(), Vec::new());
        for Unit { drafts, outcome } in units {
            let (start, mut drafts) = (records.len(), drafts.into_iter());
            while let Some(draft) = drafts.next() {
                let tip = records.last().map_or_else(|| chains.head.tip(chains.own), Sealed::tip);
                records.push(Sealed::new(draft, chains.own, tip, drafts.len() > 0));
            }
            if records[start..].iter().map(|record| record.bytes().len()).sum::<usize>() > MAX_UNIT
            {
                records.truncate(start);
                let limit = "with the values that they replace, these writes take over 48 MiB to record; \
                             make fewer at a time";
                outcome.get_or_init(|| Err(TrailError::Malformed(limit.to_owned())));
            }
            outcomes.push(outcome);
        }
        let appended = self.append(&mut records, chains);
        if appended.is_err() && self.folder.is_none() {
            // There is no telling where the chain ends now.
            *chains = Chains { own: Chain::random(), head: Head::default() };
        }
        outcomes.iter().for_each(|outcome| _ = outcome.get_or_init(|| appended.clone()));
    }

    /// Adds the records of a peer's chain that are new here, and gives those.
    pub(super) fn receive(&self, mut records: Vec<Sealed>) -> Result<Vec<Sealed>> {
        let mut chains = self.pen.chains.lock();
        let Some(tip) = records.first().map(|first| chains.head.tip(first.chain())) else {
            return Ok(records);
        };
        records.retain(|record| record.position() > tip.length);
        records.iter().try_fold(tip, |tip: Tip, record| record.follow(tip))?;
        self.append(&mut records, &mut chains)?;
        Ok(records)
    }

    /// A purge enters the book under the same lock. So a value is either erased here, or found by the purge.
    fn append(&self, records: &mut [Sealed], chains: &mut Chains) -> Result<()> {
        let Some((chain, tip)) = records.last().map(|last| (last.chain(), last.tip())) else {
            return Ok(());
        };
        for record in records.iter_mut() {
            if let Some(erased) = self.without_purged(record) {
                *record = erased;
            }
        }
        self.history.append(records)?;
        chains.head.0.insert(chain, tip);
        records.iter().for_each(|record| self.enter(record.event()));
        Ok(())
    }

    /// Waits until all that has been recorded outlasts a crash of the machine. Then peers are sent it.
    pub fn sync(&self) -> Result<()> {
        if self.folder.is_none() {
            return self.history.sync();
        }
        let wanted = self.pen.chains.lock().head.records();
        let _syncing = self.pen.syncing.lock();
        if self.pen.synced.lock().head.records() < wanted {
            let head = self.pen.chains.lock().head.clone();
            self.history.sync()?;
            let before = Synced { head, watchers: Vec::new() };
            let before = std::mem::replace(&mut *self.pen.synced.lock(), before);
            before.watchers.into_iter().for_each(Waker::wake);
        }
        Ok(())
    }
}
