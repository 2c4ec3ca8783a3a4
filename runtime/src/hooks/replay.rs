//! Running a network again on some of what it was told.

use super::{Inspector, Stamp};
use crate::blueprint::{Blueprint, CellSpec};
use crate::id::Place;
use crate::network::{Core, Worker};
use crate::propagator::Kind;

/// How a replay ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replayed {
    /// Whether the element in question has the value that it has in the network itself.
    pub same: bool,
    /// Whether any element is a contradiction.
    pub contradiction: bool,
}

impl Inspector<'_> {
    /// Settles a copy of this host's network on this thread, told only what `told` was told under
    /// the stamps that are `chosen`. It costs as much as building the network.
    pub fn replay(
        self,
        subject: Place,
        told: &[Place],
        chosen: &dyn Fn(Stamp) -> bool,
    ) -> Replayed {
        let mut plan = Blueprint::new(&self.core.name);
        // Propagators are counted first, so that all their cells are there if the network is growing.
        let propagators = self.core.propagators.iter().map(|(_, propagator)| propagator);
        // What less input could grow has been grown already, and waits behind its flag.
        let propagators =
            propagators.filter(|live| !matches!(live.kind, Kind::Growth | Kind::Upkeep));
        plan.propagators.extend(propagators.map(|live| live.spec.clone()));
        plan.cells.extend(
            self.core
                .cells
                .iter()
                .map(|(_, cell)| CellSpec { companion: None, ..cell.spec.clone() }),
        );

        let (copy, _) = Core::new(&mut plan, self.core.options.clone().threads(0));
        copy.install(plan, &mut copy.growth.lock()).expect("it is a copy of a network that runs");
        copy.visit(|firing| {
            for &Place { cell, row } in told {
                let store = self.core.any_lattice(cell).expect("what was told is in a cell");
                store.copy_told(row, chosen, &**copy.any_store(cell), &mut firing.woken);
            }
        });
        let mut worker = Worker::new(&copy);
        while copy.scheduler.step(None, &mut worker) {}
        Replayed {
            same: self
                .core
                .any_store(subject.cell)
                .is_same_in(subject.row, &**copy.any_store(subject.cell)),
            contradiction: !copy.inspector().contradictions().is_empty(),
        }
    }
}
