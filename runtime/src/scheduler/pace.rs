//! When a worker should [sprint](super::sprint), going by its last rounds.

use std::time::Duration;

use super::Runner;
use super::sprint::{LAP, QUICK};
use crate::id::{PropagatorId, TaskId};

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
