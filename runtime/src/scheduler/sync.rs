//! The scheduler's primitives. In this crate's unit tests they are the model checker's, so those
//! tests start no network; the integration tests do.

#[cfg(not(test))]
use std::sync as primitives;
use std::sync::PoisonError;
use std::time::Duration;

#[cfg(test)]
use loom::sync as primitives;
pub(super) use primitives::MutexGuard;
pub(super) use primitives::atomic::AtomicBool;

pub(crate) use self::deque::{Deque, Stealer};
pub(super) use self::time::{Stopwatch, spin_until};

/// Never poisoned: no user code runs under it.
pub(super) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Condvar(primitives::Condvar);

impl Condvar {
    pub fn new() -> Self {
        Self(primitives::Condvar::new())
    }

    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_for<'a, T>(&self, guard: MutexGuard<'a, T>, time: Duration) -> MutexGuard<'a, T> {
        self.0.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

#[cfg(not(test))]
mod time {
    use std::time::{Duration, Instant};

    pub(crate) struct Stopwatch(Instant);

    impl Stopwatch {
        pub fn start() -> Self {
            Self(Instant::now())
        }

        pub fn elapsed(&self) -> Duration {
            self.0.elapsed()
        }
    }

    /// Keeps the thread awake until `done`, or for `time`, and says whether it was `done`. It
    /// offers its core to other threads throughout, since it may be waiting for one of them.
    pub(crate) fn spin_until(time: Duration, done: impl Fn() -> bool) -> bool {
        const SPINS_PER_YIELD: usize = 32;
        let watch = Stopwatch::start();
        while watch.elapsed() < time {
            for _ in 0..SPINS_PER_YIELD {
                if done() {
                    return true;
                }
                std::hint::spin_loop();
            }
            std::thread::yield_now();
        }
        false
    }
}

/// A model has no time: every wait that time would end has ended.
#[cfg(test)]
mod time {
    use std::time::Duration;

    pub(crate) struct Stopwatch;

    impl Stopwatch {
        pub fn start() -> Self {
            Self
        }

        pub fn elapsed(&self) -> Duration {
            Duration::from_secs(1)
        }
    }

    pub(crate) fn spin_until(_: Duration, done: impl Fn() -> bool) -> bool {
        done()
    }
}

#[cfg(not(test))]
mod deque {
    use crate::id::TaskId;

    pub(crate) struct Deque(crossbeam_deque::Worker<TaskId>);

    pub(crate) struct Stealer(crossbeam_deque::Stealer<TaskId>);

    impl Deque {
        pub fn new() -> Self {
            Self(crossbeam_deque::Worker::new_fifo())
        }

        pub fn stealer(&self) -> Stealer {
            Stealer(self.0.stealer())
        }

        pub fn push(&self, task: TaskId) {
            self.0.push(task);
        }

        pub fn pop(&self) -> Option<TaskId> {
            self.0.pop()
        }
    }

    impl Stealer {
        pub fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        /// Takes a task, and moves some more to `into`.
        pub fn steal(&self, into: &Deque) -> Option<TaskId> {
            std::iter::repeat_with(|| self.0.steal_batch_and_pop(&into.0))
                .find(|attempt| !attempt.is_retry())?
                .success()
        }
    }
}

/// A deque whose every operation the model checker can see.
#[cfg(test)]
mod deque {
    use std::collections::VecDeque;
    use std::sync::Arc;

    use super::Mutex;
    use crate::id::TaskId;

    pub(crate) struct Deque(Arc<Mutex<VecDeque<TaskId>>>);

    pub(crate) type Stealer = Deque;

    impl Deque {
        pub fn new() -> Self {
            Self(Arc::new(Mutex::new(VecDeque::new())))
        }

        pub fn stealer(&self) -> Stealer {
            Self(Arc::clone(&self.0))
        }

        pub fn push(&self, task: TaskId) {
            self.0.lock().push_back(task);
        }

        pub fn pop(&self) -> Option<TaskId> {
            self.0.lock().pop_front()
        }

        pub fn is_empty(&self) -> bool {
            self.0.lock().is_empty()
        }

        pub fn steal(&self, _into: &Self) -> Option<TaskId> {
            self.pop()
        }
    }
}
