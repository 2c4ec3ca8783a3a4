//! The cell that names a traced cell on every host.

use propnet_runtime::Lattice;
use propnet_runtime::hooks::{self, CellId};
use propnet_runtime::lattice::Once;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::TracedNetwork;

/// The namespace in which a cell's name gives its UUID. It must never change.
const CELLS: Uuid = uuid::uuid!("5b0c3f0e-6d1a-4c57-9a3e-7f2d8c41b9e6");

/// What a traced cell's identity cell holds: a UUID, and the names of the other two.
///
/// All of it follows from the cell's name, so every host has the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = propnet_runtime, name = "identity")]
pub struct CellIdentity {
    uuid: Once<Uuid>,
    data: Once<String>,
    provenance: Once<String>,
}

impl CellIdentity {
    pub(crate) fn new(data: &str, provenance: &str) -> Self {
        Self {
            uuid: Once::Value(Uuid::new_v5(&CELLS, data.as_bytes())),
            data: Once::Value(data.to_owned()),
            provenance: Once::Value(provenance.to_owned()),
        }
    }

    /// The cell's UUID. Like the others, it is `None` only if a peer has contradicted it.
    pub fn uuid(&self) -> Option<Uuid> {
        self.uuid.get().copied()
    }

    /// The name of the data cell.
    pub fn data(&self) -> Option<&str> {
        self.data.get().map(String::as_str)
    }

    /// The name of the provenance cell.
    pub fn provenance(&self) -> Option<&str> {
        self.provenance.get().map(String::as_str)
    }
}

impl TracedNetwork {
    /// The identity of a cell, family, table or view. It is there once the network has settled.
    pub fn identity(&self, cell: impl Into<CellId>) -> Option<CellIdentity> {
        hooks::inspect(self, |network| network.followers(cell.into()).next())
    }
}
