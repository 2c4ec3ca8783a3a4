//! The tasks that wait to fire, by rank.

use std::collections::BTreeMap;

use super::rank::Rank;
use crate::id::TaskId;

/// How many rounds a cycle may have in a row once more has been told to the network.
const PATIENCE: u32 = 64;

/// Sweeps up the ranks and starts again from the bottom, so that a steady stream of input does not
/// starve the high ranks. It stays at a rank until that rank's cycles have converged.
#[derive(Default)]
pub(super) struct Agenda {
    waiting: BTreeMap<Rank, Vec<TaskId>>,
    sweep: Rank,
    /// The rounds at the sweep's rank so far, and whether anything was told during them.
    rounds: u32,
    fed: bool,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn extend(&mut self, tasks: impl IntoIterator<Item = (Rank, TaskId)>) {
        let mut tasks = tasks.into_iter().peekable();
        while let Some((rank, task)) = tasks.next() {
            let round = self.waiting.entry(rank).or_default();
            round.push(task);
            while let Some((_, task)) = tasks.next_if(|(next, _)| *next == rank) {
                round.push(task);
            }
        }
    }

    /// Adds tasks that a write from outside has raised.
    pub fn feed(&mut self, tasks: Vec<(Rank, TaskId)>) {
        if self.is_empty() {
            self.sweep = Rank::default();
        }
        self.fed = true;
        self.extend(tasks);
    }

    pub fn next_round(&mut self) -> Option<Vec<TaskId>> {
        let rank = self.next_rank()?;
        self.waiting.remove(&rank)
    }

    pub fn take_one(&mut self, choice: Option<u64>) -> Option<TaskId> {
        let (rank, choice) = match choice {
            None => (self.next_rank()?, 0),
            Some(choice) => {
                let ranks = self.waiting.len().max(1) as u64;
                (*self.waiting.keys().nth((choice % ranks) as usize)?, choice / ranks)
            }
        };
        let round = self.waiting.get_mut(&rank)?;
        let task = round.swap_remove((choice % round.len() as u64) as usize);
        if round.is_empty() {
            self.waiting.remove(&rank);
        }
        Some(task)
    }

    fn next_rank(&mut self) -> Option<Rank> {
        let lowest = *self.waiting.first_key_value()?.0;
        if lowest == Rank::URGENT {
            return Some(lowest);
        }
        let move_on = self.fed && self.rounds >= PATIENCE;
        let from = if move_on { self.sweep.next() } else { self.sweep };
        let rank = self.waiting.range(from..).next().map_or(lowest, |(rank, _)| *rank);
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
        agenda.feed(vec![task(1), task(2)]);
        let served = (0..=PATIENCE).any(|_| {
            let round = agenda.next_round().unwrap();
            agenda.feed(vec![task(1)]);
            round == [task(2).1]
        });
        assert!(served);
    }

    #[test]
    fn a_cycle_that_nothing_feeds_converges_before_what_it_feeds_fires() {
        let mut agenda = Agenda::default();
        agenda.feed(vec![task(1), task(2)]);
        for _ in 0..10 * PATIENCE {
            assert_eq!(agenda.next_round().unwrap(), [task(1).1]);
            agenda.extend([task(1)]);
        }
    }
}
