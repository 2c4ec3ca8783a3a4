//! The network that every station runs. It has no notion of provenance, disks or addresses.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use propnet::lattice::{Max, Min};
use propnet::net::Mirror;
use propnet::{Blueprint, Lattice, Network, Table, TellError};
use serde::{Deserialize, Serialize};

pub struct Station {
    /// This station's own. They are not mirrored.
    readings: Table<DateTime, Span>,
    pub days: Table<Date, Span>,
}

impl Station {
    pub fn plan() -> (Blueprint, Self) {
        let mut plan = Blueprint::new("stations");
        let (readings, days) = (plan.table("readings"), plan.table("days"));
        plan.group("by day", readings, days, |time: &DateTime| time.date(), |_, span: &Span| *span);
        plan.mirror(days);
        (plan, Self { readings, days })
    }

    /// Tells a reading, and gives its source, as in `oslo/2026-01-05/06:00:00`. So a reading, a day
    /// or a station can be retracted, and a reading that is told twice counts once.
    pub fn tell(
        &self,
        network: &Network,
        name: &str,
        reading: Reading,
    ) -> Result<String, TellError> {
        let Reading { time, degrees } = reading;
        let source = format!("{name}/{}/{}", time.date(), time.time());
        network.source(&source).tell(self.readings.at(time), Span(Min(degrees), Max(degrees)))?;
        Ok(source)
    }
}

/// The lowest and the highest of some temperatures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Lattice)]
pub struct Span(Min<f64>, Max<f64>);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Min(low), Max(high)) = self;
        write!(f, "low {low} high {high}")
    }
}

pub struct Reading {
    time: DateTime,
    degrees: f64,
}

impl FromStr for Reading {
    type Err = &'static str;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (time, degrees) = line.trim().rsplit_once(char::is_whitespace)?;
            let degrees = degrees.parse().ok().filter(|degrees: &f64| degrees.is_finite())?;
            Some(Self { time: time.trim().parse().ok()?, degrees })
        };
        parse().ok_or("write a time and a temperature, as in 2026-01-05T06:00 -3.5")
    }
}
