//! The ledger in a network's store.
//!
//! A derivation is [shelved](shelve) in the same commit as the first write that rests on it. From
//! then on the ledger is only a cache: a collection keeps those that the cells hold, **cuts** them
//! from their ancestors, and whoever needs those [recalls](recall) them. So memory follows the
//! cells' size, and not the length of their past.

mod entries;
mod recall;
mod shelve;
mod sieve;

use std::sync::{Arc, Weak};

use foldhash::HashSet;
use parking_lot::Mutex;
use propnet_runtime::StoreError;
use propnet_runtime::hooks::{Archivist, Inspector, Place, Shelf, Sieve, Stamp, Tag, Verdict};

pub(crate) use self::entries::{Entries, HistoryKey, Stored};
use self::sieve::LedgerSieve;
use crate::derivations::{Basis, Marks};
use crate::ledger::Ledger;
use crate::names::Name;
use crate::tracer::Tracer;

pub(crate) struct Archive {
    pub entries: Entries,
    /// The derivations that are on the shelf, with all their ancestors.
    pub stored: Marks,
    /// Those of them whose parents are not in the ledger.
    pub cut: Marks,
    /// How many writes the history has had.
    history: u64,
    /// It lives while a compaction does.
    sieve: Weak<Rescued>,
}

/// The derivations that have been shelved again during a compaction, which might drop them.
type Rescued = Mutex<HashSet<Name>>;

impl Ledger {
    pub fn is_stored(&self, stamp: Stamp) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.stored.contains(stamp))
    }

    pub fn entries(&self) -> Option<Entries> {
        self.archive.as_ref().map(|archive| archive.entries.clone())
    }

    fn archive(&mut self) -> &mut Archive {
        self.archive.as_mut().expect("only a network with a store shelves and recalls")
    }

    fn unshelve(&mut self, tag: Tag, place: Place) -> Stored<Stamp> {
        let stamp = self.fetch_root(tag)?;
        match self.place_at(stamp, place) {
            true => Ok(stamp),
            false => Err(self.archive().entries.damaged("two elements have one derivation")),
        }
    }
}

pub(crate) struct LedgerArchivist(Tracer);

impl LedgerArchivist {
    /// Gives an empty ledger its archive, and the rulings that are in it.
    pub fn open(tracer: Tracer, shelf: Shelf) -> Stored<Self> {
        let entries = Entries(shelf);
        let (rulings, history) = (entries.rulings()?, entries.history_length()?);
        let (stored, cut, sieve) = Default::default();
        let mut ledger = tracer.ledger();
        (ledger.rulings, ledger.archive) =
            (rulings, Some(Archive { entries, stored, cut, history, sieve }));
        drop(ledger);
        Ok(Self(tracer))
    }
}

impl Archivist for LedgerArchivist {
    fn epoch(&self) -> u64 {
        self.0.ledger().rulings.epoch()
    }

    fn shelve(&self, stamp: Stamp, network: Inspector) -> Tag {
        self.0.ledger().shelve(stamp, network)
    }

    fn backlog(&self) -> usize {
        self.0.ledger().history.len()
    }

    fn shelve_backlog(&self, count: usize, network: Inspector) {
        let ledger = self.0.ledger();
        let oldest = ledger.history.iter().take(count);
        let places = Vec::from_iter(oldest.map(|&stamp| ledger.history_place(stamp)));
        // A key is in its cell, which cannot be read while the ledger is locked.
        drop(ledger);
        let keys = places.into_iter().map(|place| HistoryKey::of(place?, network));
        let keys = Vec::from_iter(keys);
        self.0.ledger().shelve_history(&keys, network);
    }

    fn unshelve_write(&self, tag: Tag, place: Place) -> Result<(Stamp, Verdict), StoreError> {
        self.0.record(|ledger| {
            let stamp = ledger.unshelve(tag, place)?;
            Ok((stamp, if ledger.stands(stamp) { Verdict::Merge } else { Verdict::Discard }))
        })
    }

    fn unshelve_input(&self, tag: Tag, place: Place) -> Result<(Stamp, Verdict), StoreError> {
        self.0.record(|ledger| {
            let stamp = ledger.unshelve(tag, place)?;
            let Basis::Told(source) = ledger.get(stamp).basis else {
                return Err(ledger.archive().entries.damaged("an input has no source"));
            };
            let stem = Arc::clone(ledger.sources.stem(source));
            ledger.note_ages(place.cell(), &stem, [stamp].into_iter());
            Ok((stamp, ledger.verdict(stamp, source)))
        })
    }

    fn sieve(&self) -> Box<dyn Sieve> {
        let (mut ledger, running) = (self.0.ledger(), Arc::default());
        ledger.archive().sieve = Arc::downgrade(&running);
        let cached = ledger.derivations.stamps().filter(|&stamp| ledger.is_stored(stamp));
        let cached = cached.filter_map(|stamp| ledger.names.of(stamp)).collect();
        Box::new(LedgerSieve::new(cached, running))
    }
}
