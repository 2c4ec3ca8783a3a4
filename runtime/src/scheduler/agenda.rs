//! The tasks that wait to fire, by rank.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::rank::Rank;
use crate::id::TaskId;

/// How many rounds a cycle may have in a row once more has been told to the network.
const LONGEST_STAY: u32 = 64;

/// Sweeps up the ranks and starts again from the bottom, so that a steady stream of input does not
/// starve the high ranks. It stays at a rank until that rank's cycles have converged.
#[derive(Default)]
pub(super) struct Agenda {
    waiting: HashMap<Rank, Vec<TaskId>>,
    /// The keys of `waiting`.
    ranks: BTreeSet<Rank>,
    /// An emptied round, whose room the next new one takes over.
    spare: Vec<TaskId>,
    sweep: Rank,
    /// The rounds at the sweep's rank so far, and whether anything was told during them.
    rounds: u32,
    fed: bool,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn extend(&mut self, tasks: &[(Rank, TaskId)]) {
        for tasks in tasks.chunk_by(|a, b| a.0 == b.0) {
            let round = self.waiting.entry(tasks[0].0).or_insert_with_key(|&rank| {
                self.ranks.insert(rank);
                std::mem::take(&mut self.spare)
            });
            round.extend(tasks.iter().map(|&(_, task)| task));
        }
    }

    pub fn start_sweep(&mut self) {
        self.sweep = Rank::default();
    }

    /// Adds tasks that a write from outside has raised.
    pub fn feed(&mut self, tasks: &[(Rank, TaskId)]) {
        self.fed = true;
        self.extend(tasks);
    }

    pub fn next_round(&mut self) -> Option<Vec<TaskId>> {
        let rank = self.next_rank()?;
        self.remove(rank)
    }

    pub fn has_urgent(&self) -> bool {
        self.ranks.first() == Some(&Rank::URGENT)
    }

    /// All the tasks that this sweep has yet to come to.
    pub fn take_ahead(&mut self) -> Vec<TaskId> {
        let ranks = self.ranks.split_off(&self.sweep);
        ranks.iter().filter_map(|rank| self.waiting.remove(rank)).flatten().collect()
    }

    pub fn recycle(&mut self, mut round: Vec<TaskId>) {
        round.clear();
        self.spare = round;
    }

    pub fn take_one(&mut self, choice: Option<u64>) -> Option<TaskId> {
        let (rank, choice) = match choice {
            None => (self.next_rank()?, 0),
            Some(choice) => {
                let ranks = self.ranks.len().max(1) as u64;
                (*self.ranks.iter().nth((choice % ranks) as usize)?, choice / ranks)
            }
        };
        let round = self.waiting.get_mut(&rank)?;
        let task = round.swap_remove((choice % round.len() as u64) as usize);
        if round.is_empty() {
            self.spare = self.remove(rank)?;
        }
        Some(task)
    }

    fn remove(&mut self, rank: Rank) -> Option<Vec<TaskId>> {
        self.ranks.remove(&rank);
        self.waiting.remove(&rank)
    }

    fn next_rank(&mut self) -> Option<Rank> {
        let lowest = *self.ranks.first()?;
        if lowest == Rank::URGENT {
            return Some(lowest);
        }
        let move_on = self.fed && self.rounds >= LONGEST_STAY;
        let from = if move_on { self.sweep.next() } else { self.sweep };
        let rank = *self.ranks.range(from..).next().unwrap_or(&lowest);
        if rank != self.sweep || move_on {
            (self.sweep, self.rounds, self.fed) = (rank, 0, false);
        }
        self.rounds = self.rounds.saturating_add(1);
        Some(rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::PropagatorId;

    fn task(rank: u32) -> (Rank, TaskId) {
        (Rank(rank), PropagatorId(rank).task(0))
    }

    #[test]
    fn steady_input_does_not_starve_a_high_rank() {
        let mut agenda = Agenda::default();
        agenda.feed(&[task(1), task(2)]);
        let served = (0..=LONGEST_STAY).any(|_| {
            let round = agenda.next_round().unwrap();
            agenda.feed(&[task(1)]);
            round == [task(2).1]
        });
        assert!(served);
    }

    #[test]
    fn a_cycle_that_nothing_feeds_converges_before_what_it_feeds_fires() {
        let mut agenda = Agenda::default();
        agenda.feed(&[task(1), task(2)]);
        for _ in 0..10 * LONGEST_STAY {
            assert_eq!(agenda.next_round().unwrap(), [task(1).1]);
            agenda.extend(&[task(1)]);
        }
    }
}
