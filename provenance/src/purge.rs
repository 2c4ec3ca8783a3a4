//! Erasing what a retracted source has told.

use propnet_runtime::hooks::{Paused, Stamp};

use crate::TracedNetwork;
use crate::derivations::Basis;
use crate::ledger::{Ledger, StampSet};
use crate::retract::Retract;
use crate::ruling::{Decision, Motion};
use crate::sources::SourceRef;

impl TracedNetwork {
    /// Erases the values of a retracted source, or of all under a prefix, from every host's memory
    /// and store, with all that was derived from them. It is used as [`retract`](Self::retract) is.
    ///
    /// It is final: no restore brings the source back, and what it tells later is dropped. The
    /// rulings stay, with the source's name.
    pub fn purge(&self, source: impl Into<String>) -> Retract<'_> {
        Retract::new(self, Motion::new(source.into(), Decision::Purge))
    }
}

impl Ledger {
    pub fn is_purged(&self, source: SourceRef) -> bool {
        self.rulings.purged().next().is_some()
            && self.rulings.have_purged(&self.sources.path(source))
    }

    /// Drops the inputs of some sources. The writes that rest on them are forgotten already.
    pub fn erase(&self, prefixes: &[&str], network: &Paused) {
        let told = prefixes.iter().flat_map(|prefix| self.sources.stamps_under(prefix));
        let purged = StampSet::from_iter(told.filter(
            |&stamp| matches!(self.get(stamp).basis, Basis::Told(source) if self.is_purged(source)),
        ));
        let writer_of = |stamp: Stamp| (!purged.contains(&stamp)).then(|| self.writer_of(stamp));
        network.compact(&writer_of, &mut |_| {});
        self.entries().iter().for_each(|entries| entries.erase());
    }
}
