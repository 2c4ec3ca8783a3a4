//! A table of distances that is joined with the edges, into itself. A delete is a retraction, so
//! only a traced network does those.

use std::time::Instant;

use propnet::lattice::Min;
use propnet::{Blueprint, Wait};

use super::{DELETES, Edge, Graph, INSERTS, ROOT, checksum};
use crate::Result;
use crate::outcome::{Figure, Outcome};
use crate::subject::Subject;

pub fn run(graph: &Graph, subject: Subject) -> Result<Outcome> {
    let record = |(number, &(from, to, length)): (u64, &Edge)| (number, (from, to), Min(length));

    let started = Instant::now();
    let mut plan = Blueprint::new("paths");
    let edges = plan.table::<(u32, u32), Min<u32>>("edges");
    let distance = plan.table::<u32, Min<u32>>("distance");
    plan.join("extend", distance, edges).on(|node| *node, |(from, _)| *from).into(
        distance,
        |_, (_, to)| *to,
        |(_, so_far), (_, length)| Min(so_far.0 + length.0),
    );
    let (network, traced) = subject.start(plan)?;
    let source = network.source("graph");
    source.tell_records(edges, (0..).zip(&graph.edges).map(record))?;
    network.source("start").tell(distance.at(ROOT), Min(0))?;
    network.settle().wait()?;
    // A snapshot would count toward the peak memory of the later phases.
    let distances =
        || checksum((0..graph.nodes).filter_map(|node| Some(network.read(distance.at(node))?.0)));
    let mut outcome = Outcome::of(Figure::Initial, started.elapsed(), distances);

    let started = Instant::now();
    for numbered in (graph.edges.len() as u64..).zip(&graph.inserts) {
        source.tell_records(edges, [record(numbered)])?;
        network.settle().wait()?;
    }
    outcome.record(Figure::Insert, started.elapsed() / INSERTS, distances);

    if let Some(traced) = traced {
        let started = Instant::now();
        for number in &graph.deletes {
            traced.retract(format!("graph/{number}")).wait()?;
        }
        outcome.record(Figure::Delete, started.elapsed() / DELETES, distances);
    }
    Ok(outcome)
}
