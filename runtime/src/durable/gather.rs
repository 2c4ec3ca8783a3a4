//! Taking the cells' changes to the shelf, so that no write is saved without those that it came from.
//!
//! The journals are read one after another while the network runs, so one may give a write whose
//! input has come too late for another. But once a sweep finds them all empty, every change that
//! was made before the last one was read has been taken. Only writers that keep ahead are paused.

use std::task::Waker;
use std::time::Duration;

use parking_lot::RwLockReadGuard;

use super::disk::Stored;
use super::{Durable, StoreError};
use crate::hooks::Inspector;
use crate::network::Core;

/// How many sweeps may find less and less, before the network is paused all the same.
const SWEEPS: u32 = 8;

/// How long it first waits for the firings under way to end. Nothing else starts meanwhile.
const PATIENCE: Duration = Duration::from_millis(1);

/// How many of the archivist's own items are taken at a time.
const BACKLOG_STEP: usize = 1 << 14;

impl Durable {
    /// Calls `seal` once the shelf has all changes, and the whole of every pause.
    pub(super) fn gather<T>(&self, core: &Core, seal: impl FnOnce() -> T) -> Stored<T> {
        let _sealing = self.sealing.write();
        let (mut sweeps, mut before, mut patience) = (0, usize::MAX, PATIENCE);
        loop {
            let mut gate = core.gate.read();
            let taken = self.sweep(core.inspector(), || RwLockReadGuard::bump(&mut gate))?;
            if taken == 0 {
                return Ok(seal());
            }
            drop(gate);
            if taken > before || sweeps >= SWEEPS {
                if let Some(_paused) = core.gate.try_write_for(patience) {
                    return self.sweep(core.inspector(), || {}).map(|_| seal());
                }
                patience *= 2;
            }
            (sweeps, before) = (sweeps + 1, taken);
        }
    }

    /// Takes what each journal has when its turn comes, and gives the number of changes.
    fn sweep(&self, network: Inspector, mut give_way: impl FnMut()) -> Stored<usize> {
        let (archivist, waker) = (self.archivist.as_deref(), Waker::from(self.progress.clone()));
        let mut taken = 0;
        if let Some(archivist) = archivist {
            taken = archivist.backlog();
            for done in (0..taken).step_by(BACKLOG_STEP) {
                archivist.shelve_backlog(BACKLOG_STEP.min(taken - done), network);
                give_way();
            }
        }
        for (_, journal) in &self.journals {
            let mut journal = journal.lock();
            for _ in 0..journal.watch(&waker) {
                journal.save_next(archivist, network).map_err(|error| {
                    let cell = network.cell_name(journal.cell()).to_string();
                    self.shelf.fail(StoreError::Value { cell, reason: error.to_string() })
                })?;
                taken += 1;
                give_way();
            }
        }
        Ok(taken)
    }
}
