//! Whether a task is already due to fire, so that its wake-ups coalesce.

use std::sync::atomic::Ordering;

use super::sync::AtomicU64;

/// A bit for each lane of one propagator.
pub(crate) struct Ticket(AtomicU64);

impl Ticket {
    pub fn new(raised: u64) -> Self {
        Self(AtomicU64::new(raised))
    }

    /// Returns true if the caller must put the task on the agenda.
    pub fn raise(&self, lane: usize) -> bool {
        self.0.fetch_or(1 << lane, Ordering::AcqRel) & 1 << lane == 0
    }

    /// A read-modify-write, so that it acquires what every earlier `raise` released.
    pub fn lower(&self, lane: usize) {
        self.0.fetch_and(!(1 << lane), Ordering::AcqRel);
    }

    pub fn lower_all(&self) {
        self.0.swap(0, Ordering::AcqRel);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Acquire) != 0
    }
}
