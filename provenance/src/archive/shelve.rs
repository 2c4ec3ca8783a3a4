//! From the ledger to the shelf.

use propnet_runtime::hooks::{Inspector, Stamp};

use super::HistoryKey;
use super::entries::Record;
use crate::derivations::{Basis, Origin};
use crate::ledger::Ledger;
use crate::names::Name;

impl Ledger {
    /// Puts a derivation on the shelf with its ancestors, and gives its name there.
    pub fn shelve(&mut self, stamp: Stamp, network: Inspector) -> Name {
        let mut stack = vec![(stamp, false)];
        while let Some((stamp, has_parents_there)) = stack.pop() {
            if has_parents_there {
                self.shelve_one(stamp, network);
            } else if self.archive().stored.insert(stamp) {
                stack.push((stamp, true));
                stack.extend(self.parents(stamp).map(|parent| (parent, false)));
            }
        }
        self.names.give(stamp, network)
    }

    /// Shelves an input that has a new source and name, and leads its old name there.
    pub fn shelve_anew(&mut self, stamp: Stamp, old: Name, source: &str, network: Inspector) {
        self.shelve_one(stamp, network);
        let new = self.names.give(stamp, network);
        self.archive().entries.rename(old, source, new);
    }

    fn shelve_one(&mut self, stamp: Stamp, network: Inspector) {
        let (name, derivation) = (self.names.give(stamp, network), self.get(stamp));
        let label = self.label(stamp, network);
        let record = match derivation.basis {
            Basis::Told(source) => Record::Told(label, self.sources.path(source)),
            Basis::Unknown => Record::Unknown(label),
            Basis::Derived if derivation.gathers() => {
                Record::Gathered(label, self.parent_names(stamp))
            }
            Basis::Derived => Record::Derived(label, self.parent_names(stamp)),
        };
        // A peer can derive a write again, after a restore, under the name that has fallen here.
        let may_have_fallen =
            matches!(derivation.origin, Origin::Elsewhere(_)) && !self.rulings.is_empty();
        let stands = self.stands(stamp);
        let entries = &self.archive().entries;
        entries.put(name, &record);
        match derivation.basis {
            Basis::Told(_) => {}
            Basis::Unknown if !stands => entries.fell_stand_in(name),
            _ if !stands => entries.fell(name),
            _ if may_have_fallen => entries.raise(name),
            _ => {}
        }
    }

    /// Moves the oldest writes of the history to the shelf, one for each key.
    pub(super) fn shelve_history(&mut self, keys: &[Option<HistoryKey>], network: Inspector) {
        let writes = Vec::from_iter(self.history.drain(..keys.len()));
        for (stamp, key) in writes.into_iter().zip(keys) {
            let Some(key) = *key else { continue };
            let name = self.shelve(stamp, network);
            let archive = self.archive();
            archive.entries.put_history(key, archive.history, name);
            archive.history += 1;
        }
        if !keys.is_empty() {
            let archive = self.archive();
            archive.entries.set_history_length(archive.history);
        }
    }
}
