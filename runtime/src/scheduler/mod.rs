//! Decides what fires when, and on which worker.
//!
//! Work goes in rounds. A round is all the waiting tasks of one [rank](rank). The worker that
//! starts it puts them on its deque, the others steal from there [if it takes long](idle), and the
//! last to finish starts the next. What a round wakes waits for a later one. So a task never runs
//! beside itself, and in a network without cycles it runs once, after all that feed it.
//!
//! A [sprint] is a round that one worker has to itself, and that takes in what it wakes.
//!
//! # No wake-up is lost
//!
//! A worker lowers a task's [`Ticket`] before the task reads its inputs, and a writer raises it
//! after writing. If the writer finds it raised, the lowering is yet to come, and the firing will
//! see the write. If not, the writer puts the task on the agenda.
//!
//! Tasks enter and leave the agenda only under the lock, and a worker stays in its round until its
//! deque is empty. A worker goes to sleep only if, under that lock, it finds either an empty agenda
//! or a round in progress, whose last worker will look again.
//!
//! # `settle` is never early
//!
//! Between a write and its task reaching the agenda, nothing on the agenda shows that work is due.
//! A second writer may even find its value already there, or the ticket already raised, and ask at
//! once whether all is done. So every writer is counted from before its write until its tasks are
//! on the agenda: a worker in `firing`, any other thread in `visitors`.

mod agenda;
pub(crate) mod graph;
mod idle;
#[cfg(test)]
mod model;
mod pace;
pub(crate) mod rank;
mod sprint;
mod sync;
mod ticket;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use self::agenda::Agenda;
use self::idle::{Idlers, PATIENCE};
use self::pace::Pace;
use self::rank::{Rank, Turn};
use self::sprint::Track;
pub(crate) use self::sync::Deque;
use self::sync::{Condvar, Mutex, MutexGuard, Stealer, Stopwatch, spin_until};
pub(crate) use self::ticket::Ticket;
use crate::id::{PropagatorId, TaskId};

/// Tasks whose tickets were raised, on their way to the agenda.
pub(crate) type Raised = Vec<(Rank, TaskId)>;

/// What a worker does with tasks.
pub(crate) trait Runner {
    /// Lowers the task's ticket, fires it, and adds the tasks that it raises.
    fn run(&mut self, task: TaskId, raised: &mut Raised);

    /// The worker has run its share of a round, and may be about to sleep.
    fn rest(&mut self, raised: &mut Raised);

    /// Fires a task whose ticket is not raised. Of those that it wakes, it raises only the ones that
    /// the caller does not `keep`.
    fn run_ahead(
        &mut self,
        task: TaskId,
        raised: &mut Raised,
        keep: impl FnMut(TaskId, Turn) -> bool,
    );

    fn look_up(&self, task: TaskId) -> (&Ticket, Rank, Turn);

    /// Until it is found `quick`, and again once it is not, none of its tasks can sprint.
    fn note_speed(&self, propagator: PropagatorId, quick: bool);
}

pub(crate) struct Scheduler {
    state: Mutex<State>,
    work: Condvar,
    stealers: Box<[Stealer]>,
    /// What threads spin on: how many rounds have started, how often work has come from outside,
    /// and how often the network has come to rest. They order nothing; the lock does.
    rounds: AtomicU64,
    calls: AtomicU64,
    rests: AtomicU64,
}

#[derive(Default)]
struct State {
    agenda: Agenda,
    /// Workers in the current round. Only their deques hold tasks.
    firing: usize,
    /// Other threads that are writing.
    visitors: usize,
    idlers: Idlers,
    /// Lent to the one worker that sprints.
    track: Track,
    /// The last round that was found worth sharing.
    long_round: u64,
    stopped: bool,
    /// Who waits for the network to come to rest.
    waiting: Vec<Waker>,
}

impl State {
    fn is_idle(&self) -> bool {
        self.firing == 0 && self.visitors == 0 && self.agenda.is_empty()
    }

    fn has_round_to_start(&self) -> bool {
        self.firing == 0 && !self.agenda.is_empty()
    }

    fn lets_sprint_go_on(&self) -> bool {
        !self.stopped && !self.agenda.has_urgent()
    }
}

impl Scheduler {
    /// A scheduler, and the deque that each of its workers must pass to [`work`](Self::work).
    pub fn new(workers: usize) -> (Self, Vec<Deque>) {
        let deques: Vec<_> = (0..workers).map(|_| Deque::new()).collect();
        let scheduler = Self {
            state: Mutex::new(State::default()),
            work: Condvar::new(),
            stealers: deques.iter().map(Deque::stealer).collect(),
            rounds: AtomicU64::new(0),
            calls: AtomicU64::new(0),
            rests: AtomicU64::new(0),
        };
        (scheduler, deques)
    }

