//! What passes provenance from a propagator's inputs to its outputs.
//!
//! A switch closes only when its propagator has sent data to the output and the output has taken
//! it. A propagator and its switches run as one firing: the runtime calls [`Pen::derived`] for each
//! accepted write, with the stamps that were read for it, before anyone can see that write.
//!
//! What passes is a reference to the inputs' derivations and not a copy, so nothing is left to
//! forward when those are explained further.

use propnet_runtime::hooks::{Pen, Place, PropagatorId, Stamp};

use crate::derivations::Origin;
use crate::ledger::Ledger;

impl Pen for Ledger {
    fn derived(&mut self, place: Place, by: PropagatorId, used: &[Stamp]) -> Stamp {
        match self.tracing.traces(place.cell()) {
            true => self.add_derived(Some(place), Origin::Propagator(by), used),
            false => self.stand_in(place, None),
        }
    }

    fn gathered(&mut self, first: Place, by: PropagatorId, used: &[Stamp]) -> Stamp {
        // A firing that writes to an untraced cell may go on to write to a traced one.
        self.add_derived(Some(first), Origin::Firing(by), used)
    }

    fn told(&mut self, place: Place, source: &str, record: Option<u64>) -> (Stamp, bool) {
        let stamp = self.add_told(Some(place), Origin::Outside, source, record);
        self.note_age(place, source, stamp);
        (stamp, self.stands(stamp))
    }
}
