//! The writes that an element has had.

use propnet_runtime::hooks::{Place, Stamp};

use crate::archive::HistoryKey;
use crate::derivations::Basis;
use crate::ledger::Ledger;

impl Ledger {
    /// Oldest first, if history is kept. `key` is what stands for `place` in the store.
    pub fn writes_to(&mut self, place: Place, key: Option<HistoryKey>) -> Vec<Stamp> {
        if !self.tracing.history {
            let is_there = |&stamp: &Stamp| self.history_place(stamp) == Some(place);
            return self.derivations.stamps().filter(is_there).collect();
        }
        // What cannot be read is left out, and the next `settle` reports why.
        let stored =
            self.entries().zip(key).and_then(|(entries, key)| entries.history_of(key).ok());
        let stored = stored.into_iter().flatten().filter_map(|name| self.fetch_root(name).ok());
        let mut writes = Vec::from_iter(stored);
        writes.retain(|&stamp| self.place_at(stamp, place));
        writes
            .extend(self.history.iter().filter(|&&stamp| self.history_place(stamp) == Some(place)));
        writes
    }

    /// The element in whose history a derivation belongs, if any.
    pub fn history_place(&self, stamp: Stamp) -> Option<Place> {
        let derivation = self.get(stamp);
        let is_purged = matches!(derivation.basis, Basis::Told(source) if self.is_purged(source));
        derivation.place.filter(|_| derivation.is_one_write() && !is_purged)
    }
}
