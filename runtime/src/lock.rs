//! Waiting for a lock that is held for one batch.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Longer than a batch takes, and about what going to sleep and being woken cost.
const SPIN: Duration = Duration::from_micros(300);

/// Locks, and stays awake for a while if another thread has the lock.
#[inline]
pub fn lock_soon<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|| wait(mutex))
}

#[cold]
fn wait<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let started = Instant::now();
    while started.elapsed() < SPIN {
        std::thread::yield_now();
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
    }
    mutex.lock()
}
