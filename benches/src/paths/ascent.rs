//! A lattice of least distances, compiled for one thread and for many. Ascent does not maintain
//! its results, so it has only the first phase.

use std::time::Instant;

use ascent::{Dual, ascent, ascent_par, ascent_source};

use super::{Graph, ROOT, checksum};
use crate::outcome::{Figure, Outcome};

ascent_source! {
    /// `Dual` turns the order round, so the least distance wins.
    paths_rules:

    relation edge(u32, u32, u32);
    lattice distance(u32, Dual<u32>);

    distance(ROOT, Dual(0));
    distance(to, Dual(so_far + length)) <-- distance(from, ?Dual(so_far)), edge(from, to, length);
}

ascent! {
    struct Serial;
    include_source!(paths_rules);
}

ascent_par! {
    struct Parallel;
    include_source!(paths_rules);
}

pub fn serial(graph: Graph) -> Outcome {
    let started = Instant::now();
    let mut program = Serial { edge: graph.edges, ..Serial::default() };
    program.run();
    Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(program.distance.iter().map(|&(_, Dual(distance))| distance))
    })
}

pub fn parallel(graph: Graph) -> Outcome {
    let started = Instant::now();
    let mut program = Parallel { edge: graph.edges.into_iter().collect(), ..Parallel::default() };
    program.run();
    Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(program.distance.iter().filter_map(|row| Some(row.read().ok()?.1.0)))
    })
}
