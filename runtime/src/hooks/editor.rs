//! Changing a blueprint without knowing its types.

use std::sync::Arc;

use super::{Feed, Paused, Service, Stamper};
use crate::blueprint::{Blueprint, CellSpec, Contents};
use crate::id::CellId;
use crate::propagator::{Declared, Firing, Kind, Setup, Wiring};

/// A change to a blueprint that is also made to whatever the network grows later.
pub trait Rewrite: Send + Sync + 'static {
    /// Changes a blueprint, or an addition to a running network.
    fn apply(&self, plan: &mut Blueprint);
}

/// The parts of a blueprint that its own methods do not reach.
///
/// A method that takes a cell panics if it is not one of [`cells`](Self::cells), unless it says
/// otherwise.
#[derive(Debug)]
pub struct Editor<'a>(&'a mut Blueprint);

impl<'a> Editor<'a> {
    /// An editor of `plan`.
    pub fn new(plan: &'a mut Blueprint) -> Self {
        Self(plan)
    }

    /// Applies a rewrite now, and keeps it for what is added to the running network.
    pub fn install(&mut self, rewrite: impl Rewrite) {
        rewrite.apply(self.0);
        self.0.rewrites.push(Arc::new(rewrite));
    }

    /// The cells, families, tables and views that the blueprint adds, with their names.
    pub fn cells(&self) -> Vec<(CellId, Arc<str>)> {
        let cells = (self.0.first_cell..).zip(&self.0.cells);
        cells
            .map(|(index, cell)| (CellId::new(index, &cell.name), Arc::clone(&cell.name)))
            .collect()
    }

    /// Lets a cell, which may be running already, be mirrored through an [`Exchange`](super::Exchange).
    /// A view never is.
    pub fn share(&mut self, cell: CellId) {
        self.0.shared.push(cell);
    }

    /// Mirrors `follower` wherever `cell` is mirrored.
    pub fn travel_with(&mut self, cell: CellId, follower: CellId) {
        self.spec(cell).followers.push(follower);
    }

    /// Switches stamps on for a cell, by giving it a companion: a cell that the stamper keeps, for
    /// what those stamps stand for. The companion travels in the enclosures of the cell's parcels.
    ///
    /// Hosts compare `signature` as they do a lattice's. `junction` is what a drawing calls the
    /// point where a propagator passes stamps from one companion to another.
    pub fn add_companion(
        &mut self,
        cell: CellId,
        name: &str,
        signature: &'static str,
        junction: &'static str,
    ) {
        let companion =
            self.0.add_cell(name, None, true, Contents::Companion { signature, junction });
        self.spec(cell).companion = Some(companion);
        self.reserve(companion);
    }

    /// Adds a mirrored cell that `feed` keeps. It crosses only links on which it may flow both ways.
    pub fn add_feed(&mut self, name: &str, signature: &'static str, feed: Arc<dyn Feed>) {
        let cell = self.0.add_cell(name, None, true, Contents::Fed { signature, feed });
        self.reserve(cell);
        self.share(cell);
    }

    /// Keeps a cell out of the network's store, since something else fills it at each start.
    pub fn leave_unsaved(&mut self, cell: CellId) {
        self.spec(cell).saved = false;
    }

    /// Sets the network's stamper, which a blueprint with companions must have. Its upkeep runs as a
    /// propagator called `name`.
    pub fn stamp_with(&mut self, stamper: Arc<dyn Stamper>, name: &str) {
        self.0.stamper = Some(Arc::clone(&stamper));
        let build = move |_: &Setup| {
            let stamper = Arc::clone(&stamper);
            move |firing: &mut Firing| {
                firing.core.visit_alone(|firing| stamper.upkeep(&mut Paused { firing }));
                stamper.after_upkeep();
            }
        };
        self.0.add_propagator(
            name,
            Declared { kind: Kind::Upkeep, wiring: Wiring::default(), build },
        );
    }

    /// Lets a cell's name have a `#`, which marks it as the network's own and no user's.
    pub fn reserve(&mut self, cell: CellId) {
        self.spec(cell).reserved = true;
    }

    /// Sets what answers the network's callers.
    pub fn serve(&mut self, service: Arc<dyn Service>) {
        self.0.service = Some(service);
    }

    fn spec(&mut self, cell: CellId) -> &mut CellSpec {
        &mut self.0.cells[cell.index() - self.0.first_cell]
    }
}
