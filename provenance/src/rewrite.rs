//! From a blueprint to one that keeps its own provenance.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashSet;
use propnet_runtime::hooks::{CellId, Editor, Rewrite};
use propnet_runtime::lattice::Once;
use propnet_runtime::{Blueprint, BuildError, Network, Options, Table};

use crate::Tracing;
use crate::identity::CellIdentity;
use crate::remote::provenance_of;
use crate::ruling::{Ruling, RulingId};
use crate::tracer::Tracer;

/// What hosts compare for a provenance cell. Its version is that of the courier's enclosures.
const SIGNATURE: &str = "provenance v1";

/// Adds provenance to a blueprint, and to whatever its network grows later.
///
/// Each cell `x` gains `x#identity` and `x#provenance`, which are mirrored wherever `x` is. Each
/// propagator gains a switch from every input's provenance to every output's. The blueprint's
/// handles stay valid.
///
/// [`Tracing`] offers less provenance, or more.
pub fn rewrite(plan: Blueprint) -> TracedBlueprint {
    Tracing::default().rewrite(plan)
}

impl Tracing {
    /// As [`rewrite`], with these choices.
    pub fn rewrite(self, mut plan: Blueprint) -> TracedBlueprint {
        Editor::new(&mut plan).install(Triple { left_out: self.left_out.clone() });
        if let Some((table, trail)) = &self.trail {
            trail.install(*table, &mut Editor::new(&mut plan));
        }

        // These come after the rewrite, since a retraction cannot itself be retracted.
        let tracer = Tracer::new(self);
        let (rulings, sightings) = (plan.table("#rulings"), plan.table("#sightings"));
        let hearing = tracer.clone();
        plan.on_delta("hear rulings", rulings, sightings, move |new| hearing.hear(new));

        let mut editor = Editor::new(&mut plan);
        for table in [rulings.into(), sightings.into()] {
            editor.reserve(table);
            editor.share(table);
        }
        editor.stamp_with(Arc::new(tracer.clone()), "apply rulings");
        let trace = Trace { tracer, rulings, sightings };
        editor.serve(Arc::new(trace.clone()));
        TracedBlueprint { plan, trace }
    }
}

/// Makes each cell three: identity, data and provenance.
struct Triple {
    left_out: HashSet<CellId>,
}

impl Rewrite for Triple {
    fn apply(&self, plan: &mut Blueprint) {
        let cells = Editor::new(plan).cells().into_iter();
        for (data, name) in cells.filter(|(cell, _)| !self.left_out.contains(cell)) {
            let provenance = provenance_of(&name);
            let identity = plan.cell(format!("{name}#identity"));
            let known = CellIdentity::new(&name, &provenance);
            plan.propagator("identify", (), identity, move |()| known.clone());

            let mut editor = Editor::new(plan);
            editor.reserve(identity.into());
            editor.travel_with(data, identity.into());
            editor.add_companion(data, &provenance, SIGNATURE, "switch");
        }
    }
}

/// What the rewrite has added once for the whole network.
#[derive(Clone)]
pub(crate) struct Trace {
    pub tracer: Tracer,
    /// Every retraction and restore. It is mirrored on every link between traced hosts.
    pub rulings: Table<RulingId, Once<Ruling>>,
    /// The rulings whose source some host has seen.
    pub sightings: Table<RulingId, ()>,
}

/// A blueprint that has been through the [`rewrite`]. It reads as the ordinary blueprint that it is.
#[must_use = "start it"]
pub struct TracedBlueprint {
    plan: Blueprint,
    trace: Trace,
}

impl TracedBlueprint {
    /// As [`Blueprint::start`].
    pub fn start(self) -> Result<TracedNetwork, BuildError> {
        self.start_with(Options::default())
    }

    /// As [`Blueprint::start_with`].
    pub fn start_with(self, options: Options) -> Result<TracedNetwork, BuildError> {
        let network = TracedNetwork { network: self.plan.start_with(options)?, trace: self.trace };
        // A crash may have come between saving a ruling and saving that it was published.
        network.publish(network.rulings());
        Ok(network)
    }
}

impl Deref for TracedBlueprint {
    type Target = Blueprint;

    fn deref(&self) -> &Blueprint {
        &self.plan
    }
}

impl fmt::Debug for TracedBlueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TracedBlueprint").field(&self.plan).finish()
    }
}

/// A [`Network`], with all its methods, that also knows where its values came from.
#[derive(Clone)]
pub struct TracedNetwork {
    pub(crate) network: Network,
    pub(crate) trace: Trace,
}

impl TracedNetwork {
    /// How many derivations this host keeps. Those that nothing rests on are dropped in batches, so
    /// it is at most a small multiple of the number needed, or of the traced cells' elements.
    #[doc(hidden)]
    pub fn derivations(&self) -> usize {
        self.trace.tracer.ledger().derivations.len()
    }
}

impl Deref for TracedNetwork {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.network
    }
}

impl AsRef<Network> for TracedNetwork {
    fn as_ref(&self) -> &Network {
        &self.network
    }
}

impl fmt::Debug for TracedNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TracedNetwork").field(&self.network).finish()
    }
}
