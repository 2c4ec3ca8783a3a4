//! The cells and propagators of a running network.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::blueprint::{CellSpec, PropagatorSpec};
use crate::cell::Stored;
use crate::id::{CellId, PropagatorId, TaskId};
use crate::propagator::{Body, Kind};
use crate::scheduler::Ticket;
use crate::scheduler::rank::{Rank, Turn};

pub(crate) struct LiveCell {
    pub id: CellId,
    pub spec: CellSpec,
    /// A companion has none.
    pub store: Option<Stored>,
    pub shared: AtomicBool,
    /// The propagator of a view.
    pub computed_by: OnceLock<PropagatorId>,
}

pub(crate) struct LivePropagator {
    pub spec: PropagatorSpec,
    pub kind: Kind,
    /// Set before it is first on the agenda.
    pub body: OnceLock<Box<dyn Body>>,
    /// One for each lane of an operator, and for each member of any other.
    pub tasks: Box<[Task]>,
    /// Each task's turn. A sprint needs nothing else of those that it wakes, so they are kept dense.
    turns: Box<[AtomicU32]>,
    quick: AtomicBool,
}

pub(crate) struct Task {
    pub ticket: Ticket,
    pub running: AtomicBool,
    rank: AtomicU32,
    /// The period of its last firing, and how often it has fired in that.
    pub period: AtomicU32,
    pub firings: AtomicU32,
}

impl LivePropagator {
    /// Its tickets start raised, so that nothing schedules it before it has a body.
    pub fn new(spec: PropagatorSpec, lanes: usize) -> Self {
        let kind = spec.recipe.kind();
        let task = |_| Task {
            ticket: Ticket::new(true),
            running: AtomicBool::default(),
            rank: AtomicU32::default(),
            period: AtomicU32::default(),
            firings: AtomicU32::default(),
        };
        let tasks = if kind == Kind::Operator { lanes } else { spec.recipe.members() };
        let turns = (0..tasks).map(|_| AtomicU32::default()).collect();
        Self {
            spec,
            kind,
            body: OnceLock::new(),
            tasks: (0..tasks).map(task).collect(),
            turns,
            quick: AtomicBool::new(false),
        }
    }

    pub fn place(&self, member: usize, rank: Rank, turn: Turn) {
        for lane in self.lanes(member) {
            self.tasks[lane].rank.store(rank.0, Relaxed);
            self.turns[lane].store(turn.0, Relaxed);
        }
    }

    #[inline]
    pub fn rank(&self, task: usize) -> Rank {
        Rank(self.tasks[task].rank.load(Relaxed))
    }

    #[inline]
    pub fn turn(&self, task: usize) -> Turn {
        Turn(self.turns[task].load(Relaxed)).sprinting_only_if(self.quick.load(Relaxed))
    }

    pub fn set_quick(&self, quick: bool) {
        // Every firing reads this cache line, so it is written only for a change.
        if self.quick.load(Relaxed) != quick {
            self.quick.store(quick, Relaxed);
        }
    }

    /// The tasks that are one propagator to its user: all the lanes of an operator, or one member.
    pub fn lanes(&self, task: usize) -> Range<usize> {
        if self.kind == Kind::Operator { 0..self.tasks.len() } else { task..task + 1 }
    }

    /// The first of a task's [lanes](Self::lanes), which has the faults and the budget of all.
    pub fn first_lane(&self, task: TaskId) -> TaskId {
        task.propagator.task(self.lanes(task.index()).start)
    }
}
