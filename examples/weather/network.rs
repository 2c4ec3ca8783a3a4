//! The network that every host runs. It has no notion of provenance.

use jiff::civil::Date;
use propnet::lattice::{Max, Min};
use propnet::net::Mirror;
use propnet::{Blueprint, Lattice, Table};
use serde::{Deserialize, Serialize};

/// The lowest and the highest of some temperatures.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, Lattice)]
pub struct Span(pub Min<f64>, pub Max<f64>);

pub struct Weather {
    /// This host's readings, by day and line. They are not mirrored.
    pub fahrenheit: Table<(Date, u64), Span>,
    pub low: Table<Date, Min<f64>>,
    pub high: Table<Date, Max<f64>>,
}

pub fn weather() -> (Blueprint, Weather) {
    let mut plan = Blueprint::new("weather");
    let (fahrenheit, celsius) = (plan.table("fahrenheit"), plan.table("celsius"));
    let (low, high) = (plan.table("low"), plan.table("high"));

    plan.map("to celsius", fahrenheit, celsius, |_, &Span(Min(low), Max(high))| {
        Span(Min(to_celsius(low)), Max(to_celsius(high)))
    });
    plan.group("daily low", celsius, low, |&(day, _)| day, |_, span| span.0);
    plan.group("daily high", celsius, high, |&(day, _)| day, |_, span| span.1);
    plan.mirror(low);
    plan.mirror(high);
    (plan, Weather { fahrenheit, low, high })
}

/// It works in whole billionths of a degree, so that 55.04 gives 12.8 and not 12.799999999999999.
fn to_celsius(fahrenheit: f64) -> f64 {
    ((fahrenheit * 1e9).round() - 32e9) * 5.0 / 9e9
}

impl std::fmt::Debug for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(Min(low), Max(high)) = self;
        if low == high { write!(f, "{low}") } else { write!(f, "{low} to {high}") }
    }
}
