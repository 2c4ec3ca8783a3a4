//! What a value rests on when its derivation is not known: in an untraced cell, or from a peer that
//! sends none.
//!
//! It might rest on any source, so every retraction drops it. All such writes to one cell from one
//! host share a stamp, and cost the ledger nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use propnet_runtime::hooks::{CellId, Inspector, Place, Stamp};

use crate::derivations::{Basis, Derivation, Origin};
use crate::ledger::{Ledger, StampSet};

#[derive(Default)]
pub(crate) struct StandIns {
    /// This host's own, by cell and by the peer that the writes came from, if any.
    own: HashMap<(CellId, Option<Arc<str>>), Stamp>,
    /// All since the last retraction, also those that came as the ancestors of mirrored writes.
    all: Vec<Stamp>,
}

impl StandIns {
    pub fn take(&mut self) -> Vec<Stamp> {
        std::mem::take(self).all
    }

    pub fn all(&self) -> impl Iterator<Item = Stamp> {
        self.all.iter().copied()
    }

    pub fn retain(&mut self, keep: impl Fn(Stamp) -> bool) {
        self.own.retain(|_, stamp| keep(*stamp));
        self.all.retain(|stamp| keep(*stamp));
    }
}

impl Ledger {
    /// The stamp for a write to `place` that was made here, or that came from `peer`.
    pub fn stand_in(&mut self, place: Place, peer: Option<&Arc<str>>) -> Stamp {
        let key = (place.cell(), peer.cloned());
        if let Some(&stamp) = self.stand_ins.own.get(&key) {
            return stamp;
        }
        let origin =
            peer.map_or(Origin::Outside, |peer| Origin::Peer(self.names.intern_host(peer)));
        let stamp = self.add_stand_in(Some(place), origin);
        self.stand_ins.own.insert(key, stamp);
        stamp
    }

    pub fn add_stand_in(&mut self, place: Option<Place>, origin: Origin) -> Stamp {
        let derivation = Derivation { place, origin, basis: Basis::Unknown };
        let template = self.derivations.template(derivation);
        let stamp = self.derivations.add_input(template, derivation.row(), None);
        self.stand_ins.all.push(stamp);
        stamp
    }

    pub fn make_stand_in(&mut self, stamp: Stamp) {
        self.derivations.set(stamp, Derivation { basis: Basis::Unknown, ..self.get(stamp) });
        self.stand_ins.all.push(stamp);
    }
}

/// Where some writes may be held.
pub(crate) struct Sites {
    places: BTreeSet<Place>,
    whole_cells: BTreeSet<CellId>,
}

impl Ledger {
    pub fn sites(&self, stamps: &StampSet) -> Sites {
        let placed = stamps
            .iter()
            .map(|&stamp| self.get(stamp))
            .filter_map(|found| Some((found.place?, found.basis)));
        let stand_ins = placed.clone().filter(|(_, basis)| matches!(basis, Basis::Unknown));
        Sites {
            whole_cells: stand_ins.map(|(place, _)| place.cell()).collect(),
            places: placed.map(|(place, _)| place).collect(),
        }
    }
}

impl Sites {
    pub fn places(mut self, network: Inspector) -> BTreeSet<Place> {
        self.places.extend(self.whole_cells.into_iter().flat_map(|cell| network.places(cell)));
        self.places
    }
}
