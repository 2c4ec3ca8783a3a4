//! From the shelf to the ledger.

use propnet_runtime::hooks::Stamp;

use super::Stored;
use super::entries::Record;
use crate::derivations::{Basis, Derivation, Origin};
use crate::ledger::Ledger;
use crate::names::Name;

impl Ledger {
    /// As [`fetch`](Self::fetch), for a name that the ledger does not lead to.
    pub fn fetch_root(&mut self, name: Name) -> Stored<Stamp> {
        // The ledger will take it to be stored, so it must outlast a compaction that is under way.
        if let Some(rescued) = self.archive().sieve.upgrade() {
            let (entries, mut stack) = (self.archive().entries.clone(), vec![name]);
            while let Some(name) = stack.pop() {
                if self.names.stamp(name).is_none() && rescued.lock().insert(name) {
                    stack.extend(entries.copy(name, &entries)?.parents());
                }
            }
        }
        self.fetch(name)
    }

    /// The stamp of a derivation that is on the shelf. If it is new to the ledger, it is cut.
    fn fetch(&mut self, name: Name) -> Stored<Stamp> {
        if let Some(stamp) = self.names.stamp(name) {
            return Ok(stamp);
        }
        let record = self.archive().entries.get(name)?;
        self.load(name, record)
    }

    /// The stamp of a derivation that a peer takes this host to have, if it is on the shelf.
    pub fn look_up(&mut self, name: Name) -> Option<Stamp> {
        // A compaction that is under way drops all that the ledger did not lead to at its start.
        let archive = self.archive.as_ref().filter(|archive| archive.sieve.strong_count() == 0)?;
        match archive.entries.find(name).ok()?? {
            // To the peer, it still has its own source.
            Record::Alias(_) => None,
            record => self.load(name, record).ok(),
        }
    }

    fn load(&mut self, name: Name, record: Record) -> Stored<Stamp> {
        let is_told = matches!(record, Record::Told(..));
        let has_fallen =
            !is_told && !self.rulings.is_empty() && self.archive().entries.has_fallen(name)?;
        let stamp = match record {
            Record::Alias(name) => return self.fetch(name),
            Record::Told(label, source) => {
                let origin = Origin::Elsewhere(self.names.intern(label));
                self.add_told(origin, &source, None)
            }
            Record::Unknown(label) => {
                let origin = Origin::Elsewhere(self.names.intern(label));
                self.add_stand_in(None, origin)
            }
            Record::Derived(label, _) => {
                let origin = Origin::Elsewhere(self.names.intern(label));
                self.add_cut(origin)
            }
            Record::Gathered(label, _) => {
                let origin = Origin::EarlierFiring(self.names.intern(label));
                self.add_cut(origin)
            }
        };
        if has_fallen {
            self.derivations.fall(stamp);
        }
        self.names.set(stamp, name);
        self.archive().stored.insert(stamp);
        Ok(stamp)
    }

    fn add_cut(&mut self, origin: Origin) -> Stamp {
        let derivation = Derivation { place: None, origin, basis: Basis::Derived };
        let template = self.derivations.template(derivation);
        let stamp = self.derivations.add_wide(template, derivation.row(), &[]);
        self.archive().cut.insert(stamp);
        stamp
    }

    /// Gives a derivation its parents back, if it is cut.
    ///
    /// If they cannot be read, it becomes a stand-in, and the next `settle` reports why.
    pub fn recall(&mut self, stamp: Stamp) {
        let Some(archive) = self.archive.as_mut().filter(|archive| archive.cut.contains(stamp))
        else {
            return;
        };
        archive.cut.remove(stamp);
        let name = self.names.of(stamp).expect("what is stored has a name");
        let parents = archive.entries.get(name).and_then(|record| {
            record.parents().iter().map(|&parent| self.fetch(parent)).collect::<Stored<Vec<_>>>()
        });
        match parents {
            Ok(parents) => self.derivations.attach(stamp, &parents),
            Err(_) => self.make_stand_in(stamp),
        }
    }

    /// The cut derivations that stand. With no shelf to ask, they might rest on anything.
    pub fn all_cut(&self) -> Vec<Stamp> {
        let Some(archive) = &self.archive else { return Vec::new() };
        let stamps = self.derivations.stamps();
        stamps.filter(|&stamp| archive.cut.contains(stamp) && self.stands(stamp)).collect()
    }
}
