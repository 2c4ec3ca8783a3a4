//! Folding old inputs together, so that a cell with ever more sources stays small.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;
use propnet_runtime::hooks::{CellId, Place, Stamp};

use crate::ledger::{Ledger, Origin};

/// The source of what has been folded.
const FOLDED: &str = "folded";

/// What has been told to each cell that has an age, oldest first.
pub(crate) type Ageing = HashMap<CellId, VecDeque<(Instant, Stamp)>>;

impl Ledger {
    pub fn note_age(&mut self, place: Place, stamp: Stamp) {
        if self.tracing.ages.contains_key(&place.cell()) {
            self.ageing.entry(place.cell()).or_default().push_back((Instant::now(), stamp));
        }
    }

    /// The stamp under which each input that has come of age is kept from now on. One that is
    /// retracted stays as it is, and can be restored.
    pub fn fold_old_inputs(&mut self) -> HashMap<Stamp, Stamp> {
        let mut old = Vec::new();
        for (cell, told) in &mut self.ageing {
            let age = self.tracing.ages[cell];
            old.extend(told.drain(..told.partition_point(|(when, _)| when.elapsed() >= age)));
        }
        let (mut by_place, mut folded) = (HashMap::default(), HashMap::default());
        for (_, stamp) in old {
            if let Some(place) = self[stamp].place.filter(|_| self[stamp].stands) {
                let together = by_place
                    .entry(place)
                    .or_insert_with(|| self.add_told(Some(place), Origin::Outside, FOLDED, None));
                folded.insert(stamp, *together);
            }
        }
        folded
    }
}
