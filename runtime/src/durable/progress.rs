//! How far the scribe has got, for those who wait for it.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::StoreError;
use super::disk::Stored;

/// How long after a failure the scribe tries again. Each try may repair the file, or copy it.
const RETRY: Duration = Duration::from_secs(1);

/// The longest that a pass waits for writers to join it.
const GATHERING: Duration = Duration::from_micros(300);

/// A moment in a network's life. See [`mark`](crate::hooks::mark).
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    /// The first pass to start after it.
    pass: u64,
}

#[derive(Default)]
pub(super) struct Progress {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    /// Whether another pass is wanted.
    due: bool,
    stopping: bool,
    /// The numbers of the last pass to start, to succeed, and to end either way.
    started: u64,
    saved: u64,
    ended: u64,
    /// Why that one failed, if it did.
    failure: Option<StoreError>,
    waiters: Vec<Waker>,
    /// How many were waiting when the last pass ended.
    crowd: usize,
}

/// A cell has changed.
impl Wake for Progress {
    fn wake(self: Arc<Self>) {
        self.mark();
    }
}

impl Progress {
    /// Asks for a pass.
    pub fn mark(&self) -> Mark {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.due, true) {
            self.work.notify_one();
        }
        Mark { pass: state.started + 1 }
    }

    pub fn poll(&self, Mark { pass }: Mark, waker: &Waker) -> Poll<Stored<()>> {
        let mut state = self.state.lock();
        match &state.failure {
            _ if state.saved >= pass => Poll::Ready(Ok(())),
            Some(failure) if state.ended >= pass => Poll::Ready(Err(failure.clone())),
            _ => {
                if !state.waiters.last().is_some_and(|last| last.will_wake(waker)) {
                    state.waiters.push(waker.clone());
                    if state.waiters.len() == state.crowd {
                        self.work.notify_one();
                    }
                }
                Poll::Pending
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        !state.due && state.saved == state.started
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.state.lock().failure.clone()
    }

    /// Blocks until a pass should start, and says whether that is the last.
    pub fn wait_for_work(&self) -> bool {
        let (mut state, until) = (self.state.lock(), Instant::now() + GATHERING);
        match state.failure {
            Some(_) => _ = self.work.wait_while_for(&mut state, |state| !state.stopping, RETRY),
            None => self.work.wait_while(&mut state, |state| !state.due && !state.stopping),
        }
        // Writers that have just been answered are likely to write again. Starting without them would
        // split the crowd in two, which then take turns, each with half a commit's worth.
        if state.crowd > 1 {
            self.work.wait_while_until(
                &mut state,
                |state| state.waiters.len() < state.crowd,
                until,
            );
        }
        state.stopping
    }

    pub fn start_pass(&self) {
        let mut state = self.state.lock();
        (state.due, state.started) = (false, state.started + 1);
    }

    pub fn end_pass(&self, outcome: Stored<()>) {
        let mut state = self.state.lock();
        state.ended = state.started;
        match &outcome {
            Ok(()) => state.saved = state.started,
            Err(error) if state.failure.as_ref() != Some(error) => tracing::error!("{error}"),
            Err(_) => {}
        }
        state.failure = outcome.err();
        let waiters = std::mem::take(&mut state.waiters);
        state.crowd = waiters.len();
        drop(state);
        waiters.into_iter().for_each(Waker::wake);
    }

    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.work.notify_one();
    }
}
