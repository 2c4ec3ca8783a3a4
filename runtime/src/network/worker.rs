//! Firing one task.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLockReadGuard;

use super::Core;
use super::live::LivePropagator;
use crate::cell::Member;
use crate::fault::{FaultKind, panic_message};
use crate::id::{CellId, PropagatorId, TaskId};
use crate::lattice::Flag;
use crate::propagator::{Firing, Kind};
use crate::scheduler::rank::{Rank, Turn};
use crate::scheduler::{Raised, Runner, Ticket};

pub(crate) struct Worker<'a> {
    firing: Firing<'a>,
    /// Kept from one firing to the next, unless someone is waiting to pause the network.
    gate: Option<RwLockReadGuard<'a, ()>>,
    /// The firings that are not yet in the network's count.
    fired: u64,
}

impl<'a> Worker<'a> {
    pub fn new(core: &'a Core) -> Self {
        Self { firing: Firing::new(core), gate: None, fired: 0 }
    }

    #[inline]
    fn pass_gate(&mut self, kind: Kind) {
        match &mut self.gate {
            _ if matches!(kind, Kind::Growth | Kind::Upkeep) => self.gate = None,
            Some(gate) => RwLockReadGuard::bump(gate),
            None => self.gate = Some(self.firing.core.gate.read()),
        }
    }

    #[inline]
    fn fire(&mut self, task: TaskId, propagator: &LivePropagator) {
        if propagator.kind == Kind::Upkeep || self.spend(task, propagator) {
            let running = &propagator.tasks[task.index()].running;
            running.store(true, Relaxed);
            self.firing.fire(task, propagator);
            running.store(false, Relaxed);
            self.fired += 1;
            if self.firing.repeats > 0 {
                self.spend_repeats(task, propagator);
            }
        }
    }

    /// It stops at the budget, which the next firing then finds used up.
    fn spend_repeats(&mut self, task: TaskId, propagator: &LivePropagator) {
        let (repeats, budget) =
            (std::mem::take(&mut self.firing.repeats), self.firing.core.options.firing_budget);
        let add =
            |firings: u32| (firings < budget).then(|| firings.saturating_add(repeats).min(budget));
        _ = propagator.tasks[propagator.first_lane(task).index()]
            .firings
            .try_update(Relaxed, Relaxed, add);
    }

    /// Counts a firing, and says whether it is within the budget.
    #[inline]
    fn spend(&mut self, task: TaskId, propagator: &LivePropagator) -> bool {
        let (core, id) = (self.firing.core, propagator.first_lane(task));
        let (period, budget) = (core.period.load(Relaxed), core.options.firing_budget);
        // Two lanes may count at once and lose one. The budget need not be exact.
        let account = &propagator.tasks[id.index()];
        let mut firings = account.firings.load(Relaxed);
        if account.period.load(Relaxed) != period {
            account.period.store(period, Relaxed);
            if firings > budget {
                core.faults.lock().halted.remove(&id);
                let lanes = propagator.lanes(id.index());
                self.firing.woken.extend(lanes.map(|lane| id.propagator.task(lane)));
            }
            firings = 0;
        }
        account.firings.store(firings.min(budget) + 1, Relaxed);
        if firings == budget {
            core.faults.lock().halted.insert(id);
        }
        firings < budget
    }
}

impl Runner for Worker<'_> {
    fn run(&mut self, task: TaskId, raised: &mut Raised) {
        let core = self.firing.core;
        let propagator = core.propagator(task.propagator);
        self.pass_gate(propagator.kind);
        // A view's ticket changes only under the gate, so in a pause it shows whether work is due.
        propagator.tasks[task.index()].ticket.lower();
        self.fire(task, propagator);
        core.raise(self.firing.woken.drain(..), raised);
    }

    #[inline]
    fn run_ahead(
        &mut self,
        task: TaskId,
        raised: &mut Raised,
        mut keep: impl FnMut(TaskId, Turn) -> bool,
    ) {
        let core = self.firing.core;
        let propagator = core.propagator(task.propagator);
        self.pass_gate(propagator.kind);
        self.fire(task, propagator);
        for woken in self.firing.woken.drain(..) {
            let is_sibling = woken.propagator == task.propagator;
            let owner = if is_sibling { propagator } else { core.propagator(woken.propagator) };
            if !keep(woken, owner.turn(woken.index())) {
                core.raise([woken], raised);
            }
        }
    }

    fn rest(&mut self, raised: &mut Raised) {
        self.firing.core.raise(self.firing.core.due_upkeep(), raised);
        self.firing.core.firings.fetch_add(std::mem::take(&mut self.fired), Relaxed);
        self.gate = None;
    }

    fn note_speed(&self, propagator: PropagatorId, quick: bool) {
        self.firing.core.propagator(propagator).set_quick(quick);
    }

    fn look_up(&self, task: TaskId) -> (&Ticket, Rank, Turn) {
        let (propagator, at) = (self.firing.core.propagator(task.propagator), task.index());
        (&propagator.tasks[at].ticket, propagator.rank(at), propagator.turn(at))
    }
}

impl Firing<'_> {
    #[inline]
    pub(crate) fn fire(&mut self, task: TaskId, propagator: &LivePropagator) {
        self.task = task;
        self.used.clear();
        self.has_written = false;
        // A view is replaced, so it needs no guard to keep it true.
        let guard = propagator.spec.guard.filter(|_| propagator.kind != Kind::View);
        if let Some(body) = propagator.body.get()
            && guard.is_none_or(|flag| self.rest_on(flag))
            && let Err(panic) = catch_unwind(AssertUnwindSafe(|| body.fire(self)))
        {
            self.fault(FaultKind::Panicked(panic_message(&*panic)));
        }
    }

    /// Makes the firing rest on a flag, and says whether that is raised.
    fn rest_on(&mut self, flag: CellId) -> bool {
        let mut shard = self.core.store::<Member, Flag>(flag).lock(0);
        shard.cite(0, &mut self.used);
        shard.value(0).is_some()
    }
}
