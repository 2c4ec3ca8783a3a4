//! What the workers and the handles of one network share.
//!
//! Locks are taken in this order: `growth`, `gate`, a view's groups, a shard, then an inbox or
//! the stamper, and last the shelf. The scribe takes a journal after `gate`.

use std::any::Any;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

use dashmap::DashSet;
use parking_lot::{Mutex, RwLock};

use super::Options;
use super::faults::Faults;
use super::live::{LiveCell, LivePropagator};
use super::ranking::Ranking;
use crate::blueprint::Blueprint;
use crate::cell::{AnyLattice, AnyStore, Store};
use crate::durable::Durable;
use crate::hooks::{Inspector, Permit, Rewrite, Service, Stamper, Surroundings};
use crate::id::{CellId, PropagatorId, SHARDS, TaskId};
use crate::lattice::Key;
use crate::propagator::Firing;
use crate::scheduler::{Deque, Raised, Scheduler};
use crate::view::Shown;

pub(crate) struct Core {
    pub name: Arc<str>,
    pub options: Options,
    pub scheduler: Scheduler,
    pub cells: boxcar::Vec<LiveCell>,
    pub cell_names: DashSet<Arc<str>>,
    pub propagators: boxcar::Vec<LivePropagator>,
    /// Each view's propagator. A view comes after those that it reads.
    pub views: boxcar::Vec<PropagatorId>,
    /// Held while the network grows.
    pub growth: Mutex<Ranking>,
    /// Shared by every firing and every write from outside. Whoever holds it alone has paused the
    /// network: no stamp is then in anyone's hands.
    pub gate: RwLock<()>,
    /// Counts the writes from outside. The firing budget starts again at each.
    pub period: AtomicU32,
    pub firings: AtomicU64,
    pub faults: Mutex<Faults>,
    pub rewrites: Vec<Arc<dyn Rewrite>>,
    stamper: Option<Arc<dyn Stamper>>,
    pub durable: OnceLock<Durable>,
    pub service: Option<Arc<dyn Service>>,
    pub permit: RwLock<Option<Arc<dyn Permit>>>,
    pub upkeep: OnceLock<PropagatorId>,
    pub epoch: AtomicU64,
    /// The cells that may be mirrored, and who must hear when they or the epoch change.
    pub shared: boxcar::Vec<CellId>,
    pub links: Mutex<Vec<Weak<Waker>>>,
    pub host: Mutex<Option<Arc<str>>>,
    pub surroundings: Mutex<Option<Weak<dyn Surroundings>>>,
}

impl Core {
    /// An empty network with the blueprint's name and hooks, and a deque for each worker.
    pub fn new(plan: &mut Blueprint, options: Options) -> (Self, Vec<Deque>) {
        let (scheduler, deques) = Scheduler::new(options.threads);
        let core = Self {
            name: Arc::clone(&plan.name),
            options,
            scheduler,
            cells: boxcar::Vec::new(),
            cell_names: DashSet::new(),
            propagators: boxcar::Vec::new(),
            views: boxcar::Vec::new(),
            growth: Mutex::default(),
            gate: RwLock::default(),
            period: AtomicU32::default(),
            firings: AtomicU64::default(),
            faults: Mutex::default(),
            rewrites: std::mem::take(&mut plan.rewrites),
            stamper: plan.stamper.take(),
            durable: OnceLock::new(),
            service: plan.service.take(),
            permit: RwLock::default(),
            upkeep: OnceLock::new(),
            epoch: AtomicU64::default(),
            shared: boxcar::Vec::new(),
            links: Mutex::default(),
            host: Mutex::default(),
            surroundings: Mutex::default(),
        };
        (core, deques)
    }

    pub fn cell(&self, id: CellId) -> &LiveCell {
        self.cells.get(id.index()).filter(|cell| cell.id == id).unwrap_or_else(|| self.foreign())
    }

    /// What a cell and its companion hold, as hosts compare it and the store keeps it.
    pub fn signature(&self, id: CellId) -> String {
        self.cell(id).spec.signature_with(|companion| &self.cell(companion).spec)
    }

    pub fn propagator(&self, id: PropagatorId) -> &LivePropagator {
        &self.propagators[id.index()]
    }

    pub fn any_store(&self, id: CellId) -> &Arc<dyn AnyStore> {
        &self.cell(id).store.as_ref().unwrap_or_else(|| self.foreign()).any
    }

    /// The store of a cell that is not a view.
    pub fn any_lattice(&self, id: CellId) -> Option<&Arc<dyn AnyLattice>> {
        self.cell(id).store.as_ref()?.lattice.as_ref()
    }

    pub fn store<K: Key, V: Shown>(&self, id: CellId) -> &Store<K, V> {
        let store: &dyn Any = &**self.any_store(id);
        store.downcast_ref().unwrap_or_else(|| self.foreign())
    }

    pub fn share_store<K: Key, V: Shown>(&self, id: CellId) -> Arc<Store<K, V>> {
        let store: Arc<dyn Any + Send + Sync> = self.any_store(id).clone();
        store.downcast().unwrap_or_else(|_| self.foreign())
    }

    #[cold]
    fn foreign(&self) -> ! {
        panic!("a handle from another blueprint was used with network \"{}\"", self.name)
    }

    pub fn stamper(&self) -> Option<&dyn Stamper> {
        self.stamper.as_deref()
    }

    pub fn surroundings(&self) -> Option<Arc<dyn Surroundings>> {
        self.surroundings.lock().as_ref()?.upgrade()
    }

    /// The caller must hold the gate.
    pub fn inspector(&self) -> Inspector<'_> {
        Inspector { core: self }
    }

    /// How many lanes an operator has.
    pub fn lanes(&self) -> usize {
        self.options.threads.clamp(1, SHARDS)
    }

    /// Raises the tickets of the woken tasks, and collects those that must go on the agenda.
    #[inline]
    pub fn raise(&self, woken: impl IntoIterator<Item = TaskId>, raised: &mut Raised) {
        for id in woken {
            let propagator = self.propagator(id.propagator);
            if propagator.tasks[id.index()].ticket.raise() {
                raised.push((propagator.rank(id.index()), id));
            }
        }
    }

    /// The stamper's upkeep, if it asks for it.
    pub fn due_upkeep(&self) -> Option<TaskId> {
        self.upkeep
            .get()
            .filter(|_| self.stamper().is_some_and(Stamper::wants_upkeep))
            .map(|id| id.task(0))
    }

    pub fn wake_links(&self) {
        self.links
            .lock()
            .retain(|link| link.upgrade().inspect(|waker| waker.wake_by_ref()).is_some());
    }

    /// Runs a write from outside as a firing.
    pub fn visit<T>(&self, write: impl FnOnce(&mut Firing) -> T) -> T {
        let _gate = self.gate.read();
        write(&mut Visit::new(self).0)
    }

    /// Runs a write from outside while nothing else runs.
    pub fn visit_alone<T>(&self, write: impl FnOnce(&mut Firing) -> T) -> T {
        let _gate = self.gate.write();
        write(&mut Visit::new(self).0)
    }
}

/// A thread that the scheduler counts as a writer. What it wakes is scheduled even if it panics.
struct Visit<'a>(Firing<'a>);

impl<'a> Visit<'a> {
    fn new(core: &'a Core) -> Self {
        core.scheduler.enter();
        Self(Firing::new(core))
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let (core, mut raised) = (self.0.core, Raised::new());
        core.raise(self.0.woken.drain(..).chain(core.due_upkeep()), &mut raised);
        core.scheduler.leave(&raised);
    }
}
