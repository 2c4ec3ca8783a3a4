//! A network's cells and propagators by name, for someone who does not have their types.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use indexmap::{IndexMap, IndexSet};

use super::{Inspector, Watch};
use crate::blueprint::PropagatorSpec;
use crate::id::{CellId, Place};
use crate::network::Network;
use crate::propagator::{Socket, Wiring};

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

/// The propagators that have one name, and are between the same cells.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wired {
    /// Their name.
    pub name: Arc<str>,
    /// How many they are.
    pub count: usize,
    /// What they read.
    pub inputs: Vec<CellId>,
    /// What they write.
    pub outputs: Vec<CellId>,
}

impl Wired {
    pub(crate) fn all<'a>(
        propagators: impl IntoIterator<Item = &'a PropagatorSpec>,
    ) -> impl Iterator<Item = Self> {
        let cells = |sockets: Vec<Socket>| {
            Vec::from_iter(IndexSet::<_>::from_iter(sockets.iter().map(|socket| socket.cell)))
        };
        let mut alike = IndexMap::<_, usize>::new();
        for propagator in propagators {
            for member in 0..propagator.recipe.members() {
                let Wiring { inputs, outputs } = Wiring::of(&*propagator.recipe, member);
                *alike.entry((&propagator.name, cells(inputs), cells(outputs))).or_default() += 1;
            }
        }
        alike.into_iter().map(|((name, inputs, outputs), count)| Self {
            name: Arc::clone(name),
            count,
            inputs,
            outputs,
        })
    }
}

impl Inspector<'_> {
    /// The name of the blueprint.
    pub fn name(self) -> Arc<str> {
        Arc::clone(&self.core.name)
    }

    /// All propagators, in the order they were added.
    pub fn propagators(self) -> impl Iterator<Item = Wired> {
        Wired::all(self.core.propagators.iter().map(|(_, propagator)| &propagator.spec))
    }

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
