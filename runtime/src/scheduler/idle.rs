//! What a worker does while it has no task.
//!
//! Waking a thread costs tens of microseconds, and sharing a round moves its cells between caches.
//! Both are more than a small round takes. So an idle worker stays awake for a moment, and joins
//! another's round only once that has proved to be long.
//!
//! No result depends on any of this, since the worker that starts a round finishes it if no other
//! comes. A worker that watches goes to sleep only after it has found nothing to steal, and a round
//! that starts with none watching calls one.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::sync::{Deque, MutexGuard, Stopwatch, spin_until};
use super::{Scheduler, State};
use crate::id::TaskId;

/// How long a round must have run to be worth sharing.
pub(super) const PATIENCE: Duration = Duration::from_micros(50);

/// How long an idle worker stays awake.
const LINGER: Duration = Duration::from_micros(200);

/// After that, how often one looks in on a worker that runs short rounds alone.
const NAP: Duration = Duration::from_millis(1);

/// How many of the idle workers do what.
#[derive(Default)]
pub(super) struct Idlers {
    spinning: usize,
    napping: usize,
    asleep: usize,
    /// Whether one has been woken and has yet to run.
    called: bool,
}

impl Idlers {
    fn any_watching(&self) -> bool {
        self.spinning + self.napping > 0 || self.called
    }
}

type Locked<'a> = MutexGuard<'a, State>;

impl Scheduler {
    /// Waits until there is a round to start, a task to steal, or the scheduler has stopped.
    ///
    /// An `eager` worker has just found sharing worthwhile, and does not wait for proof again.
    pub(super) fn idle<'a>(
        &'a self,
        mut state: Locked<'a>,
        deque: &Deque,
        mut eager: bool,
    ) -> (Locked<'a>, Option<TaskId>) {
        let mut awake = Stopwatch::start();
        // The round that was running before the last spin, if that took its whole time.
        let mut watched = None;
        while !state.stopped && !state.has_round_to_start() {
            let round = self.rounds.load(Relaxed);
            let is_long = watched == Some(round) || state.long_round == round;
            if state.firing > 0
                && (is_long || eager)
                && let Some(task) = self.steal(deque)
            {
                if is_long {
                    state.long_round = round;
                }
                return (state, Some(task));
            }

            let is_spare = state.firing == 0 && state.idlers.spinning > 0;
            if !is_spare && (watched.is_none() || awake.elapsed() < LINGER) {
                (state, watched) = self.spin(state, eager);
                continue;
            }
            let has_short_rounds = state.firing > 0 && !is_long;
            if has_short_rounds && !state.idlers.any_watching() {
                state.idlers.napping += 1;
                state = self.work.wait_for(state, NAP);
                state.idlers.napping -= 1;
            } else {
                state.idlers.asleep += 1;
                state = self.work.wait(state);
                state.idlers.asleep -= 1;
                awake = Stopwatch::start();
            }
            (state.idlers.called, watched, eager) = (false, None, false);
        }
        (state, None)
    }

    /// Spins with the lock released. If nothing came up, it gives the round that it has watched.
    fn spin<'a>(&'a self, mut state: Locked<'a>, eager: bool) -> (Locked<'a>, Option<u64>) {
        let (calls, round) = (self.calls.load(Relaxed), self.rounds.load(Relaxed));
        state.idlers.spinning += 1;
        drop(state);
        let cut_short = spin_until(PATIENCE, || {
            self.calls.load(Relaxed) != calls || eager && self.rounds.load(Relaxed) != round
        });
        let mut state = self.state.lock();
        state.idlers.spinning -= 1;
        (state, (!cut_short).then_some(round))
    }

    /// Unlocks, and calls a worker if there is a round to start.
    pub(super) fn release(&self, state: Locked<'_>) {
        if !state.has_round_to_start() {
            return;
        }
        let needs_waking = state.idlers.spinning == 0;
        self.wake_if(needs_waking, state);
        // After the unlocking, since the spinning worker locks at once.
        self.calls.fetch_add(1, Relaxed);
    }

    /// Unlocks, and sees to it that a worker watches the round, if that has tasks to spare.
    pub(super) fn offer_round(&self, state: Locked<'_>) {
        let unwatched = !state.idlers.any_watching();
        self.wake_if(unwatched && self.stealers.iter().any(|deque| !deque.is_empty()), state);
    }

    fn wake_if(&self, wanted: bool, mut state: Locked<'_>) {
        let idlers = &mut state.idlers;
        let wake = wanted && !idlers.called && idlers.napping + idlers.asleep > 0;
        idlers.called |= wake;
        drop(state);
        if wake {
            self.work.notify_one();
        }
    }
}
