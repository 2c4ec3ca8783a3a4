//! One temperature on three scales. Tell any of them, and the others follow.

use std::io::{ErrorKind, Write, stdout};

use propnet::lattice::Interval;
use propnet::{Blueprint, Wait, provenance};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut plan = Blueprint::new("thermometer");
    let f = plan.cell::<Interval>("fahrenheit");
    let c = plan.cell::<Interval>("celsius");
    let k = plan.cell::<Interval>("kelvin");
    plan.propagator("°F to °C", f, c, |f| (f - 32.0) * 5.0 / 9.0);
    plan.propagator("°C to °F", c, f, |c| c * 9.0 / 5.0 + 32.0);
    plan.propagator("°C to K", c, k, |c| c + 273.15);
    plan.propagator("K to °C", k, c, |k| k - 273.15);

    let network = provenance::rewrite(plan).start()?;
    let show = || {
        let [f, c, k] = [f, c, k].map(|scale| network.read(scale).unwrap_or(Interval::ANY));
        format!("{f:.2} °F, {c:.2} °C, {k:.2} K")
    };

    network.source("window").tell(c, Interval::new(20.0, 30.0))?;
    network.source("noaa/boston").tell(f, Interval::point(77.0))?;
    network.settle().wait()?;
    let (before, why) = (show(), network.why(k));

    network.retract("noaa").wait()?;
    match writeln!(stdout(), "With both sources: {before}\n\n{why}\n\nWithout noaa: {}", show()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
