//! What rests on a source.

use std::collections::BTreeMap;
use std::fmt;

use propnet_runtime::{SourceError, hooks};

use crate::reach::Shelved;
use crate::{Finding, TracedNetwork};

impl TracedNetwork {
    /// The elements of this host's cells and views that rest on a source, or on any under a prefix.
    ///
    /// It is the preview of [`retract`](Self::retract): these lose a write, and the others stay as
    /// they are. One of them may get the same value back from another derivation. What rests on a
    /// stand-in is always among them, since it might rest on anything.
    ///
    /// # Errors
    ///
    /// If the source is no path.
    pub fn impact(&self, source: &str) -> Result<Impact, SourceError> {
        SourceError::check(source)?;
        Ok(hooks::inspect(self, |network| {
            let ledger = self.trace.tracer.ledger();
            let shelved =
                ledger.entries().map(|entries| Shelved::find(&entries, [source], |_| true, true));
            let roots = ledger.sources.stamps_under(source).chain(ledger.stand_ins.all());
            let reached = ledger.resting_on(roots, shelved.as_ref());
            let sites = ledger.sites(&reached);
            drop(ledger);

            let mut places = sites.places(network);
            // Some of those writes have been replaced since, or were never taken.
            places.retain(|&place| network.stamps(place).iter().any(|held| reached.contains(held)));
            network.add_views_over(&mut places);
            let mut elements =
                Vec::from_iter(places.into_iter().map(|place| Finding::at(place, network)));
            elements.sort();
            Impact { elements }
        }))
    }
}

/// The answer of [`TracedNetwork::impact`]. It displays as a count per cell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Impact {
    /// What rests on the source, by cell and key.
    pub elements: Vec<Finding>,
}

impl Impact {
    /// How many elements each cell has among them.
    pub fn cells(&self) -> BTreeMap<&str, usize> {
        let by_cell = self.elements.chunk_by(|a, b| a.cell == b.cell);
        by_cell.map(|elements| (&*elements[0].cell, elements.len())).collect()
    }
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.elements.is_empty() {
            return f.write_str("nothing");
        }
        let cells =
            Vec::from_iter(self.cells().iter().map(|(cell, count)| format!("{count} in {cell}")));
        f.write_str(&cells.join(", "))
    }
}
