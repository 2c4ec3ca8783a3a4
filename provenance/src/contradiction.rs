//! Where sources conflict.

use foldhash::HashMap;
use propnet_runtime::hooks::{self, Inspector, Place};

use crate::{Explanation, TracedNetwork};

impl TracedNetwork {
    /// Explains each contradiction on this host where it arose, leaving out those that only follow
    /// from another. The subject is the cell, and the sources conflict: retracting one that is not
    /// spare clears it, and all that follows from it, on every host, unless yet other sources conflict there.
    ///
    /// It looks at every element. [`shrink`](Self::shrink) drops the spare sources.
    pub fn contradictions(&self) -> Vec<Explanation> {
        hooks::inspect(self, |network| {
            self.crossings(network).into_iter().map(|place| self.explain(place, network)).collect()
        })
    }

    /// The elements at which contradictions arose.
    pub(crate) fn crossings(&self, network: Inspector) -> Vec<Place> {
        let places = network.contradictions();
        let writes = HashMap::from_iter(places.iter().map(|&place| (place, network.stamps(place))));
        let mut ledger = self.trace.tracer.ledger();
        // A write follows from a contradiction if its propagator read all the writes of one.
        let mut follows = |&write| {
            let mut read = ledger.reads(write);
            read.retain(|&parent| ledger.get(parent).is_one_write());
            let mut elements =
                read.iter().filter_map(|&parent| writes.get(&ledger.get(parent).place?));
            elements.any(|crossing| crossing.iter().all(|stamp| read.contains(stamp)))
        };
        let (later, first): (Vec<_>, Vec<_>) =
            places.iter().partition(|place| writes[place].iter().any(&mut follows));
        drop(ledger);
        // Stand-ins can hide which of a cycle's contradictions came first.
        if first.is_empty() { later } else { first }
    }
}
