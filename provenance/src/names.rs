//! How derivations are known on other hosts, and in the store.
//!
//! A stamp is a small number that one host uses again and again. A derivation gets a name for good
//! only when it first crosses a link or is saved, so the others cost nothing here.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use propnet_runtime::hooks::{Inspector, Stamp, Tag};
use serde::{Deserialize, Serialize};

use crate::derivations::Origin;
use crate::ledger::Ledger;

/// The incarnation of the host that made a write, and a counter.
pub(crate) type Name = Tag;

/// Where a write was made, in words, since the other host's network may be unlike this one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Label {
    pub host: Option<Arc<str>>,
    pub cell: Arc<str>,
    /// What was told has none.
    pub propagator: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LabelId(u32);

#[derive(Default)]
pub(crate) struct Names {
    last: Option<Name>,
    by_stamp: HashMap<Stamp, Name>,
    by_name: HashMap<Name, Stamp>,
    labels: IndexSet<Label>,
}

impl Names {
    pub fn of(&self, stamp: Stamp) -> Option<Name> {
        self.by_stamp.get(&stamp).copied()
    }

    /// The stamp's name, which is made up now if it has none.
    pub fn give(&mut self, stamp: Stamp, network: Inspector) -> Name {
        self.of(stamp).unwrap_or_else(|| {
            let Tag(incarnation, counter) =
                self.last.unwrap_or_else(|| Tag(network.world().random(), 0));
            let name = *self.last.insert(Tag(incarnation, counter + 1));
            self.set(stamp, name);
            name
        })
    }

    pub fn set(&mut self, stamp: Stamp, name: Name) {
        self.by_stamp.insert(stamp, name);
        self.by_name.insert(name, stamp);
    }

    /// The stamp gets a new name, should it need one.
    pub fn take(&mut self, stamp: Stamp) {
        self.by_stamp.remove(&stamp).and_then(|name| self.by_name.remove(&name));
    }

    pub fn stamp(&self, name: Name) -> Option<Stamp> {
        self.by_name.get(&name).copied()
    }

    pub fn intern(&mut self, label: Label) -> LabelId {
        LabelId(self.labels.insert_full(label).0 as u32)
    }

    pub fn intern_host(&mut self, host: &Arc<str>) -> LabelId {
        self.intern(Label { host: Some(Arc::clone(host)), cell: Arc::default(), propagator: None })
    }

    pub fn retain(&mut self, keep: impl Fn(Stamp) -> bool) {
        self.by_stamp.retain(|stamp, _| keep(*stamp));
        self.by_name.retain(|_, stamp| keep(*stamp));
    }
}

impl Ledger {
    pub fn parent_names(&self, stamp: Stamp) -> Vec<Name> {
        let names = self.parents(stamp).map(|parent| self.names.of(parent));
        names.collect::<Option<_>>().expect("parents are named first")
    }

    pub fn label(&self, stamp: Stamp, network: Inspector) -> Label {
        let derivation = self.get(stamp);
        let propagator = match derivation.origin {
            Origin::Elsewhere(LabelId(id)) | Origin::EarlierFiring(LabelId(id)) => {
                let label = self.names.labels[id as usize].clone();
                // One with no host was saved here before this host had its name.
                return Label { host: label.host.or_else(|| network.host()), ..label };
            }
            Origin::Propagator(id) | Origin::Firing(id) => {
                Some(Arc::clone(network.propagator_name(id)))
            }
            Origin::Outside | Origin::Peer(_) => None,
        };
        let host = match derivation.origin {
            Origin::Peer(LabelId(id)) => self.names.labels[id as usize].host.clone(),
            _ => network.host(),
        };
        let place = derivation.place.expect("a write that was made here has its place");
        Label { host, cell: Arc::clone(network.cell_name(place.cell())), propagator }
    }
}
