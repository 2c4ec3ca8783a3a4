//! A square of cells. The corner is the input, and each other cell is max(left, up) + 1, by a
//! propagator of its own.

use std::time::Instant;

use propnet::lattice::Max;
use propnet::{Blueprint, Wait};

use crate::subject::Mode;
use crate::{Result, Times, expect};

const SIDE: usize = 316;
const UPDATES: u32 = 20;

pub fn run(mode: Mode) -> Result<Times> {
    let started = Instant::now();
    let mut plan = Blueprint::new("grid");
    let cells = plan.family::<Max<u32>>("cells", SIDE * SIDE);
    for at in 1..SIDE * SIDE {
        let cell = cells.at(at);
        match (at / SIDE, at % SIDE) {
            (0, _) => plan.propagator("step", cells.at(at - 1), cell, |left| Max(left.0 + 1)),
            (_, 0) => plan.propagator("step", cells.at(at - SIDE), cell, |up| Max(up.0 + 1)),
            _ => {
                let inputs = (cells.at(at - 1), cells.at(at - SIDE));
                plan.propagator("step", inputs, cell, |(left, up)| Max(left.0.max(up.0) + 1));
            }
        }
    }
    let (network, _) = mode.start(plan)?;
    let input = network.source("input");
    let evaluate = |value| -> Result<u32> {
        input.tell(cells.at(0), Max(value))?;
        network.settle().wait()?;
        Ok(network.read(cells.at(SIDE * SIDE - 1)).ok_or("the far corner is empty")?.0)
    };
    let first = evaluate(0)?;
    let build = started.elapsed();

    let started = Instant::now();
    let later: u32 = (1..=UPDATES).map(evaluate).sum::<Result<_>>()?;
    let update = started.elapsed() / UPDATES;
    expect("the sum of the far corner's readings", first + later, 13_440)?;
    Ok(vec![("grid/build", build), ("grid/update", update)])
}
