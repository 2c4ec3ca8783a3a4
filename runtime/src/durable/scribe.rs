//! Taking the cells' changes to the disk.
//!
//! A **pass** [gathers](super::gather) all that has changed, and saves it in one commit. What changes
//! meanwhile merges where it waits, so writers share commits and never wait for one.

use std::sync::atomic::Ordering::Relaxed;

use super::compaction::{Wear, compact};
use super::disk::Stored;
use super::record::{WEAR, encode};
use super::{Durable, Request};
use crate::hooks::Sieve;
use crate::network::Core;

pub(super) struct Scribe {
    pass: Option<Pass>,
    wear: Wear,
}

struct Pass {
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

        let seal = || {
            if let Some(bytes) = shelf.unsealed() {
                self.wear.written += bytes as u64;
                shelf.put(WEAR, encode(&self.wear));
            }
            shelf.seal();
            let is_asked = pass.erases || !pass.requests.is_empty();
            match is_asked || self.wear.calls_for_compaction(shelf.disk().slack()) {
                true => Ending::Compaction(archivist.as_ref().map(|archivist| archivist.sieve())),
                false => Ending::Plain,
            }
        };
        pass.ending = Some(durable.gather(core, seal)?);
        Ok(true)
    }
}

impl Pass {
    fn start(durable: &Durable) -> Self {
        durable.progress.start_pass();
        let requests = std::mem::take(&mut *durable.requests.lock());
        Self { erases: durable.shelf.take_erasure(), requests, ending: None }
    }
}
