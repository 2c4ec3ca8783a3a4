//! A family of cells, with a propagator for each.

use std::hint::black_box;
use std::time::Instant;

use propnet::lattice::Max;
use propnet::{Blueprint, Wait};

use super::{Grid, Reads};
use crate::Result;
use crate::outcome::Outcome;
use crate::subject::Subject;

/// This many take about 10 µs on an AMD EPYC.
const HEAVY_ROUNDS: u32 = 5500;

pub fn run(grid: &Grid, subject: Subject) -> Result<Outcome> {
    run_with(grid, subject, |greatest| Max(greatest + 1))
}

pub fn run_heavy(grid: &Grid, subject: Subject) -> Result<Outcome> {
    run_with(grid, subject, |greatest| {
        // Each round needs the last, so the processor cannot overlap them.
        let mix = |state: u64, _| (state ^ state >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        black_box((0..HEAVY_ROUNDS).fold(black_box(u64::from(greatest)), mix));
        Max(greatest + 1)
    })
}

fn run_with(
    grid: &Grid,
    subject: Subject,
    step: impl Fn(u32) -> Max<u32> + Copy + Send + Sync + 'static,
) -> Result<Outcome> {
    let started = Instant::now();
    let mut plan = Blueprint::new("grid");
    let cells = plan.family::<Max<u32>>("cells", grid.cells());
    for at in 1..grid.cells() {
        let cell = cells.at(at);
        match grid.reads(at).map(|read| cells.at(read)) {
            Reads::One(a) => plan.propagator("step", a, cell, move |a| step(a.0)),
            Reads::Two(a, b) => {
                plan.propagator("step", (a, b), cell, move |(a, b)| step(a.0.max(b.0)));
            }
            Reads::Three(a, b, c) => {
                plan.propagator("step", (a, b, c), cell, move |(a, b, c)| {
                    step(a.0.max(b.0).max(c.0))
                });
            }
        }
    }
    let (network, _) = subject.start(plan)?;
    let input = network.source("input");
    grid.measure(started, |value| {
        input.tell(cells.at(0), Max(value))?;
        network.settle().wait()?;
        Ok(network.read(cells.at(grid.cells() - 1)).ok_or("the far corner is empty")?.0)
    })
}
