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
use crate::id::TaskId;

/// Tasks that take less than this each gain little from being shared.
pub(super) const QUICK: Duration = Duration::from_micros(2);

/// How many tasks to run between two looks at the clock and at the other threads.
pub(super) const LAP: u32 = 64;

/// How far a sprint may fall behind a quick pace. Less may be the operating system's doing.
const SLACK: Duration = Duration::from_millis(1);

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
        let (mut run, mut behind, mut last) = (0, Duration::ZERO, None);
        loop {
            let (watch, mut lap) = (Stopwatch::start(), 0);
            while lap < LAP
                && let Some(task) = self.pop()
            {
                runner.run_ahead(task, left, |woken, turn| self.add(woken, turn));
                lap += 1;
                // One that was quick because it had nothing to do may be very slow now.
                if last.replace(task.propagator) != Some(task.propagator) && watch.elapsed() > SLACK
                {
                    break;
                }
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
