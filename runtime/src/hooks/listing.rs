//! A network's cells by name, for someone who does not have their types.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Inspector, Watch};
use crate::id::{CellId, Place};
use crate::network::Network;

/// One cell, family, table or view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// Its id here.
    pub id: CellId,
    /// Its name.
    pub name: Arc<str>,
    /// What it holds.
    pub signature: String,
    /// The name of its companion, if it has one.
    pub companion: Option<Arc<str>>,
    /// Whether it may be mirrored.
    pub shared: bool,
}

impl Inspector<'_> {
    /// All that hold values, in the order they were added.
    pub fn cells(self) -> impl Iterator<Item = Listed> {
        let cells =
            self.core.cells.iter().map(|(_, cell)| cell).filter(|cell| cell.store.is_some());
        cells.map(move |cell| Listed {
            id: cell.id,
            name: Arc::clone(&cell.spec.name),
            signature: cell.spec.signature(),
            companion: cell.spec.companion.map(|companion| Arc::clone(self.cell_name(companion))),
            shared: cell.shared.load(Ordering::Relaxed),
        })
    }

    /// The elements of a cell that have a value, in the order of their keys.
    pub fn places(self, cell: CellId) -> Vec<Place> {
        self.core.any_store(cell).rows().into_iter().map(|row| Place { cell, row }).collect()
    }

    /// The elements of the user's cells whose values are contradictions.
    pub fn contradictions(self) -> Vec<Place> {
        let mut places = Vec::new();
        let cells = self.core.cells.iter().filter(|(_, cell)| !cell.spec.reserved);
        for cell in cells.map(|(_, cell)| cell.id) {
            let rows = self.core.any_lattice(cell).map(|store| store.contradictions());
            places.extend(rows.into_iter().flatten().map(|row| Place { cell, row }));
        }
        places
    }

    /// An element's key as JSON. A single cell has none.
    pub fn json_key(self, Place { cell, row }: Place) -> Option<serde_json::Value> {
        self.core.cell(cell).spec.keyed.then(|| self.core.any_store(cell).json_key(row))
    }
}

/// Follows a cell as JSON, starting with the values that it has now.
pub fn watch(network: &Network, cell: CellId) -> Box<dyn Watch> {
    let (core, keyed) = (&network.core, network.core.cell(cell).spec.keyed);
    match core.any_lattice(cell) {
        Some(store) => Arc::clone(store).watch(keyed),
        None => Arc::clone(core.any_store(cell)).watch_shown(keyed),
    }
}
