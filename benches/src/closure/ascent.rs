//! Two Datalog rules, compiled for one thread and for many.

use std::time::Instant;

use ascent::{ascent, ascent_par, ascent_source};

use super::{Pair, checksum};
use crate::outcome::{Figure, Outcome};

ascent_source! {
    /// A path is an edge, or a path and one more edge.
    closure_rules:

    relation edge(u32, u32);
    relation path(u32, u32);

    path(from, to) <-- edge(from, to);
    path(from, to) <-- path(from, via), edge(via, to);
}

ascent! {
    struct Serial;
    include_source!(closure_rules);
}

ascent_par! {
    struct Parallel;
    include_source!(closure_rules);
}

pub fn serial(edges: Vec<Pair>) -> Outcome {
    let started = Instant::now();
    let mut program = Serial { edge: edges, ..Serial::default() };
    program.run();
    Outcome::of(Figure::Initial, started.elapsed(), || checksum(program.path.iter().copied()))
}

pub fn parallel(edges: Vec<Pair>) -> Outcome {
    let started = Instant::now();
    let mut program = Parallel { edge: edges.into_iter().collect(), ..Parallel::default() };
    program.run();
    Outcome::of(Figure::Initial, started.elapsed(), || checksum(program.path.iter().copied()))
}
