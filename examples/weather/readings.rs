//! The input file, split by station.

use std::path::Path;

use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::hosts::{self, Result};

const MAX_STATIONS: usize = 8;
const MAX_DEGREES: f64 = 1e6;

#[derive(Serialize, Deserialize)]
pub struct Station {
    pub name: String,
    /// Each reading's line, UTC day and °F.
    pub readings: Vec<(u64, Date, f64)>,
}

#[derive(Default)]
pub struct Readings {
    pub stations: Vec<Station>,
    pub readings: usize,
    /// The rows with no temperature.
    pub skipped: usize,
}

impl Readings {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let csv =
            hosts::read_csv(file, include_str!("sample.csv"), ["origin", "time_hour", "temp"])?;
        hosts::warn_of_lookalikes(csv.rows().map(|[origin, ..]| origin));
        let mut all = Self::default();
        for [origin, time, temp] in csv.rows() {
            let name = hosts::segment(origin)?;
            let known = all.stations.iter().position(|station| station.name == name);
            let station = known.unwrap_or(all.stations.len());
            if station == MAX_STATIONS {
                return Err(origin
                    .error(format!("is one station too many; {MAX_STATIONS} is the limit"))
                    .into());
            } else if known.is_none() {
                all.stations.push(Station { name: name.to_owned(), readings: Vec::new() });
            }
            match temp.optional().map(|temp| temp.number()).transpose()? {
                Some(degrees) if degrees.abs() > MAX_DEGREES => {
                    return Err(temp.error("is beyond a million degrees").into());
                }
                Some(degrees) => {
                    let day = Offset::UTC.to_datetime(time.time()?).date();
                    all.stations[station].readings.push((temp.line(), day, degrees));
                    all.readings += 1;
                }
                None => all.skipped += 1,
            }
        }
        Ok(all)
    }
}
