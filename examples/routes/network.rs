//! The network that every host runs. It has no notion of provenance.

use propnet::lattice::Min;
use propnet::net::Mirror;
use propnet::{Blueprint, Table};

pub type Node = String;

pub struct Routes {
    /// This host's edges, by origin and destination. They are not mirrored.
    pub edges: Table<(Node, Node), Min<f64>>,
    /// The shortest distance to each node that has been reached.
    pub km: Table<Node, Min<f64>>,
}

pub fn routes(from: Node) -> (Blueprint, Routes) {
    let mut plan = Blueprint::new("routes");
    let edges = plan.table::<(Node, Node), Min<f64>>("edges");
    let km = plan.table::<Node, Min<f64>>("km");

    plan.propagator("start", (), km, move |()| [(from.clone(), Min(0.0))]);
    plan.join("extend", km, edges).on(Node::clone, |(origin, _)| origin.clone()).into(
        km,
        |_, (_, destination)| destination.clone(),
        |(_, so_far), (_, length)| Min(so_far.0 + length.0),
    );
    plan.mirror(km);
    (plan, Routes { edges, km })
}
