//! From sources forward to all that rests on them, in the ledger and in the store.

use propnet_runtime::hooks::Stamp;

use crate::archive::{Entries, Stored};
use crate::ledger::{Ledger, StampSet};
use crate::names::Name;

/// What rests on some sources in the store.
#[derive(Default)]
pub(crate) struct Shelved {
    stand_ins: Vec<Name>,
    derived: Vec<Name>,
}

impl Shelved {
    /// Finds what rests on the sources under `prefixes` that are `chosen`, and with `stand_ins`, on those.
    pub fn find<'a>(
        entries: &Entries,
        prefixes: impl IntoIterator<Item = &'a str>,
        chosen: impl Fn(&str) -> bool,
        stand_ins: bool,
    ) -> Stored<Self> {
        let stand_ins = if stand_ins { entries.stand_ins()? } else { Vec::new() };
        let mut roots = stand_ins.clone();
        for told in prefixes.into_iter().flat_map(|prefix| entries.told_under(prefix)) {
            let (source, name) = told?;
            roots.extend(chosen(&source).then_some(name));
        }
        Ok(Self { stand_ins, derived: entries.resting_on(roots)? })
    }

    pub fn fell(&self, entries: &Entries) {
        self.stand_ins.iter().for_each(|&name| entries.fell_stand_in(name));
        self.derived.iter().for_each(|&name| entries.fell(name));
    }
}

impl Ledger {
    /// `roots`, and all in the ledger that stands and rests on them, each once. Where derivations are
    /// cut, only the store has the way from one to the other, so `shelved` says where that leads.
    pub fn resting_on(
        &self,
        roots: impl IntoIterator<Item = Stamp>,
        shelved: Option<&Stored<Shelved>>,
    ) -> StampSet {
        let mut found = StampSet::from_iter(roots);
        match shelved {
            Some(Ok(Shelved { derived, .. })) => {
                let cached = derived.iter().filter_map(|&name| self.names.stamp(name));
                found.extend(cached.filter(|&stamp| self.stands(stamp)));
            }
            Some(Err(_)) => found.extend(self.all_cut()),
            None => {}
        }
        let mut next = 0;
        while let Some(&stamp) = found.get_index(next) {
            found.extend(self.derivations.children(stamp).filter(|&child| self.stands(child)));
            next += 1;
        }
        found
    }

    /// Whether this host has anything that was told by a source, or by one under it.
    pub fn has_seen(&self, prefix: &str) -> bool {
        self.sources.stamps_under(prefix).next().is_some()
            || self
                .entries()
                .is_some_and(|entries| matches!(entries.told_under(prefix).next(), Some(Ok(_))))
    }
}
