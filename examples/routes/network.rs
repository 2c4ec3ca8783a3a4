//! The network that every host runs. It has no notion of provenance.

use propnet::lattice::Min;
use propnet::net::Mirror;
use propnet::{Blueprint, Table};

use crate::length::Length;

pub type Node = String;

pub struct Routes {
    /// This host's edges, by origin and destination. They are not mirrored.
    pub edges: Table<(Node, Node), Min<Length>>,
    /// The shortest distance to each node that has been reached.
    pub km: Table<Node, Min<Length>>,
}

pub fn routes(from: Node) -> (Blueprint, Routes) {
    let mut plan = Blueprint::new("routes");
    let edges = plan.table::<(Node, Node), Min<Length>>("edges");
    let km = plan.table::<Node, Min<Length>>("km");

    plan.propagator("start", (), km, move |()| [(from.clone(), Min(Length::ZERO))]);
    plan.join("extend", km, edges).on(Node::clone, |(origin, _)| origin.clone()).into(
        km,
        |_, (_, destination)| destination.clone(),
        |(_, so_far), (_, length)| Min(so_far.0 + length.0),
    );
    plan.mirror(km);
    (plan, Routes { edges, km })
}
