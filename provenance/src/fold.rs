//! Folding old inputs together, so that a cell with ever more sources stays small.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;
use propnet_runtime::hooks::{CellId, Inspector, Stamp};

use crate::derivations::{Basis, Derivation};
use crate::ledger::{Ledger, StampSet};
use crate::search::CHOICE;

/// The source of what has been folded.
const FOLDED: &str = "folded";

/// What has been told to each cell that has an age, oldest first.
pub(crate) type Ageing = HashMap<CellId, VecDeque<(Instant, Stamp)>>;

impl Ledger {
    /// A search must be able to take its choices back, so those never age.
    pub fn note_ages(&mut self, cell: CellId, source: &str, stamps: impl Iterator<Item = Stamp>) {
        let ages = || source != FOLDED && source.split('/').next() != Some(CHOICE);
        if self.tracing.ages.contains_key(&cell) && ages() {
            let now = Instant::now();
            self.ageing.entry(cell).or_default().extend(stamps.map(|stamp| (now, stamp)));
        }
    }

    /// Gives the inputs that have come of age one source, so that their cells fold them. One that is
    /// retracted stays as it is, and can be restored.
    pub fn fold_old_inputs(&mut self, network: Inspector) {
        if !self.rulings.let_stand(FOLDED) {
            return;
        }
        let mut old = StampSet::default();
        for (cell, told) in &mut self.ageing {
            let age = self.tracing.ages[cell];
            let of_age = told.partition_point(|(when, _)| when.elapsed() >= age);
            old.extend(told.drain(..of_age).map(|(_, stamp)| stamp));
        }
        old.retain(|&stamp| self.stands(stamp));
        if old.is_empty() {
            return;
        }
        let stored = old.iter().filter(|&&stamp| self.is_stored(stamp)).filter_map(|&stamp| {
            let Basis::Told(source) = self.get(stamp).basis else { return None };
            Some((stamp, self.names.of(stamp)?, self.sources.path(source)))
        });
        let stored = Vec::from_iter(stored);
        self.sources.retain(|stamp| !old.contains(&stamp));
        // To a peer, each is now another derivation.
        self.names.retain(|stamp| !old.contains(&stamp));
        let folded = self.sources.intern(FOLDED, None);
        for stamp in old {
            self.derivations
                .set(stamp, Derivation { basis: Basis::Told(folded), ..self.get(stamp) });
            self.sources.add_stamp(folded, stamp);
        }
        for (stamp, name, source) in stored {
            self.shelve_anew(stamp, name, &source, network);
        }
    }
}
