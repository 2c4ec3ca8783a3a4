//! The faults that `settle` has yet to report.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::Core;
use super::ranking::graph_of;
use crate::fault::{Fault, FaultKind};
use crate::id::{PropagatorId, TaskId};
use crate::propagator::Kind;

#[derive(Default)]
pub(crate) struct Faults {
    /// The first fault of each propagator since the last report.
    new: BTreeMap<TaskId, FaultKind>,
    /// The closures that have had a fault since writes were last forgotten.
    pub failed: BTreeSet<TaskId>,
    /// The propagators that are over their budget. They are reported for as long as they are.
    pub halted: BTreeSet<TaskId>,
}

impl Core {
    pub fn report(&self, by: TaskId, kind: FaultKind) {
        let propagator = self.propagator(by.propagator);
        let (by, mut faults) = (propagator.first_lane(by), self.faults.lock());
        if propagator.kind == Kind::Closure {
            faults.failed.insert(by);
        }
        faults.new.entry(by).or_insert_with(|| {
            tracing::error!(propagator = &*propagator.spec.name, "a propagator {kind}");
            kind
        });
    }

    pub(super) fn take_faults(&self) -> Vec<Fault> {
        let mut faults = self.faults.lock();
        let (new, halted) = (std::mem::take(&mut faults.new), faults.halted.clone());
        drop(faults);
        let fault = |(by, kind)| Fault { propagator: self.name_of(by).to_string(), kind };
        new.into_iter().chain(self.divergences(&halted)).map(fault).collect()
    }

    /// One fault for each cycle that has a halted propagator.
    fn divergences(&self, halted: &BTreeSet<TaskId>) -> Vec<(TaskId, FaultKind)> {
        if halted.is_empty() {
            return Vec::new();
        }
        let propagators = self.since(0);
        let cycles = graph_of(&propagators).cycles();
        let members = || {
            let members = (0..).zip(&propagators).flat_map(|(id, propagator)| {
                (0..propagator.spec.recipe.members()).map(move |at| PropagatorId(id).task(at))
            });
            members.zip(&cycles)
        };
        let mut named = BTreeMap::new();
        for (member, cycle) in members().filter(|(member, _)| halted.contains(member)) {
            named.entry(cycle).or_insert((member, IndexSet::new()));
        }
        for (member, cycle) in members() {
            if let Some((_, names)) = named.get_mut(cycle) {
                names.insert(self.name_of(member));
            }
        }
        let firings = self.options.firing_budget;
        let diverged = |names: IndexSet<_>| FaultKind::Diverged {
            firings,
            cycle: names.iter().map(ToString::to_string).collect(),
        };
        named.into_values().map(|(id, names)| (id, diverged(names))).collect()
    }

    fn name_of(&self, task: TaskId) -> &str {
        &self.propagator(task.propagator).spec.name
    }
}
