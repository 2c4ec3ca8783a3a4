//! The cell that names a traced cell on every host.

use propnet_runtime::Lattice;
use propnet_runtime::hooks::{self, CellId};
use propnet_runtime::lattice::{Map, Once, Register};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::TracedNetwork;
use crate::remote::provenance_of;

/// The namespace in which a cell's name gives its UUID. It must never change.
const CELLS: Uuid = uuid::uuid!("5b0c3f0e-6d1a-4c57-9a3e-7f2d8c41b9e6");

/// What a traced cell's identity cell holds: a UUID, the names of the other two, and metadata.
///
/// All but the metadata follows from the cell's name, so every host has the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = propnet_runtime, name = "identity")]
pub struct CellIdentity {
    uuid: Once<Uuid>,
    data: Once<String>,
    provenance: Once<String>,
    metadata: Map<String, Register<String>>,
}

impl CellIdentity {
    pub(crate) fn new(data: &str, provenance: &str) -> Self {
        Self {
            uuid: Once::Value(Uuid::new_v5(&CELLS, data.as_bytes())),
            data: Once::Value(data.to_owned()),
            provenance: Once::Value(provenance.to_owned()),
            metadata: Map::default(),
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

    /// What was last [said](TracedNetwork::describe) of the cell under a heading, such as `unit`.
    pub fn metadata(&self, heading: &str) -> Option<&str> {
        self.metadata.get(heading)?.get().map(String::as_str)
    }

    /// The name of the provenance cell.
    pub fn provenance(&self) -> Option<&str> {
        self.provenance.get().map(String::as_str)
    }
}

impl TracedNetwork {
    /// The identity of a cell, family, table or view. It is there once the network has settled.
    pub fn identity(&self, cell: impl Into<CellId>) -> Option<CellIdentity> {
        self.read(hooks::inspect(self, |network| network.follower(cell.into()))?)
    }

    /// Sets or changes one piece of a cell's metadata, such as its `unit` or `owner`, wherever its
    /// identity is mirrored. The last writer wins.
    pub fn describe(&self, cell: impl Into<CellId>, heading: &str, text: &str) {
        let cell = cell.into();
        let (identity, name) = hooks::inspect(self, |network| {
            (network.follower(cell), network.cell_name(cell).clone())
        });
        let Some(identity) = identity else { return };
        let (clock, known) = (self.clock(), self.read(identity));
        let earlier = known.as_ref().and_then(|known: &CellIdentity| known.metadata.get(heading));
        earlier.into_iter().for_each(|earlier| clock.observe(earlier.written()));
        let metadata = Map::of(heading.to_owned(), Register::new(clock.now(), text.to_owned()));
        let told = self.source("metadata").tell(
            identity,
            CellIdentity { metadata, ..CellIdentity::new(&name, &provenance_of(&name)) },
        );
        told.expect("the source is a path, and any text is a valid value");
    }
}
