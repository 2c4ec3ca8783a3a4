//! Taking the cells' changes to the disk.
//!
//! A **pass** saves all that had changed when it started, in one commit or, if that is much, in
//! several. What changes meanwhile merges where it waits, so writers share commits and never wait
//! for one. Nothing pauses the network while a batch is gathered. So a commit has the whole of what
//! a pause put on the shelf, or none of it.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::compaction::{Wear, compact};
use super::disk::Stored;
use super::record::{WEAR, encode};
use super::{Durable, Request, StoreError};
use crate::hooks::{Inspector, Sieve};
use crate::network::Core;

/// How many of the archivist's own items go into one commit.
const BACKLOG_STEP: usize = 1 << 14;

pub(super) struct Scribe {
    pass: Option<Pass>,
    wear: Wear,
}

struct Pass {
    /// How many changes are still to be taken from each journal that has any, and from the archivist.
    quotas: Vec<(usize, usize)>,
    backlog: usize,
    batches: u32,
    /// Whether it fails unless it ends with a compaction, and who else has asked for one.
    erases: bool,
    requests: Vec<Request>,
    /// Set once all is gathered.
    ending: Option<Ending>,
}

enum Ending {
    Plain,
    Compaction(Option<Box<dyn Sieve>>),
}

impl Scribe {
    pub fn new(wear: Wear) -> Self {
        Self { pass: None, wear }
    }

    /// Gathers a batch, commits one, or ends the pass. Says whether the pass goes on.
    pub fn step(&mut self, durable: &Durable, core: &Core) -> bool {
        let outcome = self.advance(durable, core);
        let goes_on = outcome == Ok(true);
        if !goes_on {
            if self.pass.take().is_some_and(|pass| pass.erases) && outcome.is_err() {
                durable.shelf.erase();
            }
            durable.progress.end_pass(outcome.map(drop));
        }
        goes_on
    }

    fn advance(&mut self, durable: &Durable, core: &Core) -> Stored<bool> {
        let pass = self.pass.get_or_insert_with(|| Pass::start(durable));
        let Durable { shelf, archivist, .. } = durable;
        if shelf.commit()? {
            durable.commits.fetch_add(1, Relaxed);
            return Ok(true);
        }
        match pass.ending.take() {
            Some(Ending::Plain) => return Ok(false),
            Some(Ending::Compaction(sieve)) => {
                let outcome = compact(shelf, sieve, pass.erases, &core.gate);
                pass.requests.iter().for_each(|request| _ = request.set(outcome.clone().map(drop)));
                match outcome {
                    Ok(wear) => self.wear = wear,
                    Err(error) if pass.erases => return Err(error),
                    // All is saved, and the store is only larger than it need be.
                    Err(error) => {
                        tracing::warn!("the store was not compacted: {error}");
                        self.wear.written = 0;
                    }
                }
                return Ok(false);
            }
            None => {}
        }

        let _gate = core.gate.read();
        let is_all = pass.gather(durable, core.inspector())?;
        if let Some(bytes) = shelf.unsealed() {
            self.wear.written += bytes as u64;
            shelf.put(WEAR, encode(&self.wear));
        }
        shelf.seal();
        let compacts = pass.erases
            || !pass.requests.is_empty()
            || self.wear.calls_for_compaction(shelf.disk().slack());
        pass.ending = is_all.then(|| match compacts {
            true => Ending::Compaction(archivist.as_ref().map(|archivist| archivist.sieve())),
            false => Ending::Plain,
        });
        Ok(true)
    }
}

impl Pass {
    fn start(durable: &Durable) -> Self {
        durable.progress.start_pass();
        let erases = durable.shelf.take_erasure();
        let waker = Waker::from(durable.progress.clone());
        let waiting =
            durable.journals.iter().map(|(at, journal)| (at, journal.lock().watch(&waker)));
        Self {
            quotas: waiting.filter(|&(_, waiting)| waiting > 0).collect(),
            backlog: durable.archivist.as_ref().map_or(0, |archivist| archivist.backlog()),
            batches: 0,
            erases,
            requests: std::mem::take(&mut durable.requests.lock()),
            ending: None,
        }
    }

    /// Puts changes on the shelf until it has a commit's worth, and says whether that was all.
    fn gather(&mut self, durable: &Durable, network: Inspector) -> Stored<bool> {
        let (archivist, limit) =
            (durable.archivist.as_deref(), durable.shelf.disk().commit_bytes(self.batches));
        self.batches += 1;
        if let Some(archivist) = archivist {
            let count = self.backlog.min(BACKLOG_STEP);
            archivist.shelve_backlog(count, network);
            self.backlog -= count;
        }
        while let Some((at, quota)) = self.quotas.last_mut() {
            let mut journal = durable.journals[*at].lock();
            while *quota > 0 {
                if durable.shelf.unsealed() > Some(limit) {
                    return Ok(false);
                }
                journal.save_next(archivist, network).map_err(|error| {
                    let cell = network.cell_name(journal.cell()).to_string();
                    durable.shelf.fail(StoreError::Value { cell, reason: error.to_string() })
                })?;
                *quota -= 1;
            }
            self.quotas.pop();
        }
        Ok(self.backlog == 0)
    }
}
