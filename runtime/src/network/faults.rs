//! The faults that `settle` has yet to report.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::Core;
use crate::fault::{Fault, FaultKind};
use crate::id::PropagatorId;
use crate::propagator::Kind;

#[derive(Default)]
pub(crate) struct Faults {
    /// The first fault of each propagator since the last report.
    new: BTreeMap<PropagatorId, FaultKind>,
    /// The closures that have had a fault since writes were last forgotten.
    pub failed: BTreeSet<PropagatorId>,
    /// The propagators that are over their budget. They are reported for as long as they are.
    pub halted: BTreeSet<PropagatorId>,
}

impl Core {
    pub fn report(&self, by: PropagatorId, kind: FaultKind) {
        let mut faults = self.faults.lock();
        if self.propagator(by).kind == Kind::Closure {
            faults.failed.insert(by);
        }
        faults.new.entry(by).or_insert_with(|| {
            tracing::error!(propagator = &*self.propagator(by).spec.name, "a propagator {kind}");
            kind
        });
    }

    pub(super) fn take_faults(&self) -> Vec<Fault> {
        let mut faults = self.faults.lock();
        let (new, halted) = (std::mem::take(&mut faults.new), faults.halted.clone());
        drop(faults);
        let fault =
            |(by, kind)| Fault { propagator: self.propagator(by).spec.name.to_string(), kind };
        new.into_iter().chain(self.divergences(&halted)).map(fault).collect()
    }

    /// One fault for each cycle that has a halted propagator.
    fn divergences(&self, halted: &BTreeSet<PropagatorId>) -> Vec<(PropagatorId, FaultKind)> {
        if halted.is_empty() {
            return Vec::new();
        }
        let cycles = self.graph(0).cycles();
        let mut named: BTreeMap<_, _> =
            halted.iter().rev().map(|&id| (cycles[id.index()], (id, IndexSet::new()))).collect();
        for (index, cycle) in cycles.iter().enumerate() {
            if let Some((_, names)) = named.get_mut(cycle) {
                names.insert(&self.propagators[index].spec.name);
            }
        }
        let firings = self.options.firing_budget;
        let diverged = |names: IndexSet<_>| FaultKind::Diverged {
            firings,
            cycle: names.iter().map(ToString::to_string).collect(),
        };
        named.into_values().map(|(id, names)| (id, diverged(names))).collect()
    }
}
