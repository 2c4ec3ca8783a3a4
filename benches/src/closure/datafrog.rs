//! Semi-naive evaluation over sorted vectors, with each of datafrog's two joins.

use std::time::Instant;

use datafrog::{Iteration, Relation, RelationLeaper};

use super::{Pair, checksum};
use crate::outcome::{Figure, Outcome};

pub fn join(edges: Vec<Pair>) -> Outcome {
    let started = Instant::now();
    let mut iteration = Iteration::new();
    // A join matches first fields, so the edges are turned round and extend paths backward.
    let incoming = Relation::from_iter(edges.iter().map(|&(from, to)| (to, from)));
    let paths = iteration.variable::<Pair>("paths");
    paths.insert(edges.into());
    while iteration.changed() {
        paths.from_join(&paths, &incoming, |_, &to, &from| (from, to));
    }
    let paths = paths.complete();
    Outcome::of(Figure::Initial, started.elapsed(), || checksum(paths.iter().copied()))
}

pub fn leapjoin(edges: Vec<Pair>) -> Outcome {
    let started = Instant::now();
    let mut iteration = Iteration::new();
    let edges = Relation::from_vec(edges);
    let paths = iteration.variable::<Pair>("paths");
    paths.extend(edges.iter());
    while iteration.changed() {
        let onward = edges.extend_with(|&(_, via): &Pair| via);
        paths.from_leapjoin(&paths, onward, |&(from, _), &to| (from, to));
    }
    let paths = paths.complete();
    Outcome::of(Figure::Initial, started.elapsed(), || checksum(paths.iter().copied()))
}
