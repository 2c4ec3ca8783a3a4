//! One worker running quick tasks by itself, in the order of their [turns](Turn).
//!
//! Rank order lets workers share, but it leaps about in memory and takes the lock for every round.
//! Where a firing takes nanoseconds, those two are most of the cost. So a worker that finds itself
//! alone with quick tasks takes all that are waiting, as one round, and goes on with those that they
//! raise. It hands the rest back once they turn slow, or at a task that cannot sprint: anything but
//! a closure, one on a cycle, or one whose propagator was not quick in its last round.
//!
//! The first waiting task of either order has no waiting task that feeds it. So changing between
//! the two wastes no firing.
//!
//! A task on the track has its ticket lowered. The sprint itself will run it or raise it, and a
//! writer from outside puts it on the agenda for a later round, so no wake-up is lost.

use std::time::Duration;

use super::rank::Turn;
use super::sync::Stopwatch;
use super::{Raised, Runner};
use crate::id::{PropagatorId, TaskId};

/// Tasks that take less than this each gain little from being shared.
const QUICK: Duration = Duration::from_micros(2);

/// How many tasks to run between two looks at the clock and at the other threads.
const LAP: u32 = 64;

/// How far a sprint may fall behind a quick pace. Less may be the operating system's doing.
const SLACK: Duration = Duration::from_millis(1);

/// Decides when to sprint.
pub(super) struct Pace {
    /// How many tasks this worker has run in rounds too short to share, and how many it must.
    tasks: usize,
    needed: usize,
    /// The tasks that it has run in this round, and their propagators.
    in_round: u32,
    propagators: Vec<PropagatorId>,
}

impl Pace {
    const NEEDED: usize = 2 * LAP as usize;

    pub fn new() -> Self {
        Self { tasks: 0, needed: Self::NEEDED, in_round: 0, propagators: Vec::new() }
    }

    pub fn start_afresh(&mut self) {
        (self.tasks, self.needed) = (0, Self::NEEDED);
    }

    #[inline]
    pub fn note(&mut self, task: TaskId) {
        self.in_round = self.in_round.saturating_add(1);
        if self.propagators.last() != Some(&task.propagator) {
            self.propagators.push(task.propagator);
        }
    }

    /// Ends a round that `took` this long, and says whether to sprint now.
    pub fn end_round(&mut self, took: Duration, worth_sharing: bool, runner: &impl Runner) -> bool {
        let tasks = std::mem::take(&mut self.in_round);
        let quick = took < QUICK * tasks;
        self.propagators.drain(..).for_each(|propagator| runner.note_speed(propagator, quick));
        self.tasks = if worth_sharing { 0 } else { self.tasks + tasks as usize };
        self.tasks >= self.needed
    }

    /// Taking tasks and handing them back has a cost, so each futile sprint puts the next off longer.
    pub fn end_sprint(&mut self, taken: usize, run: usize) {
        (self.tasks, self.needed) = (0, if run < taken { 2 * self.needed } else { Self::NEEDED });
    }
}

/// The tasks that wait in a sprint.
#[derive(Default)]
pub(super) struct Track {
    /// A bit for each position, and the task at each whose bit is set.
    waiting: Vec<u64>,
    tasks: Vec<TaskId>,
    len: usize,
    /// All that wait are at or after `position`. None at or after `barrier` may run.
    position: usize,
    barrier: usize,
}

impl Track {
    /// Runs `taken` and what follows from them, for as long as they are quick and `may_go_on` holds.
    /// It adds the rest to `left`, and gives the number that it has run.
    pub fn sprint(
        &mut self,
        taken: Vec<TaskId>,
        runner: &mut impl Runner,
        left: &mut Raised,
        may_go_on: impl Fn() -> bool,
    ) -> usize {
        (self.position, self.barrier) = (0, usize::MAX);
        for task in taken {
            let (ticket, rank, turn) = runner.look_up(task);
            if self.add(task, turn) { ticket.lower() } else { left.push((rank, task)) }
        }
        let (mut run, mut behind) = (0, Duration::ZERO);
        loop {
            let (watch, mut lap) = (Stopwatch::start(), 0);
            while lap < LAP
                && let Some(task) = self.pop()
            {
                runner.run_ahead(task, left, |woken, turn| self.add(woken, turn));
                lap += 1;
            }
            let before = left.len();
            runner.rest(left);
            run += lap as usize;
            behind = (behind + watch.elapsed()).saturating_sub(QUICK * LAP);
            if lap < LAP || behind > SLACK || left.len() > before || !may_go_on() {
                break;
            }
        }
        self.barrier = usize::MAX;
        while let Some(task) = self.pop() {
            let (ticket, rank, _) = runner.look_up(task);
            left.extend(ticket.raise().then_some((rank, task)));
        }
        run
    }

    /// Returns false if the task must wait for a later round, and then so must all after it.
    #[inline]
    fn add(&mut self, task: TaskId, turn: Turn) -> bool {
        let position = turn.position();
        let (word, bit) = (position / 64, 1 << (position % 64));
        // In a network that is growing, turns may be out of date, and two may be equal.
        let is_taken = self.waiting.get(word).is_some_and(|word| word & bit != 0);
        if is_taken && self.tasks[position] == task {
            return true;
        }
        if is_taken || !turn.can_sprint() || !(self.position..self.barrier).contains(&position) {
            self.barrier = self.barrier.min(position);
            return false;
        }
        if self.waiting.len() <= word {
            self.waiting.resize(word + 1, 0);
            self.tasks.resize((word + 1) * 64, task);
        }
        self.waiting[word] |= bit;
        self.tasks[position] = task;
        self.len += 1;
        true
    }

    #[inline]
    fn pop(&mut self) -> Option<TaskId> {
        let left = self.len.checked_sub(1)?;
        let first = self.position / 64;
        let word = first + self.waiting[first..].iter().position(|&word| word != 0)?;
        self.position = word * 64 + self.waiting[word].trailing_zeros() as usize;
        (self.position < self.barrier).then(|| {
            self.waiting[word] &= self.waiting[word] - 1;
            self.len = left;
            self.tasks[self.position]
        })
    }
}
