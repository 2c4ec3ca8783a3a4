//! A table of pairs that is joined with the edges, into itself. The join keeps a path's start, so
//! the tables are clustered by that, much as the peers choose the order of their fields.

use std::time::Instant;

use propnet::{Blueprint, Wait};

use super::{Pair, checksum};
use crate::Result;
use crate::outcome::{Figure, Outcome};
use crate::subject::Subject;

pub fn run(graph: &[Pair], subject: Subject) -> Result<Outcome> {
    let started = Instant::now();
    let mut plan = Blueprint::new("closure");
    let [edges, paths] = ["edges", "paths"].map(|name| plan.clustered_table::<u32, u32, ()>(name));
    plan.map("one step", edges, paths, |_, ()| ());
    plan.join("one more", paths, edges).on(|path| path.1, |edge| edge.0).into(
        paths,
        |path, edge| (path.0, edge.1),
        |_, _| (),
    );
    let (network, _) = subject.start(plan)?;
    let records = (0..).zip(graph).map(|(number, &edge)| (number, edge, ()));
    network.source("graph").tell_records(edges, records)?;
    network.settle().wait()?;
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(network.snapshot(paths).into_keys())
    }))
}
