//! The scheduler under `loom`, which tries every interleaving up to a bound on preemptions.
//!
//! A lost wake-up shows as a deadlock, and an early `settle` as a stale value. The cells are
//! relaxed atomics, so a value gets across only if the scheduler itself orders it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};

use loom::sync::Notify;
use loom::sync::atomic::AtomicU64;
use loom::thread;

use super::rank::{Rank, Turn};
use super::{Raised, Runner, Scheduler, Ticket};
use crate::id::{PropagatorId, TaskId};

/// A propagator that copies the maximum from one cell to another.
#[derive(Clone, Copy)]
struct Copier {
    from: usize,
    to: usize,
    rank: u32,
}

struct Model {
    scheduler: Scheduler,
    cells: Vec<AtomicU64>,
    copiers: Vec<(Copier, Ticket)>,
}

impl Model {
    fn write(&self, cell: usize, value: u64, raised: &mut Raised) {
        if self.cells[cell].fetch_max(value, Relaxed) >= value {
            return;
        }
        for (id, (copier, ticket)) in self.copiers.iter().enumerate() {
            if copier.from == cell && ticket.raise() {
                raised.push((Rank(copier.rank), PropagatorId(id as u32).task(0)));
            }
        }
    }

    fn tell(&self, value: u64) {
        self.scheduler.enter();
        let mut raised = Raised::new();
        self.write(0, value, &mut raised);
        self.scheduler.leave(&raised);
    }

    /// Settles, and checks that every cell has at least `value`.
    fn settles_at(&self, value: u64) {
        let signal = Arc::new(Signal(Notify::new()));
        let (waker, mut since) = (Waker::from(Arc::clone(&signal)), None);
        while self.scheduler.poll_idle(&mut since, &Context::from_waker(&waker)).is_pending() {
            signal.0.wait();
        }
        assert!(self.cells.iter().all(|cell| cell.load(Relaxed) >= value), "settled early");
    }
}

impl Runner for &Model {
    fn run(&mut self, task: TaskId, raised: &mut Raised) {
        let (copier, ticket) = &self.copiers[task.propagator.index()];
        ticket.lower();
        self.write(copier.to, self.cells[copier.from].load(Relaxed), raised);
    }

    fn rest(&mut self, _: &mut Raised) {}

    fn run_ahead(&mut self, _: TaskId, _: &mut Raised, _: impl FnMut(TaskId, Turn) -> bool) {
        unreachable!("a model is too small for a sprint");
    }

    fn note_speed(&self, _: PropagatorId, _: bool) {}

    fn look_up(&self, task: TaskId) -> (&Ticket, Rank, Turn) {
        let (copier, ticket) = &self.copiers[task.propagator.index()];
        (ticket, Rank(copier.rank), Turn::default())
    }
}

struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// `wiring` gives each copier as its input, its output and its rank.
fn check(workers: usize, wiring: &'static [(usize, usize, u32)], scenario: fn(&Arc<Model>)) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound = Some(3);
    checker.check(move || {
        let (scheduler, deques) = Scheduler::new(workers);
        let cells = wiring.iter().map(|&(_, to, _)| to + 1).max().unwrap_or(1);
        let copier = |&(from, to, rank)| (Copier { from, to, rank }, Ticket::new(false));
        let model = Arc::new(Model {
            scheduler,
            cells: (0..cells).map(|_| AtomicU64::new(0)).collect(),
            copiers: wiring.iter().map(copier).collect(),
        });
        let workers: Vec<_> = (deques.into_iter())
            .map(|deque| {
                let model = Arc::clone(&model);
                thread::spawn(move || model.scheduler.work(&deque, &mut &*model))
            })
            .collect();
        scenario(&model);
        model.scheduler.stop();
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

#[test]
fn a_round_shared_between_workers_ends_before_settle_does() {
    check(2, &[(0, 1, 1), (0, 2, 1), (2, 3, 2)], |model| {
        model.tell(1);
        model.settles_at(1);
    });
}

#[test]
fn a_write_that_races_with_a_firing_is_not_lost() {
    check(2, &[(0, 1, 1), (1, 0, 1)], |model| {
        model.tell(1);
        model.tell(2);
        model.settles_at(2);
    });
}

#[test]
fn a_writer_that_finds_its_value_already_there_still_waits_for_what_follows() {
    check(1, &[(0, 1, 1)], |model| {
        let other = Arc::clone(model);
        let other = thread::spawn(move || {
            other.tell(1);
            other.settles_at(1);
        });
        model.tell(1);
        model.settles_at(1);
        other.join().unwrap();
    });
}
