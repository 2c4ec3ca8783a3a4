//! Whether a task is already due to fire, so that its wake-ups coalesce.

use std::sync::atomic::Ordering;

use super::sync::AtomicBool;

pub(crate) struct Ticket(AtomicBool);

impl Ticket {
    pub fn new(raised: bool) -> Self {
        Self(AtomicBool::new(raised))
    }

    /// Returns true if the caller must put the task on the agenda.
    #[inline]
    pub fn raise(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }

    /// A read-modify-write, so that it acquires what every earlier `raise` released.
    #[inline]
    pub fn lower(&self) {
        self.0.swap(false, Ordering::AcqRel);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}
