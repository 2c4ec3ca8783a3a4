//! What passes provenance from a propagator's inputs to its outputs.
//!
//! A switch closes only when its propagator has sent data to the output and the output has taken
//! it. A propagator and its switches run as one firing: the runtime calls [`Pen::derived`] for each
//! accepted write, with the stamps that were read for it, before anyone can see that write.
//!
//! What passes is a reference to the inputs' derivations and not a copy, so nothing is left to
//! forward when those are explained further.

use propnet_runtime::hooks::{CellId, Pen, Place, PropagatorId, Row, Stamp, Teller, Verdict};

use crate::derivations::{Basis, Derivation, Origin};
use crate::ledger::Ledger;
use crate::sources::SourceRef;

impl Pen for Ledger {
    fn derived(&mut self, place: Place, by: PropagatorId, used: &[Stamp]) -> Stamp {
        match self.tracing.traces(place.cell()) {
            true => self.add_derived(Some(place), Origin::Propagator(by), used),
            false => self.stand_in(place, None),
        }
    }

    fn derived_each(
        &mut self,
        cell: CellId,
        by: PropagatorId,
        writes: &[(Row, [Option<Stamp>; 2])],
        stamps: &mut Vec<Stamp>,
    ) {
        let Some(place) = writes.first().map(|&(row, _)| Place::new(cell, row)) else { return };
        if !self.tracing.traces(cell) {
            return stamps.extend(std::iter::repeat_n(self.stand_in(place, None), writes.len()));
        }
        let (place, origin) = (Some(place), Origin::Propagator(by));
        let template =
            self.derivations.template(Derivation { place, origin, basis: Basis::Derived });
        stamps.extend(writes.iter().map(|&(row, parents)| {
            let stamp = self.derivations.add_narrow(template, row, parents);
            self.remember(stamp)
        }));
    }

    fn gathered(&mut self, first: Place, by: PropagatorId, used: &[Stamp]) -> Stamp {
        // A firing that writes to an untraced cell may go on to write to a traced one.
        self.add_derived(Some(first), Origin::Firing(by), used)
    }

    fn told(
        &mut self,
        cell: CellId,
        Teller { source: path, host, .. }: Teller,
        first: Option<u64>,
        rows: &[Row],
        stamps: &mut Vec<(Stamp, Verdict)>,
    ) {
        let origin =
            host.map_or(Origin::Outside, |host| Origin::Peer(self.names.intern_host(&host.into())));
        let (start, mut last) = (stamps.len(), None::<(SourceRef, _)>);
        for (step, &row) in (0..).zip(rows) {
            let like_last = last.and_then(|(source, template)| {
                Some((if first.is_some() { source.next_record()? } else { source }, template))
            });
            let (source, template) = *last.insert(like_last.unwrap_or_else(|| {
                let source = self.sources.intern(path, first.map(|first| first + step));
                let (place, basis) = (Some(Place::new(cell, row)), Basis::Told(source));
                (source, self.derivations.template(Derivation { place, origin, basis }))
            }));
            let stamp = self.add_told_like(template, row, source);
            stamps.push((self.remember(stamp), self.verdict(stamp, source)));
        }
        self.note_ages(cell, path, stamps[start..].iter().map(|&(stamp, _)| stamp));
    }
}
