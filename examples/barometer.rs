//! How high is the building? Sources that agree narrow it down, and two that conflict are found out.
//!
//! The figures are those of Radul and Sussman's "The Art of the Propagator".

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _, stdout};

use propnet::constraints::{product, square};
use propnet::lattice::Interval;
use propnet::{Blueprint, Wait, provenance};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut plan = Blueprint::new("barometer");
    let [height, shadow, small_height, small_shadow, ratio] =
        ["height", "shadow", "barometer's height", "barometer's shadow", "ratio"]
            .map(|name| plan.cell(name));
    product(&mut plan, "building's triangle", shadow, ratio, height);
    product(&mut plan, "barometer's triangle", small_shadow, ratio, small_height);

    let [time, time_squared, half_g] =
        ["fall time", "fall time²", "g/2"].map(|name| plan.cell(name));
    plan.propagator("gravity", (), half_g, |()| Interval::new(9.789, 9.832) / 2.0);
    square(&mut plan, "squaring", time, time_squared);
    product(&mut plan, "falling", half_g, time_squared, height);

    let network = provenance::rewrite(plan).start()?;
    let mut story = String::new();
    let mut report = |event: &str| -> Result<(), Box<dyn std::error::Error>> {
        network.settle().wait()?;
        let (why, finding) = match network.contradictions().pop() {
            Some(conflict) => (conflict, "a contradiction".to_owned()),
            None => (
                network.why(height),
                format!("{:.4} m", network.read(height).unwrap_or(Interval::ANY)),
            ),
        };
        let mut sources = network.shrink(&why)?;
        sources.sort_unstable();
        Ok(writeln!(story, "{event:<26}{finding}, because of {}", sources.join(" and "))?)
    };

    let shadows = [(shadow, 54.9, 55.1), (small_height, 0.3, 0.32), (small_shadow, 0.36, 0.37)];
    for (source, readings) in [
        ("shadows", &shadows[..]),
        ("lousy fall", &[(time, 2.9, 3.3)]),
        ("fall", &[(time, 2.9, 3.1)]),
        ("superintendent", &[(height, 45.0, 45.0)]),
        ("pressure", &[(height, 46.0, 50.0)]),
    ] {
        for &(cell, low, high) in readings {
            network.source(source).tell(cell, Interval::new(low, high))?;
        }
        report(&format!("With {source}:"))?;
    }
    network.retract("superintendent").wait()?;
    report("Without superintendent:")?;

    match stdout().write_all(story.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
