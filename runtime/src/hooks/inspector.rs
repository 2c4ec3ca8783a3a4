//! Looking at a network without knowing its types.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Stamp, World};
use crate::cell::{Member, Store};
use crate::handle::{Cell, Element};
use crate::id::{CellId, Place, PropagatorId, Row};
use crate::lattice::Lattice;
use crate::network::{Core, Network};
use crate::propagator::{Grouping, Socket, Wiring};

/// Looks at a network. It goes on running, but cannot be [paused](super::pause) meanwhile, so
/// every stamp keeps its meaning. `look` must not write to the network.
pub fn inspect<T>(network: &Network, look: impl FnOnce(Inspector) -> T) -> T {
    let _gate = network.core.gate.read();
    look(network.core.inspector())
}

/// See [`inspect`].
#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    pub(crate) core: &'a Core,
}

/// What one result of a view is made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewReads {
    /// The elements that it read.
    pub present: Vec<Place>,
    /// The cells in which one more element could have changed it.
    pub searched: Vec<CellId>,
}

impl<'a> Inspector<'a> {
    /// This host's name, if it has been [given one](super::name_host).
    pub fn host(self) -> Option<Arc<str>> {
        self.core.host.lock().clone()
    }

    /// See [`Paused::set_epoch`](super::Paused::set_epoch).
    pub fn epoch(self) -> u64 {
        self.core.epoch.load(Ordering::Acquire)
    }

    /// The world that the network runs in.
    pub fn world(self) -> &'a dyn World {
        &*self.core.options.world
    }

    /// The name of a cell.
    pub fn cell_name(self, cell: CellId) -> &'a Arc<str> {
        &self.core.cell(cell).spec.name
    }

    /// The name of a propagator.
    pub fn propagator_name(self, propagator: PropagatorId) -> &'a Arc<str> {
        &self.core.propagator(propagator).spec.name
    }

    /// The single cell that [travels with](super::Editor::travel_with) `cell` and holds an `L`.
    pub fn follower<L: Lattice>(self, cell: CellId) -> Option<Cell<L>> {
        let holds_it = |follower: &&CellId| {
            (&**self.core.any_store(**follower) as &dyn Any).is::<Store<Member, L>>()
        };
        self.core
            .cell(cell)
            .spec
            .followers
            .iter()
            .find(holds_it)
            .map(|&follower| Cell::new(follower, 0))
    }

    /// The place of an element, whether or not it has a value.
    pub fn locate<E: Element>(self, element: E) -> Place {
        let (cell, key) = element.address();
        Place { cell, row: self.core.store::<E::Key, E::Value>(cell).locate(key) }
    }

    /// An element's key in words. A single cell has none.
    pub fn key(self, Place { cell, row }: Place) -> Option<String> {
        self.core.cell(cell).spec.keyed.then(|| self.core.any_store(cell).show_key(row))
    }

    /// An element's key as the store has it. A view's has none.
    pub fn encoded_key(self, Place { cell, row }: Place) -> Option<Vec<u8>> {
        self.core.any_lattice(cell)?.encoded_key(row)
    }

    /// An element's value in words, cut short if it is long.
    pub fn value(self, Place { cell, row }: Place) -> Option<String> {
        self.core.any_store(cell).show_value(row)
    }

    /// The writes that an element holds, each with its value in words.
    pub fn writes(self, Place { cell, row }: Place) -> Vec<(Stamp, String)> {
        self.core.any_store(cell).show_writes(row)
    }

    /// Whether an element has a value.
    pub fn has_value(self, Place { cell, row }: Place) -> bool {
        self.core.any_store(cell).has_value(row)
    }

    /// The stamps of the writes that make up an element's value, none of them redundant.
    pub fn stamps(self, Place { cell, row }: Place) -> Vec<Stamp> {
        let mut stamps = Vec::new();
        self.core.any_lattice(cell).into_iter().for_each(|store| store.cite(row, &mut stamps));
        stamps
    }

    /// What the result at `place` is made of, if that is in a view.
    pub fn view_reads(self, place: Place) -> Option<ViewReads> {
        let (wiring, grouping) = self.view(*self.core.cell(place.cell).computed_by.get()?);
        let mut reads = ViewReads { present: Vec::new(), searched: Vec::new() };
        for Socket { cell, row } in wiring.inputs {
            let store = self.core.any_store(cell);
            let rows = match (grouping, row) {
                (Some(grouping), _) => grouping.members(place.row),
                (None, Some(row)) => Vec::from_iter(store.has_value(row).then_some(row)),
                (None, None) => store.rows(),
            };
            if (row.is_none() || rows.is_empty()) && !reads.searched.contains(&cell) {
                reads.searched.push(cell);
            }
            reads.present.extend(rows.into_iter().map(|row| Place { cell, row }));
        }
        Some(reads)
    }

    /// Adds to `places` the results of views that are made of any of them, directly or not.
    pub fn add_views_over(self, places: &mut BTreeSet<Place>) {
        for (_, &view) in &self.core.views {
            let (Wiring { inputs, outputs }, grouping) = self.view(view);
            let rows = inputs.iter().flat_map(|&Socket { cell, row }| {
                let (first, last) = row.map_or((Row(0), Row(u32::MAX)), |row| (row, row));
                places.range(Place { cell, row: first }..=Place { cell, row: last })
            });
            let results: Vec<_> = match grouping {
                Some(grouping) => rows.filter_map(|read| grouping.result(read.row)).collect(),
                None => rows.take(1).map(|_| Row(0)).collect(),
            };
            let results = results.into_iter().map(|row| Place { cell: outputs[0].cell, row });
            places.extend(results.filter(|&result| self.has_value(result)));
        }
    }

    fn view(self, id: PropagatorId) -> (Wiring, Option<&'a dyn Grouping>) {
        let view = self.core.propagator(id);
        (Wiring::of(&*view.spec.recipe, 0), view.body.get().and_then(|body| body.grouping()))
    }
}

impl fmt::Debug for Inspector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inspector").field(&self.core.name).finish()
    }
}