    pub fn workers(&self) -> usize {
        self.stealers.len()
    }

    /// Runs tasks until the scheduler is stopped.
    pub fn work(&self, deque: &Deque, runner: &mut impl Runner) {
        let (mut raised, mut was_long) = (Raised::new(), false);
        let mut pace = Pace::new();
        let mut state = self.state.lock();
        while !state.stopped {
            let mut next = self.start_round(&mut state, deque);
            if next.is_none() {
                (state, next) = self.idle(state, deque, was_long);
                pace.start_afresh();
            }
            if next.is_none() {
                continue;
            }
            state.firing += 1;
            self.offer_round(state);

            let watch = Stopwatch::start();
            while let Some(task) = next {
                runner.run(task, &mut raised);
                pace.note(task);
                next = deque.pop().or_else(|| self.steal(deque));
            }
            runner.rest(&mut raised);
            let took = watch.elapsed();
            was_long = took >= PATIENCE;
            let should_sprint = pace.end_round(took, was_long && self.workers() > 1, runner);
            state = self.leave_round(&mut raised);

            if should_sprint && state.has_round_to_start() {
                let (taken, mut track) =
                    (state.agenda.take_ahead(), std::mem::take(&mut state.track));
                state.firing += 1;
                drop(state);
                let may_go_on = || self.state.lock().lets_sprint_go_on();
                pace.end_sprint(taken.len(), track.sprint(taken, runner, &mut raised, may_go_on));
                state = self.leave_round(&mut raised);
                state.track = track;
            }
        }
    }

    /// Starts a round, if one is due, and gives its first task.
    fn start_round(&self, state: &mut State, deque: &Deque) -> Option<TaskId> {
        let round = (state.firing == 0).then(|| state.agenda.next_round())??;
        self.rounds.fetch_add(1, Relaxed);
        let (&first, others) = round.split_first()?;
        others.iter().for_each(|&task| deque.push(task));
        state.agenda.recycle(round);
        Some(first)
    }

    fn leave_round(&self, raised: &mut Raised) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.agenda.extend(raised);
        raised.clear();
        state.firing -= 1;
        self.note_if_idle(&mut state);
        state
    }

    fn note_if_idle(&self, state: &mut State) {
        if state.is_idle() {
            self.rests.fetch_add(1, Relaxed);
            state.waiting.drain(..).for_each(Waker::wake);
        }
    }

    fn steal(&self, into: &Deque) -> Option<TaskId> {
        self.stealers.iter().find_map(|stealer| stealer.steal(into))
    }

    /// Runs one task on this thread, as a round of its own: the next by rank, or any that `choice`
    /// picks. Returns false if there is none to run now.
    pub fn step(&self, choice: Option<u64>, runner: &mut impl Runner) -> bool {
        let mut state = self.state.lock();
        let Some(task) = (state.firing == 0).then(|| state.agenda.take_one(choice)).flatten()
        else {
            return false;
        };
        state.firing += 1;
        drop(state);
        let mut raised = Raised::new();
        runner.run(task, &mut raised);
        runner.rest(&mut raised);
        self.release(self.leave_round(&mut raised));
        true
    }

    /// Counts this thread as a writer until it calls [`leave`](Self::leave).
    pub fn enter(&self) {
        self.state.lock().visitors += 1;
    }

    pub fn leave(&self, raised: &Raised) {
        let mut state = self.state.lock();
        if state.firing == 0 && state.agenda.is_empty() {
            state.agenda.start_sweep();
        }
        state.agenda.feed(raised);
        state.visitors -= 1;
        self.note_if_idle(&mut state);
        self.release(state);
    }

    pub fn is_idle(&self) -> bool {
        self.state.lock().is_idle()
    }

    /// Ready once the network has been idle at some moment since the first poll, which it notes in
    /// `since`. That first poll waits a moment, so that small work needs no thread to be woken.
    pub fn poll_idle(&self, since: &mut Option<u64>, context: &Context) -> Poll<()> {
        let rests = || self.rests.load(Relaxed);
        let mut state = self.state.lock();
        if since.is_none() && !state.is_idle() {
            let before = *since.insert(rests());
            drop(state);
            spin_until(2 * PATIENCE, || rests() != before);
            state = self.state.lock();
        }
        if state.is_idle() || *since != Some(rests()) {
            return Poll::Ready(());
        }
        if !state.waiting.iter().any(|waker| waker.will_wake(context.waker())) {
            state.waiting.push(context.waker().clone());
        }
        Poll::Pending
    }

    /// Ends the workers, once the current round is done.
    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.work.notify_all();
    }
}
