//! One run of a propagator, or one write from outside.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fault::{FaultKind, panic_message};
use crate::hooks::Stamp;
use crate::id::{PropagatorId, TaskId};
use crate::lattice::Lattice;
use crate::network::Core;

pub struct Firing<'a> {
    pub(crate) core: &'a Core,
    /// Who is firing. It has no meaning in a write from outside.
    pub(crate) task: TaskId,
    /// The stamps that every offer of this firing rests on.
    pub(crate) used: Vec<Stamp>,
    /// Whether a single cell has taken a stamped write from it yet.
    pub(crate) has_written: bool,
    pub(crate) woken: Vec<TaskId>,
    /// How often it has gone round its cycle by itself. Each time counts as one more firing.
    pub(crate) repeats: u32,
}

impl<'a> Firing<'a> {
    pub(crate) fn new(core: &'a Core) -> Self {
        Self {
            core,
            task: PropagatorId(0).task(0),
            used: Vec::new(),
            has_written: false,
            woken: Vec::new(),
            repeats: 0,
        }
    }

    /// Runs the user's code. A panic in it becomes a fault of this propagator.
    #[inline(always)]
    pub(crate) fn attempt<T>(&self, code: impl FnOnce() -> T) -> Option<T> {
        // A result that `catch_unwind` returned would pass through memory, and stall a join's loop.
        let mut result = None;
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| result = Some(code()))) {
            self.fault(FaultKind::Panicked(panic_message(&*panic)));
        }
        result
    }

    /// The value, if its lattice admits it.
    pub(crate) fn admit<L: Lattice>(&self, mut value: L) -> Option<L> {
        value.admit().map_err(|invalid| self.fault(FaultKind::Refused(invalid))).ok()?;
        Some(value)
    }

    #[cold]
    pub(crate) fn fault(&self, kind: FaultKind) {
        self.core.report(self.task, kind);
    }

    /// Where this task starts its walks over shards.
    pub(crate) fn first_shard(&self) -> usize {
        self.task.index() % self.core.lanes() * crate::id::SHARDS / self.core.lanes()
    }
}
