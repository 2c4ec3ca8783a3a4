//! The ledger, as the runtime's stamper.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use propnet_runtime::StoreError;
use propnet_runtime::hooks::{
    Archivist, BulkPen, CellId, Courier, Paused, Pen, Shelf, Stamper, lock_soon,
};
use propnet_runtime::lattice::Once;

use crate::Tracing;
use crate::archive::LedgerArchivist;
use crate::bulk::Journal;
use crate::courier::LinkCourier;
use crate::ledger::Ledger;
use crate::ruling::{Ruling, RulingId};

#[derive(Clone)]
pub(crate) struct Tracer(Arc<Shared>);

struct Shared {
    /// It is locked under a cell's lock. So only in a pause may its holder look into a cell.
    ledger: Mutex<Ledger>,
    /// Rulings that have arrived and are not yet applied.
    heard: Mutex<Vec<Ruling>>,
    wants_upkeep: AtomicBool,
    /// The provenance of cells that hold records in bulk.
    journals: Mutex<HashMap<CellId, Arc<Journal>>>,
}

/// Finishes what was added to the ledger, even if a lattice has panicked in the middle of it.
struct Recording<'a> {
    ledger: MutexGuard<'a, Ledger>,
    wants_upkeep: &'a AtomicBool,
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.ledger.derivations.link();
        if self.ledger.is_due() {
            self.wants_upkeep.store(true, Ordering::Release);
        }
    }
}

impl Tracer {
    pub fn new(tracing: Tracing) -> Self {
        let ledger = Mutex::new(Ledger::new(tracing));
        Self(Arc::new(Shared {
            ledger,
            heard: Mutex::default(),
            wants_upkeep: AtomicBool::default(),
            journals: Mutex::default(),
        }))
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock_soon(&self.0.ledger)
    }

    /// Adds to the ledger, and asks for a collection if that makes one due.
    pub fn record<T>(&self, add: impl FnOnce(&mut Ledger) -> T) -> T {
        add(&mut Recording { ledger: self.ledger(), wants_upkeep: &self.0.wants_upkeep }.ledger)
    }

    pub fn take_journal(&self, cell: CellId) -> Option<Arc<Journal>> {
        self.0.journals.lock().remove(&cell)
    }

    /// Has a ruling applied at the next pause, which comes between two rounds of firing.
    pub fn queue(&self, ruling: Ruling) {
        self.0.heard.lock().push(ruling);
        self.0.wants_upkeep.store(true, Ordering::Release);
    }

    /// Queues new rulings for the next pause, and gives those whose source this host has seen.
    pub fn hear(&self, rulings: Vec<(RulingId, Once<Ruling>)>) -> Vec<(RulingId, ())> {
        let (ledger, mut seen) = (self.ledger(), Vec::new());
        for ruling in rulings.iter().filter_map(|(_, ruling)| ruling.get()) {
            if ledger.has_seen(ruling.source()) {
                seen.push((ruling.key(), ()));
            }
            if !ledger.rulings.has(ruling) {
                self.queue(ruling.clone());
            }
        }
        seen
    }
}

impl Stamper for Tracer {
    fn with_pen(&self, write: &mut dyn FnMut(&mut dyn Pen)) {
        self.record(|ledger| write(ledger));
    }

    fn bulk_pen(&self, cell: CellId) -> Option<Arc<dyn BulkPen>> {
        let traced = self.ledger().tracing.traces(cell);
        traced.then(|| Arc::clone(self.0.journals.lock().entry(cell).or_default()) as _)
    }

    fn courier(&self, peer: &str) -> Box<dyn Courier> {
        Box::new(LinkCourier::new(self.clone(), peer))
    }

    fn archivist(&self, shelf: Shelf) -> Result<Box<dyn Archivist>, StoreError> {
        Ok(Box::new(LedgerArchivist::open(self.clone(), shelf)?))
    }

    fn wants_upkeep(&self) -> bool {
        self.0.wants_upkeep.load(Ordering::Acquire)
    }

    fn upkeep(&self, network: &mut Paused) {
        self.0.wants_upkeep.store(false, Ordering::Release);
        let mut ledger = self.ledger();
        ledger.apply(&std::mem::take(&mut *self.0.heard.lock()), network);
        if ledger.is_due() {
            ledger.collect(network);
        }
    }

    fn after_upkeep(&self) {
        let trail = self.ledger().tracing.trail.clone();
        trail.iter().for_each(|(_, trail)| trail.after_pause());
    }
}
